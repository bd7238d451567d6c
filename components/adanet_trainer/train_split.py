"""The train split as arrays: all of it, or a random sample and a stream of the rest."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import adanet_tfx as adanet
from adanet_tfx.components import examples
from adanet_tfx.components.adanet_trainer.problem import Problem
from adanet_tfx.components.adanet_trainer.shuffle import Shuffle
from adanet_tfx.data import inputs
from adanet_tfx.errors import InputError

BATCH_SIZE = 256
SELECTION_SHARE = 5  # one row in this many

_PILES_IN_MEMORY = 32  # each candidate that streams holds a pile or two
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

    def input_fn(self, seed: int, overflow: inputs.Overflow | None = None) -> inputs.InputFn:
        arrays = adanet.from_arrays(self.features, self.labels, batch_size=BATCH_SIZE, seed=seed)
        return dataclasses.replace(arrays, overflow=overflow)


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
        table = _reservoir(self._labelled(), self._limit, seed)
        if table is None:
            raise InputError(f'No row of the train split has a "{self._problem.label.name}".')
        return self._arrays(table)

    def overflow(self, sample: Sample, seed: int) -> tuple[inputs.Overflow | None, NDArray[Any]]:
        """Returns a shuffled stream of the rows that `sample` has no room for, and their hashes."""
        hashes = [np.zeros(0, np.uint64)]
        if not (left_out := self.rows - len(sample)):
            return None, hashes[0]
        sampled = np.zeros(self.rows, bool)
        sampled[sample.positions] = True

        def batches() -> Iterator[inputs.Batch]:
            tables = self._labelled()
            # Large batches make for few and large writes.
            while some := list(
                itertools.islice(tables, self._limit // 4 // examples.BATCH_ROWS + 1)
            ):
                table = pa.concat_tables(some)
                if len(table := table.filter(~sampled[table[_POSITION].to_numpy()])):
                    others = self._arrays(table)
                    hashes.append(others.hashes())
                    yield others.features, others.labels

        shuffle = Shuffle(
            batches(), piles=-(-left_out * _PILES_IN_MEMORY // self._limit), seed=seed
        )
        return inputs.Overflow(shuffle, left_out), np.concatenate(hashes)

    def _arrays(self, table: pa.Table) -> Sample:
        features, labels = self._problem.arrays(table)
        return Sample(features=features, labels=labels, positions=table[_POSITION].to_numpy())

    def _labelled(self) -> Iterator[pa.Table]:
        label, self.rows = self._problem.label.name, 0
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
