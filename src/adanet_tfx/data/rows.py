"""Labelled rows in the engine's own form, held in memory or spilled to disk."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

T = TypeVar("T")

# One array larger than this lives in a temporary file, and the system pages it in.
SPILL_BYTES = 256 << 20
INFERENCE_ROWS = 4096


class Rows(NamedTuple):
    """Arrays or tensors that share a first dimension.

    Attributes:
        features: What the encoder made of `raw`.
        raw: The features as the input gave them.
        targets: The labels, as `Head.encode` gives them.
        weights: [rows, head parts]. Padding has weight 0.
        ranks: For training rows in memory, a random order, stratified by label, that
            cross-validation deals folds from.
    """

    features: dict[str, Any]
    raw: dict[str, Any]
    targets: Any
    weights: Any
    ranks: Any = None


def length(arrays: Any) -> int:
    return len(next(leaf for leaf in tf.nest.flatten(arrays) if leaf is not None))


def apply(function: Any, arrays: T) -> T:
    """Maps `function` over the arrays of a nested structure, passing over None."""
    mapped: T = tf.nest.map_structure(lambda a: None if a is None else function(a), arrays)
    return mapped


def has_text(tensors: Any) -> bool:
    return any(leaf is not None and leaf.dtype == tf.string for leaf in tf.nest.flatten(tensors))


def pieces(arrays: T, size: int = INFERENCE_ROWS) -> Iterator[T]:
    for start in range(0, length(arrays), size):
        yield apply(lambda array, start=start: array[start : start + size], arrays)


def concatenate(structures: Iterable[T]) -> T:
    """Joins like structures along their rows as NumPy arrays, spilling the large ones."""
    iterator = iter(structures)
    first = next(iterator)
    columns = [None if leaf is None else _Column(leaf) for leaf in tf.nest.flatten(first)]
    for structure in iterator:
        for column, leaf in zip(columns, tf.nest.flatten(structure), strict=True):
            if column is not None:
                column.append(leaf)
    joined: T = tf.nest.pack_sequence_as(first, [column and column.array() for column in columns])
    return joined


class _Column:
    def __init__(self, first: Any) -> None:
        self._pieces: list[NDArray[Any]] = []
        self._bytes = 0
        self._file: Any = None
        self.append(first)

    def append(self, leaf: Any) -> None:
        piece = np.asarray(leaf)
        self._pieces.append(piece)
        self._bytes += piece.nbytes
        self._dtype, self._shape = piece.dtype, piece.shape[1:]
        if self._bytes > SPILL_BYTES and piece.dtype != object:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            while self._pieces:
                self._pieces.pop(0).tofile(self._file)

    def array(self) -> NDArray[Any]:
        if self._file is None:
            return np.concatenate(self._pieces)
        with self._file:
            self._file.flush()
            return np.memmap(self._file, self._dtype, "r").reshape(-1, *self._shape)
