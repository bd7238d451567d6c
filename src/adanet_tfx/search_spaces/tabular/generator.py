"""Shares the budget out among the families, by what each has paid and what it has cost."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adanet_tfx.data.table_encoder import TableEncoder
from adanet_tfx.ensemble import AllStrategy, ComplexityRegularizedEnsembler
from adanet_tfx.errors import InputError
from adanet_tfx.reports import MaterializedReport
from adanet_tfx.search_spaces.tabular.families import FAMILIES, Family, Networks, Plan
from adanet_tfx.subnetwork import (
    BuildContext,
    Builder,
    Defaults,
    Generator,
    SearchContext,
    StopSearch,
    Subnetwork,
)

# The opening: each candidate's family, and its share of the first iteration's time.
_OPENING = (
    ("network", 0.5),
    ("boosted_trees", 0.5),
    ("network", 0.5),
    ("extra_trees", 0.25),
    ("boosted_trees", 0.25),
)
# The share of the time left that the first and second iterations may take. Later ones may take all.
_ITERATION_SHARES = (0.15, 0.35)
# In fewer seconds than this, tracing and mixing would take most of an iteration.
_SHORT_ITERATION = 3.0


@dataclass(frozen=True)
class _Builder(Builder):
    name: str
    settings: dict[str, Any]

    @property
    def hparams(self) -> dict[str, Any]:
        return self.settings

    def build_subnetwork(self, context: BuildContext) -> Subnetwork:
        settings = dict(self.settings)
        return FAMILIES[settings.pop("family")].build(context, settings)


@dataclass(frozen=True, kw_only=True)
class Tabular(Generator):
    """Boosted trees, networks and extremely randomised trees, each a bag of folds.

    Every training row gets a logit from a model that did not see it, so all rows serve both to
    train and to select. The search ends by itself once two iterations have gained next to nothing.
    Without a time budget it reads no clock, and a seed gives the same model twice.
    """

    seed: int = 0
    trees: bool = True
    networks: bool = True

    cross_validated = True

    def __post_init__(self) -> None:
        if not (self.trees or self.networks):
            raise InputError("With trees and networks both turned off there is nothing to search.")

    def defaults(self) -> Defaults:
        ensembler = ComplexityRegularizedEnsembler(
            adanet_lambda=2e-3,
            relative=True,
            nonnegative=True,
            use_bias=True,
            min_share=0.04,
            max_members=12,
        )
        return Defaults(
            encoder=TableEncoder(), ensemblers=[ensembler], ensemble_strategies=[AllStrategy()]
        )

    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]:
        if _has_converged(context):
            raise StopSearch
        done = len(context.iterations)
        share = _ITERATION_SHARES[done] if done < len(_ITERATION_SHARES) else 1.0
        left = math.inf if context.seconds_left is None else max(context.seconds_left, 0.1)
        length = min(left, max(left * share, _SHORT_ITERATION))
        if done and length < _SHORT_ITERATION / 2:
            raise StopSearch

        families = self._families(context)
        numbers = Counter(report.hparams.get("family") for report in context.all_reports)
        choose = _opening if done == 0 else _by_merit
        builders = []
        for name, plan, room in choose(context, families, numbers, length):
            numbers[name] += 1
            limit = None if math.isinf(length) else round(room, 2)
            settings = plan.settings | {"family": name, "seconds": limit}
            builders.append(_Builder(f"{name}_{numbers[name]}", settings))
        if not builders:
            raise StopSearch
        return builders

    def restore_builder(self, report: MaterializedReport, context: SearchContext) -> Builder:
        return _Builder(report.name, report.hparams)

    def _families(self, context: SearchContext) -> dict[str, Family]:
        if not isinstance(context.encoder, TableEncoder):
            raise InputError("The Tabular search space needs a TableEncoder as the encoder.")
        if context.rows is None or context.rows < 2:
            raise InputError("Cross-validation needs two training rows at the very least.")
        sound = [report for report in context.all_reports if report.metrics]
        return {
            name: kind(
                rows=context.rows,
                logits=context.head.logits_dimension,
                encoder=context.encoder,
                tried=[report for report in sound if report.hparams.get("family") == name],
                rng=np.random.default_rng([self.seed, context.iteration_number]),
            )
            for name, kind in FAMILIES.items()
            if (self.networks if kind is Networks else self.trees)
        }


def _opening(
    context: SearchContext, families: dict[str, Family], numbers: Counter[Any], length: float
) -> Iterator[tuple[str, Plan, float]]:
    """Cheap, strong candidates of every family; with very little time, only the first two."""
    turns = [(name, share) for name, share in _OPENING if name in families]
    turns = turns[:2] if length < _SHORT_ITERATION else turns
    whole = sum(share for _, share in turns)
    for name, share in turns:
        seconds = length * min(1.0, share / whole * context.lanes)
        if plan := families[name].plan(numbers[name], seconds):
            yield name, plan, seconds


def _by_merit(
    context: SearchContext, families: dict[str, Family], numbers: Counter[Any], length: float
) -> Iterator[tuple[str, Plan, float]]:
    """Fills the cores for one iteration, each turn going to the family most owed time.

    A family is owed time in proportion to its weight in the ensemble. Without a time budget,
    candidates are counted in place of seconds.
    """
    timed = math.isfinite(length)
    merit = {name: family.promise for name, family in families.items()}
    assert context.previous_ensemble is not None
    for member in context.previous_ensemble.describe():
        if member.hparams.get("family") in merit:
            merit[member.hparams["family"]] += member.weight
    spent = {
        name: sum(report.seconds for report in family.tried) if timed else numbers[name]
        for name, family in families.items()
    }
    busy = [0.0] * (context.lanes if timed else 3)
    while merit := {name: value for name, value in merit.items() if value > 0}:
        lane = int(np.argmin(busy))
        # An iteration lasts as long as its longest candidate; the others are fitted beside it.
        room = length - busy[lane]
        if busy[lane] and (not timed or room < 1 or busy[lane] > 0.8 * max(*busy, min(length, 5))):
            return
        name = min(merit, key=lambda name: (spent[name] + 1) / merit[name])
        if plan := families[name].plan(numbers[name], room):
            busy[lane] += plan.seconds
            spent[name] += plan.seconds if timed else 1
            yield name, plan, room
        else:
            del merit[name]


def _has_converged(context: SearchContext) -> bool:
    """Whether the last two iterations gained less than chance would on this many rows."""
    losses = [iteration.best.metrics["loss"] for iteration in context.iterations]
    negligible = max(5e-4, 2 / (context.rows or 1))
    return len(losses) > 3 and losses[-3] - losses[-1] <= negligible * losses[-1]
