"""The families of candidates: what each tries next, given how its earlier ones did."""

import abc
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from adanet_tfx.data.table_encoder import TableEncoder
from adanet_tfx.reports import MaterializedReport
from adanet_tfx.search_spaces.tabular import embedding
from adanet_tfx.search_spaces.tabular.boosting import BoostedTrees
from adanet_tfx.search_spaces.tabular.extra_trees import ExtraTrees
from adanet_tfx.search_spaces.tabular.network import BaggedNetwork, Recipe
from adanet_tfx.subnetwork import BuildContext, Subnetwork

Settings = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """A candidate's settings, and the seconds that it is expected to take on one core."""

    settings: Settings
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Family(abc.ABC):
    """One kind of model on one table.

    Attributes:
        tried: Its candidates in earlier iterations that did not diverge.
    """

    name: ClassVar[str]

    rows: int
    logits: int
    encoder: TableEncoder
    tried: Sequence[MaterializedReport]
    rng: np.random.Generator

    @property
    def folds(self) -> int:
        """Small tables cannot spare a fifth of their rows; large ones cannot afford five models."""
        folds = 8 if self.rows < 3000 else 5 if self.rows < 200_000 else 2
        return min(folds, self.rows)

    @property
    def ranked(self) -> list[MaterializedReport]:
        return sorted(self.tried, key=lambda report: report.metrics["loss"])

    @property
    def promise(self) -> float:
        """The weight in the ensemble that it is credited with, beyond what it has earned."""
        return 0.0

    @abc.abstractmethod
    def plan(self, number: int, seconds: float) -> Plan | None:
        """Returns its candidate `number`, from 0, cut down to `seconds`; None if it has no more."""

    @staticmethod
    @abc.abstractmethod
    def build(context: BuildContext, settings: Settings) -> Subnetwork: ...


_SHARED = {
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "lambda_l2": 1.0,
    "max_cat_to_onehot": 8,
    "min_data_per_group": 20,
    "cat_smooth": 20,
}
# Each turn's shape, or the rank of an earlier shape to repeat at a slow rate.
_TREE_TURNS: tuple[Settings | int, ...] = (
    {"num_leaves": 31, "max_depth": 8, "min_data_in_leaf": 10, "feature_fraction": 0.6},
    {"num_leaves": 8, "max_depth": 4, "min_data_in_leaf": 5, "feature_fraction": 0.4},
    {"num_leaves": 64, "max_depth": 10, "min_data_in_leaf": 2, "feature_fraction": 0.8}
    | {"extra_trees": True},
    {"num_leaves": 64, "max_depth": 8, "min_data_in_leaf": 3, "feature_fraction_bynode": 0.4},
    0,
    1,
)


class _Trees(Family):
    @property
    def folds(self) -> int:
        """Trees gain more than networks from the rows that more folds give each model."""
        return min(10, self.rows) if self.rows * self.logits < 20_000 else super().folds


class Boosting(_Trees):
    """Tries each shape of tree at a quick rate, and the best shapes again at a slow one."""

    name = "boosted_trees"
    promise = 0.08

    def plan(self, number: int, seconds: float) -> Plan | None:
        turn = _TREE_TURNS[number] if number < len(_TREE_TURNS) else None
        shapes = self._best_of_each_shape
        if isinstance(turn, dict):
            shape, rank, slowest = _SHARED | turn, 0, 0.08
        elif turn is not None and turn < len(shapes):
            shape, rank, slowest = shapes[turn].hparams, turn, 0.025
        else:
            return None
        # Rounds times rate stays about the same as the rate changes.
        reach, a_round = 20.0, 2e-8 * self.rows * self.folds * self.logits * self._columns**0.7
        if shapes:
            best = shapes[rank]
            grown = best.attributes["rounds_grown"]
            reach, a_round = grown * best.hparams["learning_rate"], best.seconds / grown
        # A slow rate is worth neither the time it would take, nor the serving of all its trees.
        rounds = min(seconds / a_round, 1000 / math.sqrt(self.logits))
        rate = float(np.clip(reach / max(rounds, 1), slowest, 0.25))
        settings = shape | {"folds": self.folds, "learning_rate": round(rate, 3)}
        return Plan(settings, min(seconds, 0.2 + reach / rate * a_round))

    @property
    def _best_of_each_shape(self) -> list[MaterializedReport]:
        best: dict[Any, MaterializedReport] = {}
        for report in self.ranked:
            best.setdefault((report.hparams["num_leaves"], report.hparams["max_depth"]), report)
        return list(best.values())

    @property
    def _columns(self) -> int:
        return len(self.encoder.quantiles) + len(self.encoder.cardinalities) + 10

    @staticmethod
    def build(context: BuildContext, settings: Settings) -> Subnetwork:
        return BoostedTrees(context, **settings)


