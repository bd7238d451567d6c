"""Extremely randomised trees, trained by scikit-learn."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data.rows import Rows
from adanet_tfx.search_spaces.tabular import bag
from adanet_tfx.search_spaces.tabular.forest import DeepForest
from adanet_tfx.search_spaces.tabular.trees import Array, Splits, layout, numeric_tests
from adanet_tfx.subnetwork import BuildContext, Fit, FitJob, Inputs, Outputs, Training

# Inputs are rounded to this many steps a unit, so that the trees share their tests.
_RESOLUTION = 128.0
# Leaves are made larger, and then trees fewer, to keep all their values under this count.
_MOST_VALUES = 4_000_000
_MOST_DEPTH = 28


class ExtraTrees(bag.BaggedTrees):
    """Deep trees, averaged. They remember single rows, which boosting and networks smooth over.

    Args:
        trees: For each fold.
        features: The share of the inputs that each split chooses among.
    """

    kind = DeepForest

    def __init__(
        self,
        context: BuildContext,
        *,
        folds: int,
        seconds: float | None,
        trees: int,
        features: float,
    ) -> None:
        super().__init__(context, folds, Training(seconds=seconds))
        self._trees, self._features, self._as_matrix = trees, features, context.flatten

    def __call__(self, inputs: Inputs) -> Outputs:
        sums = self.forest(self._matrix(inputs.features), inputs.features["categories"])
        return Outputs(self._logits(bag.combine(sums, inputs.ranks)))

    def fit(self, job: FitJob) -> Fit:
        # Imported here because it takes most of a second, and serving a model does not need it.
        import sklearn
        from sklearn.tree import ExtraTreeRegressor

        table = job.rows()
        matrix, targets = np.asfortranarray(self._matrix(table.features)), self._targets(table)
        most = min(self._trees, job.steps or self._trees)
        leaves = _MOST_VALUES / (2 * most * self._folds * targets.shape[1])

        def grow(fold: int, number: int) -> Any:
            tree = ExtraTreeRegressor(
                max_features=self._features,
                max_depth=_MOST_DEPTH,
                min_samples_split=max(2, int(len(matrix) / max(leaves, 16))),
                random_state=(self._seed + number * self._folds + fold) % 2**31,
            )
            weights = table.weights.mean(axis=1, dtype=float) * (table.ranks % self._folds != fold)
            with sklearn.config_context(skip_parameter_validation=True):
                return tree.fit(matrix, targets, weights if weights.any() else None, False).tree_

        trees: list[Any] = []
        with ThreadPoolExecutor(job.threads) as pool:
            for number in range(most):
                trees += pool.map(grow, range(self._folds), [number] * self._folds)
                values = sum(tree.node_count for tree in trees) * targets.shape[1]
                if job.should_stop() or values > _MOST_VALUES:
                    break
        rounds = len(trees) // self._folds
        arrays, values = convert(trees)
        groups = np.tile(np.arange(self._folds, dtype=np.int32), rounds)
        self.plant(arrays | {"values": values / np.float32(rounds), "groups": groups})

        means = np.zeros(targets.shape, np.float32)
        for fold in range(self._folds):
            own = table.ranks % self._folds == fold
            rows = np.ascontiguousarray(matrix[own])
            means[own] = sum(t.value[t.apply(rows), :, 0] for t in trees[fold :: self._folds])
        return Fit(rounds, self._logits(tf.constant(means / np.float32(rounds))).numpy())

    def _matrix(self, features: Any) -> tf.Tensor:
        return tf.round(self._as_matrix(features) * _RESOLUTION)

    def _targets(self, table: Rows) -> Array:
        """Returns a column for each logit: a standardised value, or a class's indicator."""
        columns = [
            table.targets[:, part.targets] == np.arange(part.head.logits_dimension)
            if part.head.task == "multiclass"
            else table.targets[:, part.targets]
            for part in self._parts
        ]
        return np.asarray((np.hstack(columns, dtype=float) - self._center) / self._spread)

    def _logits(self, means: tf.Tensor) -> tf.Tensor:
        columns = []
        for part in self._parts:
            mean = means[:, part.logits]
            # A class that no tree voted for is unlikely, not impossible.
            floor = 0.02 / max(2, part.head.logits_dimension)
            if part.head.task == "multiclass":
                mean = tf.math.log(mean + floor)
            elif part.head.task != "regression":
                mean = tf.math.log((mean + floor) / (1 - mean + floor))
            columns.append(mean)
        return self._center + self._spread * tf.concat(columns, axis=1)


def convert(trees: list[Any]) -> tuple[dict[str, Array], Array]:
    """Returns the layout of scikit-learn's trees, and the values at its nodes."""
    inner = [tree.children_left >= 0 for tree in trees]
    numbers = [np.where(mask, np.cumsum(mask) - 1, -np.cumsum(~mask)) for mask in inner]

    def joined(name: str) -> Array:
        fields = [getattr(tree, name)[mask] for tree, mask in zip(trees, inner, strict=True)]
        if name.startswith("children"):
            fields = [number[field] for number, field in zip(numbers, fields, strict=True)]
        return np.concatenate(fields)

    columns = joined("feature")
    tests, asked = numeric_tests(columns, np.floor(joined("threshold")), columns * 0)
    splits = Splits(
        sizes=np.array([mask.sum() for mask in inner]),
        left=joined("children_left"),
        right=joined("children_right"),
        tests=asked,
    )
    arrays = layout(splits, tests)
    leaves = [tree.value[~mask, :, 0] for tree, mask in zip(trees, inner, strict=True)]
    return arrays, np.concatenate(leaves, dtype=np.float32)[arrays.pop("leaves")]
