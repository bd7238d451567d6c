"""What a sample shows that sums cannot: feature importance, latency, residuals and ranks."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from scipy import stats

from adanet_tfx.components.evaluator import scoring
from adanet_tfx.metrics import Array
from adanet_tfx.saved_model import Arrays, ExportedModel

_GROUPS = 32
_ROWS_PER_ROUND = 8192
_RESIDUALS = 500
_TIMED_CALLS = 15
_SERVED_ROWS = 64


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Spearman's correlation of predictions with labels, and its one-sided p-value."""

    rows: int
    correlation: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class Probes:
    """`serving_fault` is set if the serving signature does not give the logits measured."""

    importance: dict[str, float] = field(default_factory=dict)
    residuals: dict[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    ranking: Ranking | None = None
    latency_ms: float | None = None
    serving_fault: str | None = None


def probe(model: ExportedModel, records: list[bytes], sample: Arrays) -> Probes:
    """`records` and `sample` are the same rows, serialized and decoded."""
    card, logits = model.card, scoring.outputs(model, sample)["logits"]
    if not np.isfinite(logits).all():
        return Probes()
    if fault := _serving_fault(model, records[:_SERVED_ROWS], logits[:_SERVED_ROWS]):
        return Probes(serving_fault=fault)
    residuals, ranking = {}, None
    for head, part in scoring.by_head(card, logits):
        truth = scoring.truth(head, sample)
        predicted, actual = part[truth.usable].ravel(), truth.targets[truth.usable].ravel()
        if head.task == "regression":
            pairs = zip(predicted.tolist(), (actual - predicted).tolist(), strict=True)
            residuals[head.name] = tuple(pairs)[:_RESIDUALS]
        if logits.shape[1] == 1 and len(set(predicted)) > 1 and len(set(actual)) > 1:
            correlation, p_value = stats.spearmanr(predicted, actual, alternative="greater")
            ranking = Ranking(rows=len(actual), correlation=correlation, p_value=p_value)
    return Probes(
        importance=importance(model, sample),
        residuals=residuals,
        ranking=ranking,
        latency_ms=_latency_ms(model, records[0]),
    )


def importance(model: ExportedModel, sample: Arrays) -> dict[str, float]:
    """The rise in loss when a feature is shuffled, greatest first, for up to 32 features.

    A wider table is narrowed in rounds, each of which shuffles features in groups and keeps the
    quarter that matter most, so the rows predicted grow with the logarithm of the width.
    """
    names = [feature.name for feature in model.card.features]
    while len(names) > _GROUPS:
        groups = [names[start::_GROUPS] for start in range(_GROUPS)]
        best_first = np.argsort(_rises(model, sample, groups))[::-1]
        kept = max(_GROUPS // 4, _GROUPS // len(groups[0]))
        names = [name for index in best_first[:kept] for name in groups[index]]
    rises = zip(names, _rises(model, sample, [[name] for name in names]), strict=True)
    return dict(sorted((r for r in rises if np.isfinite(r[1])), key=lambda rise: -rise[1]))


def _rises(model: ExportedModel, sample: Arrays, groups: Sequence[Sequence[str]]) -> list[float]:
    """Predicts the rows as they are and once with each group shuffled, all in one batch."""
    rows = {name: values[: _ROWS_PER_ROUND // (len(groups) + 1)] for name, values in sample.items()}
    # The sample is in random order, so a shift by one row is a shuffle that leaves none in place.
    stacked = {
        name: np.concatenate([np.roll(values, name in group, axis=0) for group in [(), *groups]])
        for name, values in rows.items()
    }
    truths = [scoring.truth(head, rows) for head in model.card.heads]
    logits = np.split(scoring.outputs(model, stacked)["logits"], len(groups) + 1)
    intact, *shuffled = (scoring.loss(model.card, part, truths) for part in logits)
    return [loss - intact for loss in shuffled]


def _serving_fault(model: ExportedModel, records: list[bytes], logits: Array) -> str | None:
    try:
        served = scoring.joined_logits(model.card, model.predict_examples(records))
    except tf.errors.InvalidArgumentError as error:
        return f"refuses the eval rows: {' '.join(error.message.split())[-300:]}"
    if not np.allclose(served, logits, rtol=0, atol=1e-3 * max(np.abs(logits).max(), 1)):
        return "disagrees with its predictions on raw features"
    return None


def _latency_ms(model: ExportedModel, record: bytes) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        model.predict_examples([record])
        return time.perf_counter() - start

    return 1000 * statistics.median(seconds() for _ in range(_TIMED_CALLS))
