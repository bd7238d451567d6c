"""Finds columns that give the label away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from adanet_tfx.tables.layout import Layout

_MIN_ROWS = 40
# A single honest column rarely explains more than this.
_SUSPECT_SHARE = {"binary": 0.7, "multiclass": 0.9, "regression": 0.98}


def warnings(sample: pa.Table, layout: Layout) -> Iterator[str]:
    """Fits a lookup table from each column to the label on half the rows, and tests on the rest."""
    if len(sample) < _MIN_ROWS:
        return
    label = sample[layout.label.name].combine_chunks()
    # Ranks, so that the few largest values of a skewed label do not decide.
    targets = _codes(label) if layout.classes else _ranks(label)
    error = _brier_score if layout.classes else _squared_error
    constant = error(np.zeros(len(sample), np.int64), targets)
    for column in layout.inputs if constant > 0 else ():
        values = sample[column.name].combine_chunks()
        bins = _codes(values)
        most = min(len(sample) // 10, 200)
        if column.kind != "category" and bins.max() > most:
            bins = (_ranks(values) * most).astype(np.int64)
        share = 1 - error(bins, targets) / constant
        if share >= _SUSPECT_SHARE[layout.task]:
            yield (
                f'Column "{column.name}" alone all but predicts the label, and may give it '
                "away. If it is not known when predicting, list it under columns.drop."
            )


def _codes(values: pa.Array) -> NDArray[Any]:
    return np.asarray(pc.dictionary_encode(values, null_encoding="encode").indices.to_numpy())


def _ranks(values: pa.Array) -> NDArray[Any]:
    ranks = pc.rank(values, sort_keys="ascending", tiebreaker="min")
    return np.asarray(ranks.to_numpy() / len(values))


def _squared_error(bins: NDArray[Any], targets: NDArray[Any]) -> float:
    size = bins.max() + 1
    sums = np.bincount(bins[::2], targets[::2], size)
    counts = np.bincount(bins[::2], minlength=size)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), targets[::2].mean())
    return float(np.square(targets[1::2] - means[bins[1::2]]).mean())


def _brier_score(bins: NDArray[Any], classes: NDArray[Any]) -> float:
    counts = np.zeros((bins.max() + 1, classes.max() + 1))
    np.add.at(counts, (bins[::2], classes[::2]), 1)
    counts[counts.sum(axis=1) == 0] = counts.sum(axis=0)
    chances = counts / counts.sum(axis=1, keepdims=True)
    squares = np.square(chances).sum(axis=1)
    return float((1 - 2 * chances[bins[1::2], classes[1::2]] + squares[bins[1::2]]).mean())
