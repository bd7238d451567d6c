"""Mixed precision: training's products in bfloat16; weights, sums and the export in float32."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Literal

import tensorflow as tf

# bfloat16 has float32's range, so unlike float16 it needs no loss scaling.
Precision = Literal["float32", "bfloat16"]

_current: contextvars.ContextVar[Precision] = contextvars.ContextVar("precision", default="float32")


@contextlib.contextmanager
def scope(precision: Precision) -> Iterator[None]:
    token = _current.set(precision)
    try:
        yield
    finally:
        _current.reset(token)


def matmul(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """`tf.matmul` on float32, in the Estimator's `precision` while a training step is traced."""
    if _current.get() == "float32":
        return tf.matmul(a, b)
    return tf.cast(tf.matmul(tf.cast(a, tf.bfloat16), tf.cast(b, tf.bfloat16)), tf.float32)
