"""An evaluation from start to end: sample, probe, measure, decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import apache_beam as beam

from adanet_tfx import saved_model
from adanet_tfx.components import examples
from adanet_tfx.components.evaluator import baseline, decision, findings, sample, thresholds
from adanet_tfx.components.evaluator.baseline import Rival
from adanet_tfx.components.evaluator.evaluation import Check, Evaluation, HeadEvaluation
from adanet_tfx.components.evaluator.measurement import ModelSource, Plan, measure
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from adanet_tfx.components.evaluator.probes import Probes, probe
from adanet_tfx.components.evaluator.skill import check_skill
from adanet_tfx.components.evaluator.slicing import Slicer, default_slicers
from adanet_tfx.components.evaluator.tally import ANCHOR, BASELINE, MODEL, Tally
from adanet_tfx.errors import InputError
from adanet_tfx.features import Feature, dense_arrays
from adanet_tfx.model_card import ModelCard
from adanet_tfx.reports import SearchReport


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to evaluate. Models are SavedModel folders; files hold gzipped `tf.Example`s."""

    model: str
    recent_files: Sequence[str]
    older_files: Sequence[str] = ()
    baseline: str | None = None
    anchor: str | None = None
    search: SearchReport | None = None
    options: EvaluatorOptions = field(default_factory=EvaluatorOptions)


@dataclass(frozen=True, kw_only=True)
class _Measured:
    tally: Tally = field(default_factory=Tally)
    probes: Probes = field(default_factory=Probes)
    slicers: tuple[Slicer, ...] = ()


def evaluate(job: Job, pipeline: beam.Pipeline, *, scratch: str) -> Evaluation:
    """Runs `job` on an empty `pipeline`, whose workers must be able to write the file `scratch`."""
    card = saved_model.read_card(job.model)
    _require_consistent(job, card)
    records = sample.draw(job.recent_files)
    columns = sample.columns_of(records, card)
    rivals, notes = _rivals(job, card, columns)
    measured = _Measured()
    if records:
        fitting = {role: rival for role, rival in rivals.items() if not rival.misfit}
        plan, probes = _plan(job, card, fitting, columns, records)
        tally = measure(plan, pipeline, scratch=scratch)
        measured = _Measured(tally=tally, probes=probes, slicers=plan.slicers)
    evaluation = _conclude(job, card, rivals, measured)
    return replace(evaluation, warnings=(*notes, *evaluation.warnings))


def _require_consistent(job: Job, card: ModelCard) -> None:
    if job.search is not None and job.search.model_id != card.model_id:
        raise InputError(
            f"The reports describe model {job.search.model_id}, but {job.model} is model "
            f"{card.model_id}. Give the Evaluator the model and the reports of one Trainer."
        )
    for threshold in job.options.thresholds:
        threshold.require_head({head.name: head.task for head in card.heads})


def _rivals(
    job: Job, card: ModelCard, columns: dict[str, Feature]
) -> tuple[dict[str, Rival], list[str]]:
    """The earlier models to compare with, by role, and a note on each that was set aside."""
    if job.baseline is None:
        return {}, []
    served = baseline.examine(job.baseline, card, columns)
    if job.options.replace_baseline == served.model_id:
        return {}, [f"It was not compared with {served.model_id}, as replace_baseline asks."]
    anchor = served if job.anchor is None else baseline.examine(job.anchor, card, columns)
    if served.misfit or anchor.model_id == served.model_id:
        return {BASELINE: served}, []
    if anchor.misfit:
        note = f"It was not compared with the earlier model {anchor.model_id}: {anchor.misfit}."
        return {BASELINE: served}, [note]
    return {BASELINE: served, ANCHOR: anchor}, []


def _plan(
    job: Job,
    card: ModelCard,
    rivals: dict[str, Rival],
    known: dict[str, Feature],
    records: list[bytes],
) -> tuple[Plan, Probes]:
    cards = [card, *(rival.card for rival in rivals.values() if rival.card)]
    columns = sample.needed_columns(known, cards, job.options)
    rows = dense_arrays(examples.decode(records, columns), columns)
    models = ModelSource(paths={MODEL: job.model} | {role: r.path for role, r in rivals.items()})
    probes = probe(models.load()[MODEL], records, rows)
    slicers = tuple(Slicer(column=one.column, edges=one.edges) for one in job.options.all_slices)
    plan = Plan(
        models=models,
        columns=columns,
        slicers=slicers or default_slicers((known[name] for name in probes.importance), rows),
        recent_files=tuple(job.recent_files),
        older_files=tuple(job.older_files),
    )
    return plan, probes


def _conclude(
    job: Job, card: ModelCard, rivals: dict[str, Rival], measured: _Measured
) -> Evaluation:
    tally, probes = measured.tally, measured.probes
    checks = [decision.check_measurement(card, tally, probes)]
    heads: tuple[HeadEvaluation, ...] = ()
    if checks[0].passed:
        heads = tuple(findings.of_head(h, tally, measured.slicers, probes) for h in card.heads)
        checks += _judge(job, card, rivals, measured, heads)
    blessed = all(check.passed for check in checks)
    to_beat = ANCHOR if ANCHOR in rivals else BASELINE
    has_older = tally.counts["rows"] > tally.counts["recent rows"]
    return Evaluation(
        model_id=card.model_id,
        baseline_id=rivals[BASELINE].model_id if rivals else None,
        checks=tuple(checks),
        warnings=tuple(decision.warnings(card, tally, job.search)),
        blessed=blessed,
        is_anchor=blessed and (not rivals or decision.clearly_beats(to_beat, card, tally)),
        rows=tally.counts["rows"],
        recent_rows=tally.counts["recent rows"],
        metrics=tally.metrics(MODEL, card),
        baseline_metrics=tally.metrics(BASELINE, card) or None,
        window_metrics=tally.metrics(MODEL, card, with_older=has_older),
        window_baseline_metrics=tally.metrics(BASELINE, card, with_older=has_older) or None,
        heads=heads,
        members=tuple(findings.of_members(card, tally)),
        importance=probes.importance,
        parameters=card.parameters,
        latency_ms=probes.latency_ms,
        search=job.search,
    )


def _judge(
    job: Job,
    card: ModelCard,
    rivals: dict[str, Rival],
    measured: _Measured,
    heads: Sequence[HeadEvaluation],
) -> list[Check]:
    tally, probes, options = measured.tally, measured.probes, job.options
    checks = [check_skill(card, tally, job.search, probes.ranking, level=options.significance)]
    for role, check in ((BASELINE, decision.check_baseline), (ANCHOR, decision.check_anchor)):
        if role in rivals:
            checks.append(check(card, tally, rivals[role], tolerance=options.tolerance))
    checks += [thresholds.check_threshold(threshold, heads) for threshold in options.thresholds]
    return [*checks, *thresholds.check_limits(options, card, probes.latency_ms)]
