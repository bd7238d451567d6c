"""The sums that a pass over the eval split leaves, and the figures that follow from them."""

import functools
import operator
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adanet_tfx import metrics
from adanet_tfx.components.evaluator import slicing
from adanet_tfx.components.evaluator.evaluation import Metrics
from adanet_tfx.components.evaluator.uncertainty import Jackknife, leave_one_out
from adanet_tfx.metrics import Array, Totals
from adanet_tfx.model_card import HeadCard, ModelCard

# Predictors. Members add `alone(name)` and `without(name)`.
MODEL, BASELINE, ANCHOR, CONSTANT = "model", "baseline", "anchor", "constant"
# Views of the rows. All but OLDER are of the recent ones.
RECENT, OLDER, BY_BUCKET, BY_SLICE = "recent", "older", "by bucket", "by slice"


def alone(member: str) -> str:
    return f"{member} alone"


def without(member: str) -> str:
    return f"{member} removed"


class Key(NamedTuple):
    predictor: str
    head: str
    view: str = RECENT
    column: str = ""


@dataclass(frozen=True)
class Sums:
    """`metrics.totals` for named groups of rows, plus each one's loss and weight by bucket."""

    head: HeadCard
    groups: tuple[str, ...]
    totals: Totals

    def __add__(self, other: "Sums") -> "Sums":
        positions = {name: i for i, name in enumerate(dict.fromkeys(self.groups + other.groups))}
        theirs = [positions[name] for name in other.groups]
        totals = {}
        for name in self.totals.keys() & other.totals.keys():
            totals[name] = np.zeros((len(positions), *self.totals[name].shape[1:]))
            totals[name][: len(self.groups)] = self.totals[name]
            totals[name][theirs] += other.totals[name]
        return Sums(self.head, tuple(positions), totals)

    @functools.cached_property
    def _finished(self) -> dict[str, Array]:
        return metrics.finish(self.head.task, self.totals)

    def metrics(self, group: int = 0) -> Metrics:
        return metrics.defined(self._finished, group)

    def rows(self, group: int = 0) -> int:
        return int(self.totals["bucket_rows"][group].sum())

    @np.errstate(divide="ignore", invalid="ignore")
    def loss(self, group: int = 0) -> Jackknife:
        loss, weight = self.totals["bucket_loss"][group], self.totals["bucket_weight"][group]
        replicates = leave_one_out(loss) / leave_one_out(weight)
        return Jackknife(float(self._finished["loss"][group]), replicates, weight > 0)


@dataclass
class Tally:
    """Its size depends on the heads, members and slices, and not on the number of rows.

    Attributes:
        counts: Of `rows` and `recent rows`; of those among the latter that are `unknown` or
            `unusable`; and, under each model's role, of its predictions that are not finite.
    """

    sums: dict[Key, Sums] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def merge(self, other: "Tally") -> "Tally":
        for key, sums in other.sums.items():
            self.sums[key] = self.sums[key] + sums if key in self.sums else sums
            slicing.require_few(key.column, len(self.sums[key].groups))
        self.counts.update(other.counts)
        return self

    def has(self, predictor: str, card: ModelCard) -> bool:
        """Whether every head of `card` met recent rows that it could be measured on."""
        found = (self.sums.get(Key(predictor, head.name)) for head in card.heads)
        return all(sums is not None and sums.rows() > 0 for sums in found)

    def loss(self, predictor: str, card: ModelCard) -> Jackknife:
        """The loss over all of `card`'s heads."""
        parts = (self.sums[Key(predictor, h.name)].loss() * h.loss_weight for h in card.heads)
        return functools.reduce(operator.add, parts)

    def best_constant_loss(self, card: ModelCard) -> float:
        """The loss of the constant that fits the eval rows best, in hindsight."""
        return sum(
            head.loss_weight
            * float(
                metrics.best_constant_loss(head.task, self.sums[Key(MODEL, head.name)].totals)[0]
            )
            for head in card.heads
        )

    def metrics(self, predictor: str, card: ModelCard, *, with_older: bool = False) -> Metrics:
        """With several heads, `loss` and `{head}/{metric}`."""
        if not self.has(predictor, card):
            return {}
        found: Metrics = {}
        loss = 0.0
        for head in card.heads:
            sums = self.sums[Key(predictor, head.name)]
            if with_older:
                sums += self.sums[Key(predictor, head.name, OLDER)]
            prefix = f"{head.name}/" if len(card.heads) > 1 else ""
            found |= {prefix + name: value for name, value in sums.metrics().items()}
            loss += head.loss_weight * sums.metrics().get("loss", np.nan)
        return {"loss": loss} | found if np.isfinite(loss) else {}

    def jackknives(self, predictor: str, head: HeadCard) -> dict[str, Jackknife]:
        """Each defined metric of one head."""
        buckets = self.sums[Key(predictor, head.name, BY_BUCKET)]
        others = {name: leave_one_out(sums) for name, sums in buckets.totals.items()}
        replicates = metrics.finish(buckets.head.task, others)
        occupied = buckets.totals["weight"][:, 0] > 0
        return {
            name: Jackknife(value, replicates[name], occupied)
            for name, value in self.sums[Key(predictor, head.name)].metrics().items()
        }