class Averaging(_Trees):
    """Tries extremely randomised trees, and then more of them with more inputs to a split."""

    name = "extra_trees"

    def plan(self, number: int, seconds: float) -> Plan | None:
        if number > 1:
            return None
        trees, features = ((40, 0.6), (80, 0.9))[number]
        a_tree = 8e-7 * self.rows * self.folds * math.sqrt(self.encoder.width * self.logits) / 3
        if self.tried:
            a_tree = self.tried[0].seconds / self.tried[0].steps
        settings = {"folds": self.folds, "trees": trees, "features": features}
        return Plan(settings, min(seconds, 0.5 + trees * a_tree))

    @staticmethod
    def build(context: BuildContext, settings: Settings) -> Subnetwork:
        return ExtraTrees(context, **settings)


_NETWORK_SHAPES: tuple[Settings, ...] = (
    {"bins": 16, "activation": "silu", "learning_rate": 1e-2},
    {"bins": 0, "activation": "relu", "learning_rate": 4e-3},
    {"bins": 12, "activation": "silu", "heads": 4, "width": 64, "learning_rate": 1e-2}
    | {"dropout": 0.05, "weight_decay": 0.3},
    {"bins": 0, "activation": "selu", "learning_rate": 4e-3, "weight_decay": 0.2},
    {"bins": 4, "activation": "silu", "depth": 2, "dropout": 0.25, "weight_decay": 0.5},
)
_FEWEST_STEPS = 200
_EPOCHS = 40
# A guess at one core's speed, until the first network has measured it.
_SECONDS_A_MULTIPLY = 1.3e-10


