"""Measures logits on a fixed set of rows."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx import metrics
from adanet_tfx.data import inputs, rows
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.ensemble.base import Ensemble
from adanet_tfx.errors import InputError
from adanet_tfx.heads import Head
from adanet_tfx.reports import Skill
from adanet_tfx.subnetwork.base import Subnetwork
from adanet_tfx.training.outputs import OutputCache

MetricFn = Callable[..., Mapping[str, Any]]
_METRIC_FN_ARGUMENTS = ("features", "labels", "predictions", "weights")


def check_metric_fn(metric_fn: MetricFn) -> None:
    if unknown := set(inspect.signature(metric_fn).parameters) - set(_METRIC_FN_ARGUMENTS):
        raise InputError(f"metric_fn takes any of {_METRIC_FN_ARGUMENTS}, not {sorted(unknown)}.")


class Scorer:
    """Metrics are taken over all rows at once, so batch sizes cannot skew them."""

    def __init__(
        self, head: Head, batch: inputs.Batch, outputs: OutputCache, metric_fn: MetricFn | None
    ) -> None:
        self.outputs = outputs
        self.targets, self.weights = outputs.rows.targets, outputs.rows.weights
        self._head, self._batch, self._metric_fn = head, batch, metric_fn
        if not self.weights.any(axis=0).all():
            raise InputError("Every row to be scored has weight 0.")

    def sample(self, size: int, seed: int) -> "Scorer":
        """Returns a scorer on about `size` of the rows that have weight, or on all of few."""
        rng, chosen = np.random.default_rng(seed), np.zeros(len(self.targets), bool)
        if len(chosen) <= size:
            return self
        for weights in self.weights.T:
            chosen[rng.permutation(np.flatnonzero(weights))[:size]] = True
        batch, table = rows.apply(lambda array: array[chosen], (self._batch, self.outputs.rows))
        return Scorer(self._head, batch, OutputCache(table), self._metric_fn)

    def logits(self, ensemble: Ensemble) -> NDArray[Any]:
        layers = ensemble.reads_layers
        return np.asarray(
            ensemble.logits({m.name: self.outputs(m, layers) for m in ensemble.members})
        )

    def loss(self, subnetwork: Subnetwork, workers: Workers) -> float:
        """Returns the loss of a subnetwork that is still training."""
        logits = self.outputs.compute(subnetwork, workers=workers).logits
        if subnetwork.corrects is not None:
            logits = logits + self.logits(subnetwork.corrects)
        return float(self._head.loss(logits, self.targets, self.weights))

    def metrics(self, logits: NDArray[Any]) -> dict[str, float]:
        """Returns the metrics that are defined; none if the logits are not all finite."""
        if not np.isfinite(logits).all():
            return {}
        found = self._head.metrics(logits, self.targets, self.weights) | self._custom(logits)
        return {name: value for name, value in found.items() if math.isfinite(value)}

    def constant_logits(self) -> NDArray[Any]:
        return self._head.constant_logits(self.targets, self.weights)

    def skill(self, logits: NDArray[Any], *, held_out: bool) -> Skill:
        losses = self._row_terms(logits)
        constant = self._row_terms(np.broadcast_to(self.constant_logits(), logits.shape))
        shares = self.weights / self.weights.sum(axis=0, dtype=np.float64)
        gains = constant - losses
        influence = (shares * (gains - (shares * gains).sum(axis=0))).sum(axis=1)
        return Skill(
            rows=len(logits),
            held_out=held_out,
            loss=float((shares * losses).sum()),
            constant_loss=float((shares * constant).sum()),
            standard_error=float(np.linalg.norm(influence)),
        )

    def _row_terms(self, logits: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([
            p.loss_weight
            * metrics.row_losses(p.head.task, logits[:, p.logits], self.targets[:, p.targets])
            for p in self._head.parts
        ])  # fmt: skip

    def _custom(self, logits: NDArray[Any]) -> dict[str, float]:
        if self._metric_fn is None:
            return {}
        offered = {
            "features": self._batch[0],
            "labels": self._batch[1],
            "predictions": self._head.predictions(tf.constant(logits)),
            "weights": self.weights[:, 0] if len(self._head.parts) == 1 else self.weights,
        }
        wanted = {name: offered[name] for name in inspect.signature(self._metric_fn).parameters}
        results = self._metric_fn(**rows.apply(tf.convert_to_tensor, wanted))
        return {name: _value(name, result) for name, result in results.items()}


def _value(name: str, result: Any) -> float:
    if hasattr(result, "reset_state"):
        # A Keras metric, which the next candidate may be given too.
        metric, result = result, np.array(result.result())
        metric.reset_state()
    if isinstance(result, tuple) or np.size(result) != 1:
        raise InputError(
            f'metric_fn must give "{name}" as a number or an updated Keras metric; got {result!r}.'
        )
    return float(np.asarray(result).item())
