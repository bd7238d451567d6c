"""The metrics of each task, for the search and the Evaluator alike.

Every metric is a function of weighted sums over rows. Sums from different batches or machines
add, so the same definitions serve an array in memory and a stream of any length.

Logits are [rows, C]. Targets are [rows, C], or [rows, 1] class indices for `multiclass`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from adanet_tfx.model_card import Task

Array = NDArray[Any]
Totals = dict[str, Array]  # each with one row per group
_Sum = Callable[..., Array]

CALIBRATION_BINS = 10
LOWER_IS_BETTER = frozenset({"loss", "calibration_error", "rmse", "mae"})

_YES_OR_NO = ("loss", "accuracy", "auc", "pr_auc", "precision", "recall", "f1", "calibration_error")
_NAMES: dict[Task, tuple[str, ...]] = {
    "binary": _YES_OR_NO,
    "multilabel": _YES_OR_NO,
    "multiclass": ("loss", "accuracy", "balanced_accuracy", "macro_f1", "calibration_error"),
    "regression": ("loss", "rmse", "mae", "r2"),
}


def names(task: Task) -> tuple[str, ...]:
    """The task's metrics. `pr_auc` is average precision; `multilabel` pools its labels."""
    return _NAMES[task]


def row_losses(task: Task, logits: Array, targets: Array) -> NDArray[np.float64]:
    """Each row's log loss or squared error, averaged over its labels."""
    logits = np.asarray(logits, np.float64)
    if task == "multiclass":
        shifted = logits - logits.max(axis=1, keepdims=True)
        losses = np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        losses -= np.take_along_axis(shifted, targets.astype(np.intp), axis=1)
    elif task == "regression":
        losses = np.square(logits - targets)
    else:
        losses = np.logaddexp(0, logits) - logits * targets
    return np.asarray(losses.mean(axis=1))


def summarize(task: Task, logits: Array, targets: Array, weights: Array) -> dict[str, float]:
    """The exact metrics of some rows, less those that are undefined, such as AUC on one class."""
    thresholds = np.unique(logits) if "auc" in names(task) else np.empty(0)
    return defined(finish(task, totals(task, logits, targets, weights, thresholds=thresholds)))


def defined(values: dict[str, Array], group: int = 0) -> dict[str, float]:
    """One group's finite metrics, out of what `finish` returns."""
    return {name: float(row[group]) for name, row in values.items() if np.isfinite(row[group])}


def totals(
    task: Task,
    logits: Array,
    targets: Array,
    weights: Array,
    *,
    thresholds: Array,
    groups: Array | None = None,
    n_groups: int = 1,
) -> Totals:
    """The sums that `finish` turns into metrics.

    Args:
        thresholds: Ascending logits. AUC and PR-AUC count logits between neighbours as tied.
        groups: Each row's group, below `n_groups`.
    """
    logits, targets = np.asarray(logits, np.float64), np.asarray(targets, np.float64)
    weight = np.asarray(weights, np.float64).reshape(-1, 1)
    group = np.zeros((len(weight), 1), np.intp) if groups is None else groups.reshape(-1, 1)

    def add(values: Array | float, bins: Array | int = 0, n_bins: int = 1) -> Array:
        """Weighted sums of `values` [rows, any], as [groups, bins]."""
        cells, terms = np.broadcast_arrays(group * n_bins + bins, weight * values)
        return np.bincount(cells.ravel(), terms.ravel(), n_groups * n_bins).reshape(-1, n_bins)

    with np.errstate(invalid="ignore", over="ignore"):
        sums = {"weight": add(1.0), "loss": add(row_losses(task, logits, targets)[:, None])}
        if task == "regression":
            return sums | _regression_totals(add, logits, targets)
        if task == "multiclass":
            return sums | _multiclass_totals(add, logits, targets.astype(np.intp))
        return sums | _yes_or_no_totals(add, logits, targets, thresholds)


def _regression_totals(add: _Sum, predictions: Array, targets: Array) -> Totals:
    width = targets.shape[1]
    return {
        "absolute_error": add(np.abs(predictions - targets) / width),
        "targets": add(targets, np.arange(width), width),
        "squared_targets": add(np.square(targets), np.arange(width), width),
    }


