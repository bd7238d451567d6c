"""Loads a user's Python file where it lies. TFX's `module_file` would build and install a wheel."""

import sys
import types
from typing import Any

from etils import epath

from adanet_tfx import files
from adanet_tfx.errors import InputError

_NAME = "adanet_tfx_user_module"


def source(path: str) -> bytes:
    file = epath.Path(path)
    if not file.exists() or file.is_dir():
        raise InputError(f"The Python file {path} does not exist.")
    return files.read_bytes(file)


def load(path: str) -> dict[str, Any]:
    """Runs the file at `path`, and returns the names that it defines."""
    module = types.ModuleType(_NAME)
    module.__file__ = path
    sys.modules[_NAME] = module  # dataclasses look their module up
    exec(compile(source(path), path, "exec"), vars(module))
    return vars(module)


def function(path: str, name: str) -> Any:
    defined = load(path)
    if name not in defined:
        raise InputError(f"{path} must define a function called {name}.")
    return defined[name]
