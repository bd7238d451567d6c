"""From trained candidates to a winner, with a report on each."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from adanet_tfx.ensemble import Ensemble, Mixture
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.reports import PREVIOUS_ENSEMBLE, EnsembleReport, MaterializedReport
from adanet_tfx.search.proposal import Entry, Proposal
from adanet_tfx.search.scorer import Scorer
from adanet_tfx.search.selection import select
from adanet_tfx.search.settings import Settings
from adanet_tfx.subnetwork import Builder, Member, Outputs
from adanet_tfx.training.trainee import Trainee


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


@dataclass(frozen=True, kw_only=True)
class Judge:
    """Mixes and scores every candidate ensemble on cached logits, and selects one.

    Attributes:
        scorer: On the selection rows.
        reporter: On the rows that subnetworks' own metrics are reported for.
    """

    settings: Settings
    scorer: Scorer
    reporter: Scorer

    @property
    def metric(self) -> str:
        return self.settings.evaluator.metric_name if self.settings.evaluator else "adanet_loss"

    def __call__(self, proposal: Proposal, trainees: Sequence[Trainee]) -> Verdict:
        number, previous = proposal.context.iteration_number, proposal.context.previous_ensemble
        frozen = [
            self._freeze(number, b, t) for b, t in zip(proposal.builders, trainees, strict=True)
        ]
        sound = {member.report.name: member for member in frozen if member.report.metrics}

        candidates = [self._score(PREVIOUS_ENSEMBLE, previous)] if previous else []
        candidates += [self._mix(entry, sound, previous) for entry in proposal.entries]
        index = self._select(candidates, proposal, frozen)
        best = candidates[index]
        assert best.ensemble is not None

        for member in frozen:
            member.report = self._explain(member, candidates, best)
        reports = [member.report for member in frozen]
        if previous:
            incumbent = MaterializedReport(
                iteration_number=number,
                name=PREVIOUS_ENSEMBLE,
                metrics=candidates[0].report.metrics,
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
            hparams=builder.hparams,
            attributes=subnetwork.describe(),
            complexity=float(subnetwork.complexity),
            parameters=subnetwork.parameters,
            steps=standing.steps,
            seconds=standing.seconds,
            ended=standing.ended or "",
        )
        member = Member(report, lambda: subnetwork)
        if trainee.held_out_logits is not None and self.scorer.outputs.rows.ranks is not None:
            self.scorer.outputs.store(member.name, Outputs(trainee.held_out_logits))
        if not standing.diverged and np.isfinite(self.scorer.outputs(member).logits).all():
            metrics = self.reporter.metrics(self.reporter.outputs(member).logits)
            member.report = dataclasses.replace(report, metrics=metrics)
        return member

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
        self, member: Member, candidates: Sequence[_Scored], best: _Scored
    ) -> MaterializedReport:
        report = member.report
        joined = [c.report for c in candidates if report.name in c.new and c.report.metrics]
        if not report.metrics:
            reason = f"Diverged: its logits are not finite, or {report.ended}."
            return dataclasses.replace(report, reason=reason)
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