def _multiclass_totals(add: _Sum, logits: Array, classes: Array) -> Totals:
    n_classes = logits.shape[1]
    chosen = logits.argmax(axis=1)[:, None]
    confidence = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
    return {
        "targets": add(1.0, classes, n_classes),
        "chosen": add(1.0, chosen, n_classes),
        "hits": add(chosen == classes, classes, n_classes),
        **_calibration_totals(add, confidence, chosen == classes),
    }


def _yes_or_no_totals(add: _Sum, logits: Array, targets: Array, thresholds: Array) -> Totals:
    width = targets.shape[1]
    ranks = np.searchsorted(thresholds, logits)
    return {
        "targets": add(targets, np.arange(width), width),
        "chosen": add(logits > 0),
        "hits": add((logits > 0) * targets),
        "positives": add(targets, ranks, len(thresholds) + 1),
        "negatives": add(1 - targets, ranks, len(thresholds) + 1),
        **_calibration_totals(add, special.expit(logits), targets),
    }


def _calibration_totals(add: _Sum, probabilities: Array, outcomes: Array) -> Totals:
    bins = np.digitize(probabilities, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)
    return {
        "forecasts": add(1.0, bins, CALIBRATION_BINS),
        "expected": add(probabilities, bins, CALIBRATION_BINS),
        "observed": add(outcomes, bins, CALIBRATION_BINS),
    }


@np.errstate(divide="ignore", invalid="ignore")
def finish(task: Task, sums: Totals) -> dict[str, Array]:
    """Each metric of each group; NaN where it is undefined."""
    weight = sums["weight"][:, 0]
    loss = sums["loss"][:, 0] / weight
    if task == "regression":
        mae = sums["absolute_error"][:, 0] / weight
        r2 = 1 - loss / best_constant_loss(task, sums)
        return {"loss": loss, "rmse": np.sqrt(loss), "mae": mae, "r2": r2}
    actual, chosen, hits = sums["targets"], sums["chosen"], sums["hits"]
    forecasts = sums["forecasts"].sum(axis=1)
    calibration_error = np.abs(sums["expected"] - sums["observed"]).sum(axis=1) / forecasts
    if task == "multiclass":
        return {
            "loss": loss,
            "accuracy": hits.sum(axis=1) / weight,
            "balanced_accuracy": _mean_ratio(hits, actual),
            "macro_f1": _mean_ratio(2 * hits, actual + chosen),
            "calibration_error": calibration_error,
        }
    actual, chosen, hits = actual.sum(axis=1), chosen[:, 0], hits[:, 0]
    return {
        "loss": loss,
        "accuracy": 1 - (actual + chosen - 2 * hits) / forecasts,
        **_areas(sums["positives"][:, ::-1], sums["negatives"][:, ::-1]),
        "precision": hits / chosen,
        "recall": hits / actual,
        "f1": 2 * hits / (actual + chosen),
        "calibration_error": calibration_error,
    }


@np.errstate(divide="ignore", invalid="ignore")
def best_constant_loss(task: Task, sums: Totals) -> Array:
    """For each group, the loss of the constant that fits it best: entropy, or variance."""
    mean = sums["targets"] / sums["weight"]
    if task == "multiclass":
        return np.asarray(special.entr(mean).sum(axis=1))
    if task != "regression":
        return np.asarray((special.entr(mean) + special.entr(np.maximum(1 - mean, 0))).mean(axis=1))
    mean_square = sums["squared_targets"] / sums["weight"]
    variance = mean_square - np.square(mean)
    return np.asarray((variance * (variance > 1e-14 * mean_square)).mean(axis=1))  # not rounding


def _areas(positives: Array, negatives: Array) -> dict[str, Array]:
    """AUC and average precision, from the weight of each class in bins of falling score."""
    found, mistaken = positives.cumsum(axis=1), negatives.cumsum(axis=1)
    ordered_pairs = (negatives * (found - positives / 2)).sum(axis=1)
    return {
        "auc": ordered_pairs / (found[:, -1] * mistaken[:, -1]),
        "pr_auc": np.nansum(positives * found / (found + mistaken), axis=1) / found[:, -1],
    }


def _mean_ratio(above: Array, below: Array) -> Array:
    """The mean of a ratio over the classes that have one."""
    return np.asarray(np.nansum(above / below, axis=1) / (below > 0).sum(axis=1))
