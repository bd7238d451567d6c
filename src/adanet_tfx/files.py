"""Whole-file reads and writes on any file system that TensorFlow can reach."""

import os
import uuid
from typing import TypeVar

import tensorflow as tf

from adanet_tfx.records import Record

R = TypeVar("R", bound=Record)


def read_bytes(path: str) -> bytes:
    with tf.io.gfile.GFile(path, "rb") as file:
        return bytes(file.read())


def write_bytes(path: str, content: bytes) -> None:
    """Replaces `path` in one step, so that a kill leaves the old content or the new."""
    tf.io.gfile.makedirs(os.path.dirname(path))
    staged = f"{path}.{uuid.uuid4().hex}.tmp"
    with tf.io.gfile.GFile(staged, "wb") as file:
        file.write(content)
    tf.io.gfile.rename(staged, path, overwrite=True)


def read_record(path: str, kind: type[R]) -> R:
    return kind.from_json(read_bytes(path), source=path)


def write_record(path: str, record: Record) -> None:
    write_bytes(path, record.to_json().encode())
