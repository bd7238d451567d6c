"""Gradient-boosted trees, trained by LightGBM."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import tensorflow as tf

from adanet_tfx.data.rows import Rows
from adanet_tfx.search_spaces.tabular import bag, lightgbm_trees
from adanet_tfx.search_spaces.tabular.forest import ShallowForest
from adanet_tfx.search_spaces.tabular.trees import Array
from adanet_tfx.subnetwork import BuildContext, Fit, FitJob, Inputs, Outputs, Training

# Serving cost grows with the trees, so the folds together may have no more than this.
MAX_TREES = 20_000
# In all columns together. Every leaf of every fold keeps and scans a histogram of them.
_MOST_BINS = 30_000


@dataclass(frozen=True)
class _Task:
    """What one booster learns: a multiclass head, or one logit of any other."""

    columns: slice
    labels: Array
    weights: Array
    parameters: dict[str, Any]


class BoostedTrees(bag.BaggedTrees):
    """The folds grow in step, and stop together where their pooled held-out loss is lowest.

    Stopping each fold on its own rows would flatter the out-of-fold logits that mixing relies on.

    Args:
        parameters: LightGBM's.
    """

    kind = ShallowForest

    def __init__(
        self, context: BuildContext, *, folds: int, seconds: float | None, **parameters: Any
    ) -> None:
        # Converting the trees takes about a sixth as long as growing them.
        super().__init__(context, folds, Training(seconds=seconds and 0.85 * seconds))
        self._options = parameters
        self._grown = 0

    def __call__(self, inputs: Inputs) -> Outputs:
        sums = self.forest(inputs.features["numbers"], inputs.features["categories"])
        by_fold = tf.reshape(sums, [-1, self._folds, len(self._center)])
        return Outputs(self._center + self._spread * bag.combine(by_fold, inputs.ranks))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"rounds_grown": self._grown}

    def fit(self, job: FitJob) -> Fit:
        table = job.rows()
        numeric = table.features["numbers"].shape[1]
        matrix = np.hstack([table.features["numbers"], table.features["categories"]], dtype="f")
        held_out = [np.flatnonzero(table.ranks % self._folds == k) for k in range(self._folds)]
        threads = max(1, job.threads // self._folds)
        runs = [
            (task, fold, booster)
            for task in self._tasks(table)
            for fold, booster in enumerate(self._boosters(task, matrix, numeric, held_out, threads))
        ]
        with ThreadPoolExecutor(job.threads, initializer=_configure, initargs=(threads,)) as pool:
            rounds = self._boost([booster for _, _, booster in runs], job, pool)
            models = list(pool.map(lambda run: run[2].model_to_string(rounds), runs))
            scores = pool.map(
                lambda run: run[2].predict(
                    matrix[held_out[run[1]]],
                    num_iteration=rounds,
                    raw_score=True,
                    num_threads=threads,
                ),
                runs,
            )
            arrays, leaves = lightgbm_trees.convert(models, numeric)

        logits, groups = np.zeros((len(matrix), len(self._center)), np.float32), []
        for (task, fold, _), model, score in zip(runs, models, scores, strict=True):
            logits[held_out[fold], task.columns] = score.reshape(len(held_out[fold]), -1)
            columns = np.arange(task.columns.start, task.columns.stop)
            groups.append(fold * logits.shape[1] + np.resize(columns, model.count("\nTree=")))
        arrays["values"] = leaves.astype(np.float32)[arrays.pop("leaves"), None]
        self.plant(arrays | {"groups": np.concatenate(groups, dtype=np.int32)})
        return Fit(rounds, self._center + self._spread * logits)

    def _boost(self, boosters: list[Any], job: FitJob, pool: ThreadPoolExecutor) -> int:
        """Returns the best number of rounds."""
        most = min(job.steps or MAX_TREES, max(10, MAX_TREES // self._folds // len(self._center)))
        patience = 2.5 / self._options["learning_rate"]

        def grow(booster: Any, rounds: int) -> float:
            for _ in range(rounds):
                booster.update()
            return float(booster.eval_valid()[0][2])

        done, best, best_loss = 0, 1, np.inf
        while done < most and done - best < patience + best / 10:
            rounds = min(1 + done // 10, 10, most - done)
            loss = sum(pool.map(grow, boosters, [rounds] * len(boosters)))
            done += rounds
            # A gain of a ten-thousandth is not worth the trees.
            if loss < best_loss * (1 - 1e-4):
                best, best_loss = done, loss
            if job.should_stop():
                break
        self._grown = done
        return best

    def _tasks(self, table: Rows) -> Iterator[_Task]:
        for part in self._parts:
            targets, weights = table.targets[:, part.targets], table.weights[:, part.index]
            weights = weights / weights.mean()  # LightGBM's limits are in rows' worth of weight
            if part.head.task == "multiclass":
                objective = {"objective": "multiclass", "num_class": part.head.logits_dimension}
                yield _Task(part.logits, targets[:, 0], weights, objective)
                continue
            name = "regression" if part.head.task == "regression" else "cross_entropy"
            for column, labels in enumerate(targets.T, part.logits.start):
                labels = (labels - self._center[column]) / self._spread[column]
                yield _Task(slice(column, column + 1), labels, weights, {"objective": name})

    def _boosters(
        self, task: _Task, matrix: Array, numeric: int, held_out: list[Array], threads: int
    ) -> Iterator[Any]:
        parameters = {
            "verbosity": -1,
            "num_threads": threads,
            "deterministic": True,
            "force_col_wise": True,
            "feature_pre_filter": False,
            "max_bin": int(np.clip(_MOST_BINS / matrix.shape[1], 15, 255)),
            **task.parameters,
            **self._options,
        }
        whole = lightgbm.Dataset(
            matrix,
            task.labels,
            weight=None if np.all(task.weights == 1) else task.weights,
            categorical_feature=list(range(numeric, matrix.shape[1])),
            params=parameters,
        ).construct()
        for fold, rows in enumerate(held_out):
            others = np.delete(np.arange(len(matrix)), rows)
            booster = lightgbm.Booster(
                parameters | {"seed": self._seed + fold}, whole.subset(others)
            )
            yield booster.add_valid(whole.subset(rows), "held_out")


def _configure(threads: int) -> None:
    """LightGBM takes a thread's log level, and everyone's thread count, from the last call."""
    lightgbm.Dataset(np.zeros((1, 1)), params={"verbosity": -1, "num_threads": threads}).construct()
