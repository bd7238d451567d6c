"""Shares the cores out among candidates that train at the same time."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib
import tensorflow as tf


def cores() -> int:
    """Returns how many this process may use, under its affinity and its container's quota."""
    return int(joblib.cpu_count())


class Confined:
    """A traced function, which runs on `threads` threads of its own.

    TensorFlow splits each op across all cores, which halves the speed of candidates that already
    have a core each. Its own limit holds for the whole process and is fixed at start-up. Only
    `tf.data` has one for a single function, so each call is an element of an endless dataset.

    Args:
        example: Arguments of the structure and the shapes that every call will have.
    """

    def __init__(self, function: Callable[..., Any], example: Sequence[Any], threads: int) -> None:
        leaves = tf.nest.flatten(example)
        slots = [None if leaf is None else tf.Variable(leaf, trainable=False) for leaf in leaves]

        @tf.autograph.experimental.do_not_convert
        def call(_: tf.Tensor) -> Any:
            values = [None if slot is None else slot.read_value() for slot in slots]
            return function(*tf.nest.pack_sequence_as(example, values))

        options = tf.data.Options()
        options.threading.max_intra_op_parallelism = threads
        options.threading.private_threadpool_size = threads
        # Either could run a call ahead of its arguments.
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        self._slots = slots
        self._results = iter(tf.data.Dataset.counter().map(call).with_options(options))

    def __call__(self, *arguments: Any) -> Any:
        for slot, leaf in zip(self._slots, tf.nest.flatten(arguments), strict=True):
            if slot is not None:
                slot.assign(leaf, read_value=False)
        return next(self._results)
