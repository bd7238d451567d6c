"""What the cross-validated subnetworks share: a model for each fold, averaged when serving."""

import math
import os
from typing import Any

import tensorflow as tf

from adanet_tfx import files
from adanet_tfx.search_spaces.tabular.forest import Forest
from adanet_tfx.search_spaces.tabular.trees import Array
from adanet_tfx.subnetwork import BuildContext, FittedSubnetwork, Training
from adanet_tfx.subnetwork.base import WEIGHTS_FILE

# Serving time, in microseconds a row on one core, of a network's weight.
WEIGHT_COST = 0.00006


def complexity(microseconds: float) -> float:
    """One measure for all families: the square root of the serving cost, 1 at 100 µs a row."""
    return math.sqrt(microseconds / 100)


def combine(by_fold: tf.Tensor, ranks: tf.Tensor | None) -> tf.Tensor:
    """From [rows, folds, C], returns the mean or, given ranks, the fold that held each row out."""
    if ranks is None:
        return tf.reduce_mean(by_fold, axis=1)
    return tf.gather(by_fold, ranks % by_fold.shape[1], batch_dims=1)


class BaggedTrees(FittedSubnetwork):
    """A subnetwork whose whole state is one forest."""

    cross_validated = True
    kind: type[Forest]
    forest: Forest

    def __init__(self, context: BuildContext, folds: int, training: Training) -> None:
        super().__init__(training=training)
        self._folds, self._parts = folds, context.head.parts
        self._center, self._spread = context.center, context.spread
        self._seed = int(context.rng.integers(2**31 - 1))

    def plant(self, arrays: dict[str, Array]) -> None:
        self.forest = self.kind(arrays)
        self.complexity = complexity(self.forest.microseconds)

    @property
    def parameters(self) -> int:
        return len(self.forest.source.arrays["nodes"])

    def describe(self) -> dict[str, Any]:
        return {"trees": self.forest.trees, "depth": self.forest.depth, "folds": self._folds}

    def save(self, folder: str) -> None:
        files.write_arrays(os.path.join(folder, WEIGHTS_FILE), self.forest.source.arrays)

    def restore(self, folder: str) -> None:
        self.plant(files.read_arrays(os.path.join(folder, WEIGHTS_FILE)))
