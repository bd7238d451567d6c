"""The train split as arrays: all of it, or as large a random sample as memory allows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from numpy.typing import NDArray

import adanet_tfx as adanet
from adanet_tfx.components import examples
from adanet_tfx.components.adanet_trainer.problem import Problem
from adanet_tfx.data import inputs, rows
from adanet_tfx.errors import InputError

BATCH_SIZE = 256
SELECTION_SHARE = 5  # one row in this many

_POSITION, _KEY = "\0position", "\0key"  # no column of a table has these names


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """Labelled rows, and the position of each in the split."""

    features: dict[str, NDArray[Any]]
    labels: NDArray[Any]
    positions: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: NDArray[Any]) -> "Sample":
        return Sample(
            features={name: column[chosen] for name, column in self.features.items()},
            labels=self.labels[chosen],
            positions=self.positions[chosen],
        )

    def one_in(self, count: int) -> NDArray[np.bool_]:
        """Marks about one row in `count`: the same rows, whichever sample they fall in."""
        return np.asarray(pd.util.hash_array(self.positions) % np.uint64(count) == 0)

    def hashes(self) -> NDArray[np.uint64]:
        """Identifies each row by its values, so that it is recognised in a later run."""
        hashes = np.zeros(len(self), np.uint64)
        for array in (self.labels, *(self.features[name] for name in sorted(self.features))):
            for column in array.reshape(len(self), -1).T:
                hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(column))
        return hashes

    def input_fn(self, seed: int) -> inputs.InputFn:
        return adanet.from_arrays(self.features, self.labels, batch_size=BATCH_SIZE, seed=seed)


class TrainSplit:
    """Reads the labelled rows of `files`, at most `max_values` values at once.

    Attributes:
        rows: How many labelled rows there are, once a sample has been drawn.
    """

    def __init__(self, files: Sequence[str], problem: Problem, *, max_values: int) -> None:
        self._files, self._problem = files, problem
        width = sum(int(np.prod(column.shape)) for column in problem.columns)
        self._limit = max(max_values // width, BATCH_SIZE)
        self.rows = 0

    def sample(self, seed: int) -> Sample:
        """Returns every row in order or, past the limit, a uniform sample of them."""
        self.rows = 0
        table = _reservoir(self._labelled(), self._limit, seed)
        if table is None:
            raise InputError(f'No row of the train split has a "{self._problem.label.name}".')
        features, labels = self._problem.arrays(table)
        return Sample(features=features, labels=labels, positions=table[_POSITION].to_numpy())

    def stream(self, like: Sample, seed: int) -> inputs.InputFn:
        """Returns endless batches of all rows but the selection rows.

        Each pass over the files draws a new sample and shuffles it, so the order of the files
        leaves no trace, as it would behind a shuffle buffer.
        """
        seeds = itertools.count(seed)

        def draw() -> Iterator[inputs.Batch]:
            sample = self.sample(drawn := next(seeds))
            training = np.flatnonzero(~sample.one_in(SELECTION_SHARE))
            sample = sample[np.random.default_rng(drawn).permutation(training)]
            yield from rows.pieces((sample.features, sample.labels))

        signature = rows.apply(
            lambda a: tf.TensorSpec([None, *a.shape[1:]], tf.as_dtype(a.dtype)),
            (like.features, like.labels),
        )
        return lambda: (
            tf.data.Dataset.from_generator(draw, output_signature=signature)
            .repeat()
            .rebatch(BATCH_SIZE, drop_remainder=True)
        )

    def _labelled(self) -> Iterator[pa.Table]:
        label = self._problem.label.name
        for batch in examples.read_batches(self._files, self._problem.columns):
            table = pa.Table.from_batches([batch])
            table = table.filter(pc.greater(pc.list_value_length(table[label]), 0))
            positions = np.arange(self.rows, self.rows + len(table))
            self.rows += len(table)
            yield table.append_column(_POSITION, pa.array(positions))


def _reservoir(tables: Iterable[pa.Table], limit: int, seed: int) -> pa.Table | None:
    """Gives each row a random key, and keeps the `limit` rows with the smallest, in order."""
    rng = np.random.default_rng(seed)
    kept, count = [], 0
    for table in tables:
        kept.append(table.append_column(_KEY, pa.array(rng.random(len(table)))))
        count += len(table)
        if count > 1.25 * limit:
            kept, count = [_smallest(kept, limit)], limit
    return _smallest(kept, limit) if count else None


def _smallest(tables: Sequence[pa.Table], limit: int) -> pa.Table:
    table = pa.concat_tables(tables)
    if len(table) <= limit:
        return table
    return table.take(np.sort(np.argpartition(table[_KEY].to_numpy(), limit)[:limit]))
