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
import zlib
from collections.abc import Sequence
from urllib.parse import quote

import numpy as np
import tensorflow as tf
from etils import epath

from adanet_tfx import files
from adanet_tfx.data import inputs, source
from adanet_tfx.ensemble.base import Ensemble, WeightedSubnetwork
from adanet_tfx.errors import InputError
from adanet_tfx.model_card import HeadCard
from adanet_tfx.reports import MaterializedReport, SearchReport
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.state import FILE_NAME, SavedIteration, SearchState
from adanet_tfx.subnetwork import base
from adanet_tfx.subnetwork.base import FittedSubnetwork, Member, Subnetwork
from adanet_tfx.subnetwork.generator import BuildContext, Builder, SearchContext, blank_row

_ENCODER = "encoder.npz"
_MIXTURE = "mixture.npz"


class Store:
    """Opens the search in `folder`, which must have been started."""

    def __init__(self, folder: epath.Path, settings: Settings) -> None:
        self.folder, self._settings = folder, settings
        self.state = files.read_record(folder / FILE_NAME, SearchState)
        wanted, stored = (_shape(heads) for heads in (settings.head.cards(()), self.state.heads))
        if wanted != stored:
            raise InputError(f"{folder} holds a search for {stored}, but the head is {wanted}.")
        settings.encoder.restore(self.state.features, files.read_arrays(folder / _ENCODER))
        self.prepare = source.Preparer(settings.encoder, settings.head, settings.debug)
        self._members: dict[tuple[str, str], Member] = {}

    @classmethod
    def open(cls, folder: epath.Path, settings: Settings) -> "Store | None":
        return cls(folder, settings) if (folder / FILE_NAME).exists() else None

    @classmethod
    def start(cls, folder: epath.Path, settings: Settings, input_fn: inputs.InputFn) -> "Store":
        """Begins a search: fits the encoder on the training rows, or takes an earlier search's."""
        if settings.warm_start_from:
            earlier = cls.open(epath.Path(settings.warm_start_from), settings)
            if earlier is None or not earlier.state.history:
                raise InputError(f"{settings.warm_start_from} holds no search to start from.")
            earlier._bequeath(folder)
            return cls(folder, settings)

        head, encoder = settings.head, settings.encoder
        sample, labels = source.read(input_fn, limit=max(encoder.fit_rows, 1024))
        weights = {part.head.weight_column for part in head.parts}
        features = encoder.features or tuple(
            inputs.describe(name, values) for name, values in sample.items() if name not in weights
        )
        encoder.features = features
        prepare = source.Preparer(encoder, head)
        files.write_arrays(folder / _ENCODER, encoder.fit(features, prepare.raw(sample)))
        targets = prepare.targets(labels).astype(np.float64)
        center, spread = np.zeros(head.logits_dimension), np.ones(head.logits_dimension)
        for part in (part for part in head.parts if part.head.task == "regression"):
            center[part.logits] = targets[:, part.targets].mean(axis=0)
            spread[part.logits] = targets[:, part.targets].std(axis=0)
        spread = np.where(spread > 0, spread, 1)
        state = SearchState(
            features=features, heads=head.cards(()), center=tuple(center), spread=tuple(spread)
        )
        files.write_record(folder / FILE_NAME, state)
        return cls(folder, settings)

    @property
    def latest(self) -> SavedIteration | None:
        """The iteration whose winner is the model."""
        iterations = self.state.iterations
        return self.state.provisional or (iterations[-1] if iterations else None)

    def update(self, **changes: object) -> None:
        self.state = dataclasses.replace(self.state, **changes)  # type: ignore[arg-type]
        files.write_record(self.folder / FILE_NAME, self.state)

    def commit(
        self, saved: SavedIteration, winner: Ensemble, *, final: bool, seconds: float
    ) -> None:
        """Writes the winner's new members and its weights, and then the state that names them."""
        folder, number = self.folder / saved.folder, saved.report.number
        for member in winner.members:
            if member.report.iteration_number == number:
                member.subnetwork.save(str(folder / _safe(member.name)))
                if final:
                    self._members[saved.folder, member.name] = member
        weights = {f"w{j}": w.weight for j, w in enumerate(winner.weighted_subnetworks)}
        files.write_arrays(folder / _MIXTURE, {"bias": winner.bias, **weights})
        if final:
            iterations = (*self.state.iterations, saved)
            self.update(iterations=iterations, provisional=None, seconds=seconds)
        else:
            self.update(provisional=saved, seconds=seconds)

        members = [dataclasses.asdict(member) for member in winner.describe()]
        summary = {"iteration": number, "bias": winner.bias.tolist(), "members": members}
        files.write_bytes(self.folder / "architecture.json", json.dumps(summary, indent=1).encode())
        named = {iteration.folder for iteration in (*self.state.history, saved)}
        for entry in (self.folder / "iterations").iterdir():
            if f"iterations/{entry.name}" not in named:
                entry.rmtree()
        if final:
            (self.folder / "training").rmtree(missing_ok=True)
            kept = {member.name for member in base.with_dependencies(winner.members)}
            self._members = {key: m for key, m in self._members.items() if m.name in kept}

    @staticmethod
    def new_folder(number: int) -> str:
        return f"iterations/t{number}-{uuid.uuid4().hex[:8]}"

    def checkpoint_folder(self, number: int, builder_name: str) -> epath.Path:
        return self.folder / "training" / f"t{number}" / _safe(builder_name)

    def ensemble(self, saved: SavedIteration) -> Ensemble:
        bias, *weights = files.read_arrays(self.folder / saved.folder / _MIXTURE).values()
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

    def context(self, number: int, rows: int | None, seconds_left: float | None) -> SearchContext:
        """Returns what the generator is told at the start of iteration `number`."""
        before = [saved for saved in self.state.history if saved.report.number < number]
        own = number >= self.state.next_iteration - len(self.state.iterations)
        peers = self.state.iterations if own else self.state.inherited
        # A warm start leaves behind the ensembles that no inherited member was built beside.
        usable = before and before[-1].report.number == number - 1 and self._complete(before[-1])
        return SearchContext(
            iteration_number=number,
            previous_ensemble=self.ensemble(before[-1]) if usable else None,
            iterations=[saved.report for saved in peers if saved.report.number < number],
            head=self._settings.head,
            encoder=self._settings.encoder,
            rows=rows,
            seconds_left=seconds_left,
        )

    def build(self, builder: Builder, context: SearchContext) -> Subnetwork:
        """Returns a new subnetwork, with all its variables made."""
        encoder, number = self._settings.encoder, context.iteration_number
        raw = blank_row({
            f.name: tf.TensorSpec([None, *f.shape], f.raw_dtype)
            for f in self.state.features
        })  # fmt: skip
        features = encoder(raw)
        subnetwork = builder.build_subnetwork(
            BuildContext(
                iteration_number=number,
                previous_ensemble=context.previous_ensemble,
                head=context.head,
                encoder=encoder,
                features={
                    k: tf.TensorSpec([None, *v.shape[1:]], v.dtype) for k, v in features.items()
                },
                center=np.array(self.state.center, np.float32),
                spread=np.array(self.state.spread, np.float32),
                rng=np.random.default_rng(self.seed(number, builder.name)),
                folder=str(self.checkpoint_folder(number, builder.name) / "work"),
            )
        )
        if not isinstance(subnetwork, FittedSubnetwork):
            frozen = base.run_members(subnetwork.reads, features, raw)
            shape = subnetwork(
                base.Inputs(raw if subnetwork.reads_raw else features, frozen)
            ).logits.shape
            if shape != (1, context.head.logits_dimension):
                raise InputError(
                    f'Builder "{builder.name}" gives logits of shape {shape} for one row; '
                    f"the head needs (1, {context.head.logits_dimension})."
                )
        return subnetwork

    def seed(self, number: int, builder_name: str) -> int:
        return zlib.crc32(f"{self._settings.seed} {number} {builder_name}".encode()) >> 1

    def _member(self, saved: SavedIteration, report: MaterializedReport) -> Member:
        def load() -> Subnetwork:
            context = self.context(saved.report.number, saved.rows, saved.seconds_left)
            builder = self._settings.subnetwork_generator.restore_builder(report, context)
            subnetwork = self.build(builder, context)
            subnetwork.restore(str(self.folder / saved.folder / _safe(report.member_name)))
            return subnetwork

        return self._members.setdefault((saved.folder, report.member_name), Member(report, load))

    def _complete(self, saved: SavedIteration) -> bool:
        known = {r.member_name for i in self.state.history for r in i.report.subnetworks}
        return saved.report.best.weights.keys() <= known

    def _bequeath(self, heir: epath.Path) -> None:
        """Starts the search in `heir` with this one's ensemble, and no more history than it needs."""
        history = {saved.report.number: saved for saved in self.state.history}
        last = self.state.history[-1]
        base.with_dependencies(self.ensemble(last).members)
        loaded = [member for member in self._members.values() if member.loaded]
        numbers = {last.report.number} | {member.report.iteration_number for member in loaded}
        # Loading a member shows its builder the ensemble before it, by its members' reports.
        before = {number - 1 for number in numbers} & history.keys()
        numbers |= before | {
            member.report.iteration_number
            for number in before
            if self._complete(history[number])
            for member in self.ensemble(history[number]).members
        }
        inherited = tuple(history[number] for number in sorted(numbers))
        for saved in inherited:
            (heir / saved.folder).mkdir(parents=True, exist_ok=True)
            (self.folder / saved.folder / _MIXTURE).copy(heir / saved.folder / _MIXTURE, True)
        for member in loaded:
            place = f"{history[member.report.iteration_number].folder}/{_safe(member.name)}"
            files.copy_tree(self.folder / place, heir / place)
        (self.folder / _ENCODER).copy(heir / _ENCODER, overwrite=True)
        state = self.state
        files.write_record(
            heir / FILE_NAME,
            SearchState(
                features=state.features,
                heads=state.heads,
                center=state.center,
                spread=state.spread,
                inherited=inherited,
            ),
        )


def _safe(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")


def _shape(heads: Sequence[HeadCard]) -> list[tuple[object, ...]]:
    return [(head.task, head.logits_dimension, head.classes) for head in heads]