class Networks(Family):
    """Tries a few shapes, and develops the best according to when it began to overfit.

    One that was still improving at its last step gets more steps and more width. One that peaked
    early gets a shorter schedule, so that its rate has decayed by then, and more regularisation.
    """

    name = "network"

    @property
    def promise(self) -> float:
        # Networks gain far more from time than trees do, so a first short trial says little.
        return 1.0 if self._hungry and len(self.tried) <= 2 else 0.15

    @property
    def _hungry(self) -> bool:
        """Whether the best one was cut short by time while it was still improving."""
        if not self.tried:
            return False
        best = self.ranked[0]
        passes = best.steps * best.hparams["batch_size"] / self.rows
        return bool(_peak(best) > 0.85 and passes < 0.7 * _EPOCHS)

    def plan(self, number: int, seconds: float) -> Plan | None:
        shapes = {_shape(report.hparams) for report in self.tried}
        waiting = number - len(self.tried)  # proposed for this same iteration
        untried = [s for s in map(self._first, _NETWORK_SHAPES) if _shape(vars(s)) not in shapes]
        if self._hungry and waiting < 2:
            # On a table this large, time is better spent on a good shape than on finding the best.
            recipe = self._develop(self.ranked[min(waiting, len(self.tried) - 1)], seconds)
        elif waiting < len(untried):
            recipe = untried[waiting]
        else:
            rank = min((number - len(_NETWORK_SHAPES)) % 3, len(self.tried) - 1)
            if rank < 0:
                return None
            recipe = self._develop(self.ranked[rank], seconds)
        fitted = self._within(recipe, seconds)
        cost = self._seconds(fitted)
        if self.tried and cost < 0.6 * min(self._seconds(recipe), self.ranked[0].seconds):
            return None  # cut down that far, it would be worse than what there is
        return Plan(dataclasses.asdict(fitted), min(seconds, 0.5 + cost))

    def _first(self, shape: Settings) -> Recipe:
        batch_size = 64 if self.rows < 1500 else 128 if self.rows < 12_000 else 256
        steps = max(_FEWEST_STEPS, _EPOCHS * self.rows // batch_size)
        return Recipe(folds=self.folds, batch_size=batch_size, steps=steps, **shape)

    def _develop(self, report: MaterializedReport, seconds: float) -> Recipe:
        recipe, peak = _recipe(report), _peak(report)
        stretch = float(self.rng.uniform(0.8, 1.25))
        if peak <= 0.85:
            return dataclasses.replace(
                recipe,
                steps=max(_FEWEST_STEPS // 2, int(1.5 * stretch * peak * recipe.steps)),
                heads=max(recipe.heads, 4),
                width=min(recipe.width, 96),
                weight_decay=min(2 * recipe.weight_decay, 1.0),
            )
        steps = int(stretch * max(2.5 * report.steps, self._first({}).steps))
        longer = dataclasses.replace(recipe, steps=steps)
        wider = dataclasses.replace(
            longer,
            width=min(recipe.width * 3 // 2, 384),
            dropout=min(recipe.dropout + 0.05, 0.25),
            learning_rate=min(recipe.learning_rate, 8e-3),
            weight_decay=max(recipe.weight_decay, 0.15),
        )
        # Width pays only once there is time for enough passes over the rows.
        enough = dataclasses.replace(wider, steps=self._first({}).steps)
        return wider if self._seconds(enough) < 1.2 * seconds else longer

    def _within(self, recipe: Recipe, seconds: float) -> Recipe:
        """Shortens the schedule to fit and, if that leaves too few steps, shrinks the steps."""
        while True:
            steps = int(recipe.steps * min(1.0, seconds / self._seconds(recipe)))
            if steps >= min(recipe.steps, 3 * _FEWEST_STEPS) or recipe.width <= 48:
                return dataclasses.replace(recipe, steps=max(steps, 20))
            if recipe.batch_size > 128:
                recipe = dataclasses.replace(recipe, batch_size=128, steps=2 * recipe.steps)
            else:
                recipe = dataclasses.replace(recipe, width=recipe.width * 3 // 4)

    def _seconds(self, recipe: Recipe) -> float:
        speed = _SECONDS_A_MULTIPLY
        if self.tried:
            work = sum(report.steps * self._work(_recipe(report)) for report in self.tried)
            speed = sum(report.seconds for report in self.tried) / work
        return recipe.steps * self._work(recipe) * speed

    def _work(self, recipe: Recipe) -> float:
        return recipe.work(embedding.width(self.encoder, recipe.bins) + self.logits)

    @staticmethod
    def build(context: BuildContext, settings: Settings) -> Subnetwork:
        return BaggedNetwork(context, Recipe(**settings))


def _recipe(report: MaterializedReport) -> Recipe:
    return Recipe(**{name: value for name, value in report.hparams.items() if name != "family"})


def _shape(settings: Settings) -> tuple[Any, ...]:
    return settings["bins"], settings["activation"]


def _peak(report: MaterializedReport) -> float:
    """Returns how far through its schedule a network was at its best."""
    stopped_early = report.ended.startswith("early stopping")
    length = report.hparams["steps"] if stopped_early else report.steps
    return float(report.attributes.get("best_step", length) / length)


FAMILIES: dict[str, type[Family]] = {f.name: f for f in (Boosting, Networks, Averaging)}
