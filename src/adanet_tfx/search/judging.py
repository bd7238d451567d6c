"""From trained candidates to a winner, with a report on each."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adanet_tfx.distributed.workers import Workers
from adanet_tfx.ensemble import Ensemble, Mixture
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.reports import PREVIOUS_ENSEMBLE, EnsembleReport, MaterializedReport
from adanet_tfx.search.proposal import Entry, Proposal
from adanet_tfx.search.scorer import Scorer
from adanet_tfx.search.selection import select
from adanet_tfx.search.settings import Settings
from adanet_tfx.subnetwork import Builder, Member, Outputs
from adanet_tfx.training.trainee import Trainee, plain


class NoCandidateError(RuntimeError):
    """The first iteration left nothing to select."""


@dataclass(frozen=True)
class Verdict:
    winner: Ensemble
    index: int
    ensembles: tuple[EnsembleReport, ...]
    subnetworks: tuple[MaterializedReport, ...]


@dataclass(frozen=True)
class _Scored:
    """A candidate ensemble; None if a member diverged or, in a replay, was not trained."""

    ensemble: Ensemble | None
    report: EnsembleReport
    new: Sequence[str] = ()

    def with_members(self, change: Callable[[Any], Any]) -> "_Scored":
        if self.ensemble is None:
            return self
        weighted = [
            dataclasses.replace(w, member=change(w.member))
            for w in self.ensemble.weighted_subnetworks
        ]
        ensemble = dataclasses.replace(self.ensemble, weighted_subnetworks=weighted)
        return dataclasses.replace(self, ensemble=ensemble)


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Mixes and scores every candidate ensemble on cached logits, and selects one.

    Workers split the rows to compute logits, and then the candidates to mix and measure them.

    Attributes:
        scorer: On the selection rows.
        reporter: On the rows that subnetworks' own metrics are reported for.
    """

    settings: Settings
    scorer: Scorer
    reporter: Scorer
    workers: Workers

    @property
    def metric(self) -> str:
        return self.settings.evaluator.metric_name if self.settings.evaluator else "adanet_loss"

    def __call__(self, proposal: Proposal, trainees: Sequence[Trainee]) -> Verdict:
        number, previous = proposal.context.iteration_number, proposal.context.previous_ensemble
        frozen = [
            self._freeze(number, b, t) for b, t in zip(proposal.builders, trainees, strict=True)
        ]
        old = previous.members if previous else []
        diverged = {trainee.name for trainee in trainees if trainee.standing.diverged}
        self._measure(old, [member for member in frozen if member.name not in diverged])
        sound = {member.report.name: member for member in frozen if member.report.metrics}

        # Between workers, an ensemble names its members.
        members = {member.name: member for member in old + frozen}
        jobs = [functools.partial(self._score, PREVIOUS_ENSEMBLE, previous)] if previous else []
        jobs += [functools.partial(self._mix, entry, sound, previous) for entry in proposal.entries]
        named = self.workers.deal(lambda job: job().with_members(lambda m: m.name), jobs)
        candidates = [candidate.with_members(members.get) for candidate in named]
        index = self._select(candidates, proposal, frozen)
        best = candidates[index]
        assert best.ensemble is not None

        for member in frozen:
            member.report = self._explain(member, candidates, best, member.name in diverged)
        reports = [member.report for member in frozen]
        if previous:
            metrics = candidates[0].report.metrics
            if self.reporter is not self.scorer:
                objective = {name: metrics[name] for name in metrics.keys() & {"adanet_loss"}}
                metrics = self.reporter.metrics(self.reporter.logits(previous)) | objective
            incumbent = MaterializedReport(
                iteration_number=number,
                name=PREVIOUS_ENSEMBLE,
                metrics=metrics,
                parameters=sum(member.report.parameters for member in previous.members),
                included_in_final_ensemble=index == 0,
                reason="Nothing beat it." if index == 0 else f"Replaced by {best.report.name}.",
            )
            reports.insert(0, incumbent)
        return Verdict(best.ensemble, index, tuple(c.report for c in candidates), tuple(reports))

    def _freeze(self, number: int, builder: Builder, trainee: Trainee) -> Member:
        subnetwork, standing = trainee.subnetwork, trainee.standing
        report = MaterializedReport(
            iteration_number=number,
            name=builder.name,
            hparams=plain(builder.hparams),
            attributes=trainee.describe(),
            complexity=float(subnetwork.complexity),
            parameters=subnetwork.parameters,
            steps=standing.steps,
            seconds=standing.seconds,
            ended=standing.ended or "",
        )
        member = Member(report, lambda: subnetwork)
        if trainee.held_out_logits is not None and self.scorer.outputs.rows.ranks is not None:
            self.scorer.outputs.store(member.name, Outputs(trainee.held_out_logits))
        return member

    def _measure(self, old: Sequence[Member], new: Sequence[Member]) -> None:
        """Caches all members' logits, and puts metrics in the reports of sound new ones."""

        def metrics(member: Member) -> dict[str, float]:
            if not np.isfinite(self.scorer.outputs(member).logits).all():
                return {}
            return self.reporter.metrics(self.reporter.outputs(member).logits)

        for scorer in (self.scorer, self.reporter):
            scorer.outputs.fill([*old, *new], self.workers)
        for member, found in zip(new, self.workers.deal(metrics, new), strict=True):
            member.report = dataclasses.replace(member.report, metrics=found)

    def _mix(self, entry: Entry, sound: Mapping[str, Member], previous: Ensemble | None) -> _Scored:
        new = [sound[name] for name in entry.group.new if name in sound]
        if entry.group.new and not new:
            return _Scored(None, EnsembleReport(name=entry.name, weights={}, metrics={}))
        kept = [m for m in previous.members if m.name in entry.group.kept] if previous else []
        mixture = Mixture(
            name=entry.name,
            members=kept + new,
            outputs=self.scorer.outputs,
            head=self.settings.head,
            targets=self.scorer.targets,
            weights=self.scorer.weights,
            previous_ensemble=previous,
            protected=frozenset(member.name for member in new if self.settings.force_grow),
        )
        return self._score(entry.name, entry.ensembler.build_ensemble(mixture), entry.group.new)

    def _score(self, name: str, ensemble: Ensemble, new: Sequence[str] = ()) -> _Scored:
        metrics = self.scorer.metrics(self.scorer.logits(ensemble))
        if "loss" in metrics:
            metrics["adanet_loss"] = metrics["loss"] + ensemble.complexity_regularization
        weights = {member.name: member.weight for member in ensemble.describe()}
        return _Scored(ensemble, EnsembleReport(name=name, weights=weights, metrics=metrics), new)

    def _select(
        self, candidates: Sequence[_Scored], proposal: Proposal, frozen: Sequence[Member]
    ) -> int:
        if proposal.forced is not None and candidates[proposal.forced].ensemble is not None:
            return proposal.forced
        evaluator, previous = self.settings.evaluator, proposal.context.previous_ensemble
        index = select(
            [candidate.report.metrics.get(self.metric, math.nan) for candidate in candidates],
            objective=evaluator.objective if evaluator else "minimize",
            exclude_first=self.settings.force_grow and previous is not None,
        )
        if index is not None:
            return index
        if known := {name for candidate in candidates for name in candidate.report.metrics}:
            raise InputError(
                f'No candidate has a value for the Evaluator\'s metric "{self.metric}"; they have '
                f"{sorted(known)}.{did_you_mean(self.metric, known)}"
            )
        fates = "; ".join(f"{member.name}: {member.report.ended}" for member in frozen)
        raise NoCandidateError(
            f"Every candidate diverged ({fates}). Lower the learning rate, or pass debug=True to "
            "find NaN or Inf in the features."
        )

    def _explain(
        self, member: Member, candidates: Sequence[_Scored], best: _Scored, diverged: bool
    ) -> MaterializedReport:
        report = member.report
        joined = [c.report for c in candidates if report.name in c.new and c.report.metrics]
        if not report.metrics:
            why = report.ended if diverged else "its logits on the selection rows are not finite"
            return dataclasses.replace(report, reason=f"Diverged: {why}.")
        if not joined:
            return dataclasses.replace(report, reason="Left out: no ensemble was made with it.")

        def score(ensemble: EnsembleReport) -> str:
            return f"{ensemble.metrics.get(self.metric, math.nan):.5g}"

        own = min(joined, key=lambda ensemble: ensemble.metrics["adanet_loss"])
        included = member.name in best.report.weights
        if included:
            reason = f"Kept: its ensemble won, with {self.metric} {score(best.report)}."
        elif all(member.name not in ensemble.weights for ensemble in joined):
            reason = "Left out: it did not pay for its complexity, so its weight came out as zero."
        else:
            reason = (
                f"Left out: its ensemble had {self.metric} {score(own)}, against "
                f"{score(best.report)} for {best.report.name}."
            )
        metrics = report.metrics | {"adanet_loss": own.metrics["adanet_loss"]}
        return dataclasses.replace(
            report, metrics=metrics, included_in_final_ensemble=included, reason=reason
        )
