"""Holds a model to the user's thresholds and limits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from adanet_tfx.components.evaluator.evaluation import Check, HeadEvaluation, Metrics
from adanet_tfx.components.evaluator.options import EvaluatorOptions, Threshold
from adanet_tfx.errors import did_you_mean
from adanet_tfx.metrics import LOWER_IS_BETTER, names
from adanet_tfx.model_card import ModelCard

_BREACHES_SHOWN = 3


class _Rows(NamedTuple):
    place: str
    metrics: Metrics
    baseline: Metrics


def check_limits(
    options: EvaluatorOptions, card: ModelCard, latency_ms: float | None
) -> Iterator[Check]:
    for name, subject, value, limit in (
        ("members", "number of members", len(card.members), options.max_members),
        ("parameters", "number of parameters", card.parameters, options.max_parameters),
        ("latency", "latency in milliseconds", latency_ms, options.max_latency_ms),
    ):
        if limit is not None and value is not None:
            side = "within" if value <= limit else "above"
            reason = f"Its {subject} is {round(value, 2):,}, {side} the limit of {limit:,}."
            yield Check(name=name, passed=value <= limit, reason=reason)


def check_threshold(threshold: Threshold, heads: Sequence[HeadEvaluation]) -> Check:
    """A threshold that cannot be checked fails, unless all that it lacks is a baseline."""
    metric = threshold.metric
    bound = [h for h in heads if threshold.head in (None, h.name) and metric in names(h.task)]
    found = [
        rows
        for head in bound
        for rows in _bound_rows(threshold, head, f' for "{head.name}"' if len(heads) > 1 else "")
    ]

    def verdict(passed: bool, reason: str) -> Check:
        name = metric if threshold.slice is None else f"{metric} by {threshold.slice}"
        return Check(name=name, passed=passed, reason=reason)

    if not found:
        return verdict(False, _nothing_to_check(threshold, bound))
    if breaches := [breach for rows in found for breach in _breaches(threshold, rows)]:
        more = len(breaches) - _BREACHES_SHOWN
        shown = breaches[:_BREACHES_SHOWN] + [f"There are {more:,} more such breaches."] * (
            more > 0
        )
        return verdict(False, " ".join(shown))
    reason = f"{metric} meets its threshold on all {len(found):,} slices checked."
    if len(found) == 1:
        reason = (
            f"{metric}{found[0].place} is {found[0].metrics[metric]:.4g}, within its threshold."
        )
    relative = (threshold.max_drop, threshold.max_relative_drop) != (None, None)
    if relative and not any(metric in rows.baseline for rows in found):
        reason += " There is no baseline figure to measure a drop from."
    return verdict(True, reason)


def _bound_rows(threshold: Threshold, head: HeadEvaluation, place: str) -> Iterator[_Rows]:
    if threshold.slice is None:
        values = {name: estimate.value for name, estimate in head.metrics.items()}
        yield _Rows(place, values, head.baseline_metrics)
    for one in head.slices:
        if threshold.value is None:
            binds = one.rows >= threshold.min_rows and threshold.metric in one.metrics
        else:
            binds = one.value == threshold.value
        if binds and one.column == threshold.slice:
            where = f'{place} where {one.column} is "{one.value}"'
            yield _Rows(where, one.metrics, one.baseline_metrics)


def _breaches(threshold: Threshold, rows: _Rows) -> Iterator[str]:
    subject = threshold.metric + rows.place
    if (value := rows.metrics.get(threshold.metric)) is None:
        yield f"{subject} is undefined on these eval rows, so it cannot meet its threshold."
        return
    if threshold.min is not None and value < threshold.min:
        yield f"{subject} is {value:.4g}, below the minimum of {threshold.min:g}."
    if threshold.max is not None and value > threshold.max:
        yield f"{subject} is {value:.4g}, above the maximum of {threshold.max:g}."
    if (before := rows.baseline.get(threshold.metric)) is None:
        return
    drop = value - before if threshold.metric in LOWER_IS_BETTER else before - value
    change = (
        f"{subject} is {value:.4g} against the baseline's {before:.4g}, and the drop allowed is"
    )
    if threshold.max_drop is not None and drop > threshold.max_drop:
        yield f"{change} {threshold.max_drop:g}."
    if (share := threshold.max_relative_drop) is not None and drop > share * abs(before):
        yield f"{change} {100 * share:g}%."


def _nothing_to_check(threshold: Threshold, heads: Sequence[HeadEvaluation]) -> str:
    cannot = f"The threshold on {threshold.metric} cannot be checked"
    if threshold.value is None:
        return (
            f"{cannot}: no slice of {threshold.slice} has {threshold.min_rows:,} eval rows on "
            "which it is defined. Lower min_rows."
        )
    values = [one.value for h in heads for one in h.slices if one.column == threshold.slice]
    hint = did_you_mean(threshold.value, values)
    return f'{cannot}: in no eval row is {threshold.slice} "{threshold.value}".{hint}'
