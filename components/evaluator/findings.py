"""Turns a tally into the figures of an evaluation, head by head and member by member."""

from collections.abc import Iterator, Sequence

import numpy as np

from adanet_tfx.components.evaluator import tally as keys
from adanet_tfx.components.evaluator.evaluation import (
    CalibrationBin,
    Estimate,
    HeadEvaluation,
    MemberEvaluation,
    SliceEvaluation,
)
from adanet_tfx.components.evaluator.probes import Probes
from adanet_tfx.components.evaluator.slicing import Slicer
from adanet_tfx.components.evaluator.tally import BASELINE, CONSTANT, MODEL, Key, Tally
from adanet_tfx.components.evaluator.uncertainty import Jackknife
from adanet_tfx.metrics import LOWER_IS_BETTER, Totals
from adanet_tfx.model_card import HeadCard, ModelCard


def of_head(
    head: HeadCard, tally: Tally, slicers: Sequence[Slicer], probes: Probes
) -> HeadEvaluation:
    totals = tally.sums[Key(MODEL, head.name)].totals
    now = tally.jackknives(MODEL, head)
    before = tally.jackknives(BASELINE, head) if Key(BASELINE, head.name) in tally.sums else {}
    estimates = {name: _in_range(name, figure) for name, figure in now.items()}
    changes = {name: (now[name] - before[name]).estimate() for name in now if name in before}
    return HeadEvaluation(
        name=head.name,
        task=head.task,
        classes=head.classes,
        metrics={name: estimate for name, estimate in estimates.items() if estimate},
        baseline_metrics={name: figure.value for name, figure in before.items()},
        changes={name: estimate for name, estimate in changes.items() if estimate},
        constant_metrics=tally.sums[Key(CONSTANT, head.name)].metrics(),
        slices=tuple(one for slicer in slicers for one in _slices(head, tally, slicer)),
        calibration=tuple(_calibration(totals)) if "forecasts" in totals else (),
        confusion=tuple(map(tuple, totals["confusion"][0].tolist()))
        if "confusion" in totals
        else (),
        residuals=probes.residuals.get(head.name, ()),
    )


def of_members(card: ModelCard, tally: Tally) -> Iterator[MemberEvaluation]:
    for member in card.members:
        without = tally.metrics(keys.without(member.name), card)
        worth = None
        if without:
            rise = tally.loss(keys.without(member.name), card) - tally.loss(MODEL, card)
            worth = rise.estimate()
        alone = tally.metrics(keys.alone(member.name), card)
        yield MemberEvaluation(member=member, alone=alone, without=without, worth=worth)


def _in_range(metric: str, figure: Jackknife) -> Estimate | None:
    lowest = -np.inf if metric == "r2" else 0.0
    return figure.estimate(lowest, np.inf if metric in LOWER_IS_BETTER else 1.0)


def _slices(head: HeadCard, tally: Tally, slicer: Slicer) -> Iterator[SliceEvaluation]:
    now = tally.sums[Key(MODEL, head.name, keys.BY_SLICE, slicer.column)]
    before = tally.sums.get(Key(BASELINE, head.name, keys.BY_SLICE, slicer.column))
    positions = {value: group for group, value in enumerate(now.groups)}  # The baseline's too.
    for value in slicer.ordered(now.groups):
        if rows := now.rows(group := positions[value]):
            yield SliceEvaluation(
                column=slicer.column,
                value=value,
                rows=rows,
                metrics=now.metrics(group),
                loss=now.loss(group).estimate(lowest=0.0),
                baseline_metrics=before.metrics(group) if before else {},
                loss_change=(now.loss(group) - before.loss(group)).estimate() if before else None,
            )


def _calibration(totals: Totals) -> Iterator[CalibrationBin]:
    bins = (totals[name][0].tolist() for name in ("forecasts", "expected", "observed"))
    for weight, expected, observed in zip(*bins, strict=True):
        if weight:
            yield CalibrationBin(
                predicted=expected / weight, observed=observed / weight, weight=weight
            )
