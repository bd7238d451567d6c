"""Runs a package's tasks as a cluster would: one process each, outside the source tree."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SECRET = "mlmd-credentials"
CREDENTIALS = {"username": "adanet", "password": "c0rrect-h0rse $HOME"}


@dataclasses.dataclass
class Pod:
    process: subprocess.Popen
    folder: Path

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def exit_status(self):
        return self.process.wait(timeout=600)

    @property
    def metrics(self):
        written = json.loads((self.folder / "outputs/output.json").read_text())
        [artifact] = written["artifacts"]["metrics"]["artifacts"]
        return artifact["metadata"]

    @property
    def page(self):
        return (self.folder / "outputs/report").read_text()


@dataclasses.dataclass
class Node:
    """Where pods run. `modules` stands for what an image holds beside this package."""

    folder: Path
    modules: Path | None = None

    def start(self, task, run_id, *, credentials=CREDENTIALS, **parameters):
        folder = Path(tempfile.mkdtemp(prefix=f"{run_id}-{task.name}-", dir=self.folder))
        env = {"PATH": os.path.dirname(sys.executable), "HOME": str(folder), "TMPDIR": str(folder)}
        env["PYTHONPATH"] = str(self.modules or "")
        for variable, (secret, key) in task.secret_variables().items():
            env[variable] = {SECRET: credentials}[secret][key]
        argv = task.argv(run_id=run_id, outputs=folder / "outputs", **parameters)
        with (folder / "log").open("w") as log:
            return Pod(subprocess.Popen(argv, cwd=folder, env=env, stdout=log, stderr=log), folder)

    def run(self, tasks, run_id, **parameters):
        """Runs `tasks` in order, and returns their pods by name. Only the last may fail."""
        pods = {}
        for task in tasks:
            assert all(pod.exit_status == 0 for pod in pods.values()), [*pods.values()][-1].log
            pods[task.name] = self.start(task, run_id, **parameters)
        [*pods.values()][-1].process.wait(timeout=600)
        return pods
