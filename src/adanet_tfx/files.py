"""Whole-file reads and writes, local or remote. TensorFlow is imported for remote paths only."""

import io
import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from etils import epath
from numpy.typing import NDArray

from adanet_tfx.records import Record

R = TypeVar("R", bound=Record)


def read_bytes(path: epath.PathLike) -> bytes:
    return bytes(epath.Path(path).read_bytes())


def write_bytes(path: epath.PathLike, content: bytes) -> None:
    """Replaces `path` in one step, so that a kill leaves the old content or the new."""
    target = epath.Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f"{target.name}.{uuid.uuid4().hex}.tmp")
    staged.write_bytes(content)
    staged.replace(target)


def read_record(path: epath.PathLike, kind: type[R]) -> R:
    return kind.from_json(read_bytes(path), source=str(path))


def write_record(path: epath.PathLike, record: Record) -> None:
    write_bytes(path, record.to_json().encode())


def read_arrays(path: epath.PathLike) -> dict[str, NDArray[Any]]:
    """Returns the arrays in the order that they were written."""
    return dict(np.load(io.BytesIO(read_bytes(path))))


def write_arrays(path: epath.PathLike, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_bytes(path, buffer.getvalue())


def copy_tree(source: epath.PathLike, target: epath.PathLike) -> None:
    into = epath.Path(target)
    into.mkdir(parents=True, exist_ok=True)
    for entry in epath.Path(source).iterdir():
        if entry.is_dir():
            copy_tree(entry, into / entry.name)
        else:
            entry.copy(into / entry.name, overwrite=True)
