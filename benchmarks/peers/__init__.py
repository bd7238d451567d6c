"""Runs other products, each in an environment of its own under `.tools/peers`."""

import json
import os
import subprocess
import sys
from pathlib import Path

_HERE = Path(__file__).parent
_ENVIRONMENTS = _HERE.parents[1] / ".tools" / "peers"

# For each environment: its Python, and what to install.
_REQUIREMENTS = {
    "adanet": ("3.7", ["adanet==0.9.0", "tensorflow==2.2.3", "protobuf<3.21", "pandas"]),
    "trees": ("3.10", ["lightgbm==4.7.0", "catboost==1.2.10", "pandas", "scikit-learn"]),
    "automl": (
        "3.11",
        ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3", "pytabkit==1.8.*", "torch==2.13.0"],
    ),
}


def python(environment):
    """Returns the environment's interpreter, installing it the first time."""
    version, requirements = _REQUIREMENTS[environment]
    folder = _ENVIRONMENTS / environment
    interpreter, done = folder / "bin" / "python", folder / ".installed"
    if not done.exists():
        print(f"Installing {' '.join(requirements)} on Python {version}", file=sys.stderr)
        chosen = os.environ | {"PYENV_VERSION": version}
        subprocess.run([f"python{version}", "-m", "venv", folder], check=True, env=chosen)
        for packages in (["--upgrade", "pip"], requirements):
            subprocess.run([interpreter, "-m", "pip", "install", "-q", *packages], check=True)
        done.touch()
    return interpreter


def run(interpreter, *arguments, statuses=(0,)):
    """Runs a script that prints JSON on its last line, and returns that."""
    result = subprocess.run([interpreter, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode not in statuses:
        raise RuntimeError(f"{arguments[0]} failed:\n{result.stderr[-3000:]}")
    return json.loads(result.stdout.splitlines()[-1])


def script(name):
    return _HERE / f"{name}.py"
