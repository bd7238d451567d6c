"""Puts small weights into the exported graph, where reading them takes no op."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

# A larger variable takes longer to use than to read, and a graph cannot exceed 2 GB.
_MOST_VALUES = 1 << 16

_exporting = contextvars.ContextVar("exporting", default=False)


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    token = _exporting.set(True)
    try:
        yield
    finally:
        _exporting.reset(token)


def read(variable: tf.Variable) -> Any:
    """Returns `variable` or, while an export is traced, its value if it is small."""
    if not _exporting.get() or variable.shape.num_elements() > _MOST_VALUES:
        return variable
    with tf.init_scope():
        value = variable.numpy()
    return tf.constant(value)
