"""Reads a config file's YAML. Apart from `config`, so that `history` need not import that."""

import os
from pathlib import Path
from typing import Any

import yaml

from adanet_tfx.errors import InputError


def read(path: str) -> dict[str, Any]:
    """Returns the file's keys, with its paths made absolute. Nothing else is checked."""
    return anchor(_parse(path), os.path.dirname(path))


def absolute(path: str, folder: str = os.curdir) -> str:
    if "://" in path:
        return path
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuses a repeated key, of which PyYAML would keep the last in silence."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f'the key "{key.value}" is repeated'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse(path: str) -> dict[str, Any]:
    try:
        fields = yaml.load(Path(path).read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:  # whose own message quotes the line, secrets and all
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not YAML: {error}") from None
    if not isinstance(fields or {}, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return dict(fields or {})


def anchor(fields: dict[str, Any], folder: str) -> dict[str, Any]:
    """Makes the paths among `fields` absolute, since steps and cron jobs run elsewhere."""
    anchored = dict(fields)
    for key in ("data", "root", "transform", "module"):
        if isinstance(value := fields.get(key), str) and value:
            anchored[key] = absolute(value, folder)
    if isinstance(fields.get("search"), dict):
        anchored["search"] = anchor(fields["search"], folder)
    return anchored
