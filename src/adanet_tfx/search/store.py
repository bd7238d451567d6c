"""A search's folder: commits iterations to it, and brings their members back.

search.json          the state; see `state.py`
architecture.json    the current ensemble, for people and other programs
encoder.npz          what the encoder learned
iterations/t3-*/     iteration 3's mixture weights, and a folder for each member that it added
training/t4/         checkpoints of the candidates now in training
"""

import dataclasses
import json
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from etils import epath

from adanet_tfx import files
from adanet_tfx.data import source
from adanet_tfx.distributed.workers import ALONE, Workers
from adanet_tfx.ensemble.base import Ensemble, WeightedSubnetwork
from adanet_tfx.errors import InputError
from adanet_tfx.model_card import HeadCard
from adanet_tfx.reports import MaterializedReport, SearchReport, member_name
from adanet_tfx.search import building
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.state import FILE_NAME, Resources, SavedIteration, SearchState
from adanet_tfx.subnetwork.base import Subnetwork
from adanet_tfx.subnetwork.generator import Builder, SearchContext
from adanet_tfx.subnetwork.member import Member, with_dependencies

ENCODER = "encoder.npz"
MIXTURE = "mixture.npz"


class Store:
    """Opens the search in `folder`, which must have been started. Only the chief writes to it."""

    def __init__(self, folder: epath.Path, settings: Settings, workers: Workers = ALONE) -> None:
        self.folder, self._settings, self._workers = folder, settings, workers
        self.state = files.read_record(folder / FILE_NAME, SearchState)
        wanted, stored = (_shape(heads) for heads in (settings.head.cards(()), self.state.heads))
        if wanted != stored:
            raise InputError(f"{folder} holds a search for {stored}, but the head is {wanted}.")
        settings.encoder.restore(self.state.features, files.read_arrays(folder / ENCODER))
        self.prepare = source.Preparer(settings.encoder, settings.head, settings.debug)
        self._members: dict[tuple[str, str], Member] = {}

    @classmethod
    def open(
        cls, folder: epath.Path, settings: Settings, workers: Workers = ALONE
    ) -> "Store | None":
        return cls(folder, settings, workers) if (folder / FILE_NAME).exists() else None

    @property
    def latest(self) -> SavedIteration | None:
        """The iteration whose winner is the model."""
        iterations = self.state.iterations
        return self.state.provisional or (iterations[-1] if iterations else None)

    def update(self, **changes: Any) -> None:
        def write() -> SearchState:
            return self._write(dataclasses.replace(self.state, **changes))

        self.state = self._workers.once(write)

    def commit(
        self, saved: SavedIteration, winner: Ensemble, *, final: bool, seconds: float
    ) -> SavedIteration:
        """Has the chief store an iteration, and returns its record of it."""
        self.state = self._workers.once(lambda: self._commit(saved, winner, final, seconds))
        assert self.latest is not None
        if final:
            new = [m for m in winner.members if m.report.iteration_number == saved.report.number]
            self._members |= {(self.latest.folder, member.name): member for member in new}
            kept = {member.name for member in with_dependencies(winner.members)}
            self._members = {key: m for key, m in self._members.items() if m.name in kept}
        return self.latest

    @staticmethod
    def new_folder(number: int) -> str:
        return f"iterations/t{number}-{uuid.uuid4().hex[:8]}"

    def checkpoint_folder(self, number: int, builder_name: str) -> epath.Path:
        return self.folder / "training" / f"t{number}" / _safe(builder_name)

    def ensemble(self, saved: SavedIteration) -> Ensemble:
        bias, *weights = files.read_arrays(self.folder / saved.folder / MIXTURE).values()
        homes = {
            report.member_name: (iteration, report)
            for iteration in (*self.state.history, saved)
            for report in iteration.report.subnetworks
        }
        members = [self._member(*homes[name]) for name in saved.report.best.weights]
        weighted = list(map(WeightedSubnetwork, members, weights))
        return Ensemble(saved.report.best.name, weighted, bias, saved.penalty)

    def report(self) -> SearchReport:
        saved, state = self.latest, self.state
        assert saved is not None
        ensemble = self.ensemble(saved)
        iterations = state.iterations + ((saved,) if saved is state.provisional else ())
        first = iterations[0].report.number
        return SearchReport(
            model_id=saved.model_id,
            iterations=tuple(iteration.report for iteration in iterations),
            members=ensemble.describe(),
            skill=saved.skill,
            inherited=tuple(
                m.report for m in ensemble.members if m.report.iteration_number < first
            ),
        )

    def context(self, number: int, resources: Resources) -> SearchContext:
        """Returns what the generator is told at the start of iteration `number`."""
        before = [saved for saved in self.state.history if saved.report.number < number]
        own = number >= self.state.next_iteration - len(self.state.iterations)
        peers = self.state.iterations if own else self.state.inherited
        usable = before and before[-1].report.number == number - 1 and self.is_complete(before[-1])
        return SearchContext(
            iteration_number=number,
            previous_ensemble=self.ensemble(before[-1]) if usable else None,
            iterations=[saved.report for saved in peers if saved.report.number < number],
            head=self._settings.head,
            encoder=self._settings.encoder,
            **dataclasses.asdict(resources),
        )

    def build(self, builder: Builder, context: SearchContext) -> Subnetwork:
        number = context.iteration_number
        run = quote(member_name(number, builder.name), safe="")
        return building.build(
            builder,
            context,
            self.state,
            seed=building.seed(self._settings.seed, number, builder.name),
            folder=str(self.checkpoint_folder(number, builder.name) / "work"),
            summary_folder=str(self.folder / "subnetwork" / run),
        )

    def loaded_members(self) -> list[Member]:
        return [member for member in self._members.values() if member.loaded]

    def is_complete(self, saved: SavedIteration) -> bool:
        """Whether all of its winner's members are here, which a warm start does not ensure."""
        known = {r.member_name for i in self.state.history for r in i.report.subnetworks}
        return saved.report.best.weights.keys() <= known

    def _commit(
        self, saved: SavedIteration, winner: Ensemble, final: bool, seconds: float
    ) -> SearchState:
        """Writes the winner's new members and its weights, and then the state that names them."""
        number = saved.report.number
        for member in winner.members:
            if member.report.iteration_number == number:
                member.subnetwork.save(str(self.folder / member_path(saved, member.name)))
        weights = {f"w{j}": w.weight for j, w in enumerate(winner.weighted_subnetworks)}
        files.write_arrays(self.folder / saved.folder / MIXTURE, {"bias": winner.bias, **weights})
        state = dataclasses.replace(self.state, provisional=saved, seconds=seconds)
        if final:
            iterations = (*state.iterations, saved)
            state = dataclasses.replace(
                state, iterations=iterations, provisional=None, pending=None
            )
        summary = json.dumps({"iteration": number, **winner.architecture()}, indent=1)
        files.write_bytes(self.folder / "architecture.json", summary.encode())
        self._write(state)

        named = {iteration.folder for iteration in (*state.history, saved)}
        for entry in (self.folder / "iterations").iterdir():
            if f"iterations/{entry.name}" not in named:
                entry.rmtree()
        if final:
            (self.folder / "training").rmtree(missing_ok=True)
        return state

    def _write(self, state: SearchState) -> SearchState:
        files.write_record(self.folder / FILE_NAME, state)
        return state

    def _member(self, saved: SavedIteration, report: MaterializedReport) -> Member:
        def load() -> Subnetwork:
            context = self.context(saved.report.number, saved.resources)
            builder = self._settings.subnetwork_generator.restore_builder(report, context)
            subnetwork = self.build(builder, context)
            subnetwork.restore(str(self.folder / member_path(saved, report.member_name)))
            return subnetwork

        return self._members.setdefault((saved.folder, report.member_name), Member(report, load))


def member_path(saved: SavedIteration, name: str) -> str:
    return f"{saved.folder}/{_safe(name)}"


def _safe(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _shape(heads: Sequence[HeadCard]) -> list[tuple[object, ...]]:
    return [(head.task, head.logits_dimension, head.classes) for head in heads]
