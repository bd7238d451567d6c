"""An exact shuffle of more rows than memory holds, through files on the local disk."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data import inputs, rows


class Shuffle:
    """Deals each row to a random pile. A pass takes the piles in a new order, and shuffles each.

    So every row comes once a pass, and the order of the input leaves no trace, as it would behind
    a shuffle buffer.
    """

    def __init__(self, batches: Iterable[inputs.Batch], *, piles: int, seed: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="adanet-shuffle-")
        self._rng = np.random.default_rng(seed)
        for batch in batches:
            dealt = self._rng.integers(piles, size=rows.length(batch))
            order = np.argsort(dealt, kind="stable")
            for hand in np.split(order, np.flatnonzero(np.diff(dealt[order])) + 1):
                with Path(self._folder.name, str(dealt[hand[0]])).open("ab") as pile:
                    pickle.dump(_take(batch, hand), pile)
            self._signature = rows.apply(
                lambda a: tf.TensorSpec([None, *a.shape[1:]], a.dtype), batch
            )

    def __call__(self) -> tf.data.Dataset:
        """Returns endless passes, in batches of any size. Each call gives another order."""
        rng = np.random.default_rng(self._rng.integers(2**63))

        def one_pass() -> Iterator[inputs.Batch]:
            for path in rng.permutation(sorted(map(str, Path(self._folder.name).iterdir()))):
                pile = rows.concatenate(_read(Path(path)))
                yield _take(pile, rng.permutation(rows.length(pile)))

        return tf.data.Dataset.from_generator(one_pass, output_signature=self._signature).repeat()


def _take(batch: inputs.Batch, chosen: Any) -> inputs.Batch:
    return rows.apply(lambda array: array[chosen], batch)


def _read(path: Path) -> Iterator[inputs.Batch]:
    with path.open("rb") as pile:
        while pile.peek(1):
            yield pickle.load(pile)
