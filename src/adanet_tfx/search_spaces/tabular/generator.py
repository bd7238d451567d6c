"""The default search space for tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adanet_tfx.data.table_encoder import TableEncoder
from adanet_tfx.ensemble import AllStrategy, ComplexityRegularizedEnsembler
from adanet_tfx.reports import MaterializedReport
from adanet_tfx.search_spaces.tabular.boosting import BoostedTrees
from adanet_tfx.search_spaces.tabular.network import BaggedNetwork, Recipe
from adanet_tfx.subnetwork import (
    BuildContext,
    Builder,
    Defaults,
    Generator,
    SearchContext,
    StopSearch,
    Subnetwork,
)


class TabularBuilder(Builder):
    def __init__(self, name: str, hparams: dict[str, Any]) -> None:
        self.name, self._hparams = name, hparams

    @property
    def hparams(self) -> dict[str, Any]:
        return self._hparams

    def build_subnetwork(self, context: BuildContext) -> Subnetwork:
        settings = dict(self._hparams)
        if settings.pop("family") == "network":
            return BaggedNetwork(context, Recipe(**settings))
        return BoostedTrees(context, **settings)


@dataclass(frozen=True, kw_only=True)
class Tabular(Generator):
    seed: int = 0
    trees: bool = True
    networks: bool = True

    cross_validated = True

    def defaults(self) -> Defaults:
        ensembler = ComplexityRegularizedEnsembler(
            adanet_lambda=1e-3, relative=True, nonnegative=True, use_bias=True, max_members=12
        )
        return Defaults(
            encoder=TableEncoder(), ensemblers=[ensembler], ensemble_strategies=[AllStrategy()]
        )

    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]:
        if len(context.iterations) == 3:
            raise StopSearch
        shared = {"folds": 5, "seconds": context.seconds_left}
        trees = {"family": "boosted_trees", "learning_rate": 0.1, "max_depth": 6}
        network = {"family": "network", "steps": 200, "batch_size": 64, "width": 64}
        return [TabularBuilder("boosted_trees", trees | shared)] * self.trees + [
            TabularBuilder("network", network | shared)
        ] * self.networks

    def restore_builder(self, report: MaterializedReport, context: SearchContext) -> Builder:
        return TabularBuilder(report.name, report.hparams)
