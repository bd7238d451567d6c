"""The AdaNet algorithm."""

import functools
import hashlib
import inspect
import logging
import math
import threading
import time
import uuid
from collections.abc import Sequence

import numpy as np

from adanet_tfx.data import inputs, source
from adanet_tfx.distributed.devices import Devices
from adanet_tfx.distributed.workers import ALONE, Workers
from adanet_tfx.errors import InputError
from adanet_tfx.reports import IterationReport, member_name
from adanet_tfx.search import building
from adanet_tfx.search.judging import Judge, Verdict
from adanet_tfx.search.proposal import Proposal, propose
from adanet_tfx.search.scorer import Scorer
from adanet_tfx.search.selection import Evaluator, ReportMaterializer
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.state import Resources, SavedIteration, SearchState
from adanet_tfx.search.store import Store
from adanet_tfx.subnetwork import SearchContext, StopSearch, Subnetwork
from adanet_tfx.training.data import TrainingData
from adanet_tfx.training.hooks import Hook
from adanet_tfx.training.outputs import OutputCache
from adanet_tfx.training.session import Session
from adanet_tfx.training.trainee import Trainee

_log = logging.getLogger(__name__)

_FEWEST_STOPPING_ROWS = 8192


def is_finished(settings: Settings, state: SearchState) -> bool:
    done = len(state.iterations)
    # An iteration with a sliver of the budget would spend it on tracing.
    out_of_time = state.seconds >= 0.98 * (settings.time_budget or math.inf)
    return done > 0 and (
        state.exhausted or out_of_time or done >= (settings.max_iterations or math.inf)
    )


class Search:
    """One call of `train`. Every worker runs it, and takes the same turns.

    Args:
        started: When the call began, on the monotonic clock.
        pause: Set to make `run` return at the next chance, with a checkpoint.
        hurry: Set as well to return without selecting a provisional winner.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        input_fn: inputs.InputFn,
        *,
        devices: Devices,
        hooks: Sequence[Hook],
        started: float,
        pause: threading.Event,
        hurry: threading.Event,
    ) -> None:
        self._settings, self._store, self._hooks = settings, store, hooks
        self._devices, self._workers = devices, devices.workers
        self._pause, self._hurry = pause, hurry
        self._origin = started - store.state.seconds
        self._judging_seconds = 0.0
        cross_validated = settings.subnetwork_generator.cross_validated
        self._data = TrainingData(
            input_fn,
            store.prepare,
            seed=settings.seed,
            whole=cross_validated,
            replicate=settings.replicate_ensemble_in_training,
            distribution=settings,
            scorers=self._workers if cross_validated or not settings.evaluator else ALONE,
        )

    def run(self, max_steps: float) -> None:
        """Grows the ensemble until the search is finished or paused, or reaches `max_steps`."""
        store, judge = self._store, self._judge
        while not is_finished(self._settings, store.state) and store.state.global_step < max_steps:
            began = time.monotonic()
            try:
                proposal = propose(self._settings, self._context())
            except StopSearch:
                store.update(exhausted=True, pending=None)
                return

            trainees = self._trainees(proposal)
            self._train(proposal, trainees, max_steps)
            if any(trainee.active for trainee in trainees):
                self._suspend(proposal, trainees, began)
                return

            trained = time.monotonic()
            verdict = judge(proposal, trainees)
            report = self._commit(proposal, verdict, began, final=True)
            self._judging_seconds = time.monotonic() - trained
            for hook in self._hooks:
                if self._workers.is_chief or not hook.chief_only:
                    hook.after_iteration(report)
            if self._workers.any(self._pause.is_set()):
                return

    @property
    def _seconds_left(self) -> float:
        return (self._settings.time_budget or math.inf) - (time.monotonic() - self._origin)

    def _context(self) -> SearchContext:
        store, settings = self._store, self._settings
        rows = self._checked_rows if settings.subnetwork_generator.cross_validated else None
        if store.state.pending is None:
            left = self._seconds_left - self._judging_seconds if settings.time_budget else None
            store.update(pending=Resources(rows=rows, seconds_left=left, lanes=self._devices.lanes))
        assert store.state.pending is not None
        return store.context(store.state.next_iteration, store.state.pending)

    @functools.cached_property
    def _checked_rows(self) -> int:
        """Counts the training rows, which must be those that the members' folds were cut from."""
        table, state = self._data.table, self._store.state
        digest = hashlib.sha256(np.ascontiguousarray(table.targets).data)
        digest.update(table.ranks.data)
        if state.rows_digest is None:
            self._store.update(rows_digest=digest.hexdigest())
        elif state.rows_digest != digest.hexdigest():
            raise InputError(
                f"The search in {self._store.folder} was cross-validated on other rows, or in "
                "another order. Use a new model_dir, with warm_start_from to keep its members."
            )
        return len(table.targets)

    def _trainees(self, proposal: Proposal) -> list[Trainee]:
        settings, context, builders = self._settings, proposal.context, proposal.builders
        number = context.iteration_number
        plans = self._workers.gather([(b.name, repr(b.hparams)) for b in builders])
        if any(plan != plans[0] for plan in plans):
            raise InputError(
                f"The generator must propose the same on every worker, and so can depend on its "
                f"context only. It proposed {plans}."
            )
        return [
            Trainee(
                member_name(number, builder.name),
                self._devices.place(
                    functools.partial(self._store.build, builder, context), i, among=len(builders)
                ),
                settings.head,
                distribution=settings,
                max_steps=settings.max_iteration_steps,
                early_stopping=settings.early_stopping,
                held_out_loss=self._held_out_loss,
                seed=building.seed(settings.seed, number, builder.name),
                folder=self._store.checkpoint_folder(number, builder.name),
            )
            for i, builder in enumerate(builders)
        ]

    def _train(self, proposal: Proposal, trainees: Sequence[Trainee], max_steps: float) -> None:
        first_step = self._store.state.global_step
        seconds = (self._seconds_left - self._judging_seconds) * proposal.time_share
        session = Session(
            iteration_number=proposal.context.iteration_number,
            data=self._data,
            workers=self._workers,
            hooks=self._hooks,
            first_step=first_step,
            step_limit=max_steps - first_step,
            deadline=time.monotonic() + seconds,
            checkpoint_seconds=self._settings.save_checkpoints_secs,
            pause=self._pause,
        )
        session.run(trainees)
        for trainee in trainees:
            for hook in trainee.subnetwork.training.hooks:
                hook.end()
        if session.input_ended and self._settings.max_iteration_steps:
            _log.warning(
                "The input ran out or signalled a stop in iteration %d, which ends train(). "
                "Call it again, or repeat() the dataset, to go on.",
                proposal.context.iteration_number,
            )

    def _suspend(self, proposal: Proposal, trainees: Sequence[Trainee], began: float) -> None:
        """Time allowing, makes the best so far of an unfinished iteration the model."""
        hurry = self._workers.any(self._hurry.is_set())
        if hurry or any(t.active and t.standing.steps == 0 for t in trainees):
            self._store.update(seconds=time.monotonic() - self._origin)
        else:
            self._commit(proposal, self._judge(proposal, trainees), began, final=False)

    def _commit(
        self, proposal: Proposal, verdict: Verdict, began: float, *, final: bool
    ) -> IterationReport:
        context, winner, scorer = proposal.context, verdict.winner, self._judge.scorer
        steps = max(report.steps for report in verdict.subnetworks)
        report = IterationReport(
            number=context.iteration_number,
            subnetworks=verdict.subnetworks,
            ensembles=verdict.ensembles,
            best_ensemble_index=verdict.index,
            seconds=time.monotonic() - began,
            # An iteration with nothing to train still counts, so that `steps` ends any search.
            global_step=self._store.state.global_step + max(steps, 1),
        )
        evaluator = self._settings.evaluator
        if evaluator is None:
            held_out = all(member.subnetwork.cross_validated for member in winner.members)
        else:
            held_out = inspect.unwrap(evaluator.input_fn) is not inspect.unwrap(self._data.input_fn)
        saved = SavedIteration(
            report=report,
            folder=self._store.new_folder(report.number),
            model_id=uuid.uuid4().hex,
            penalty=winner.complexity_regularization,
            skill=scorer.skill(scorer.logits(winner), held_out=held_out),
            constant_logits=tuple(scorer.constant_logits().tolist()),
            resources=Resources(
                rows=context.rows, seconds_left=context.seconds_left, lanes=context.lanes
            ),
        )
        seconds = time.monotonic() - self._origin
        saved = self._store.commit(saved, winner, final=final, seconds=seconds)
        for cache in (
            scorer.outputs,
            self._judge.reporter.outputs,
            vars(self._data).get("outputs"),
        ):
            if cache is not None:
                cache.retain(winner.members)
        return saved.report

    def _held_out_loss(self, subnetwork: Subnetwork, crew: Workers) -> float:
        scorer = self._out_of_fold if subnetwork.cross_validated else self._judge.scorer
        return scorer.loss(subnetwork, crew)

    @functools.cached_property
    def _out_of_fold(self) -> Scorer:
        """For early stopping, which on all of a large table would take longer than the steps."""
        count = len(self._data.table.targets)
        size = max(_FEWEST_STOPPING_ROWS, count // 8)
        return self._on_training_rows.sample(size, self._settings.seed)

    @functools.cached_property
    def _judge(self) -> Judge:
        evaluator, materializer = self._settings.evaluator, self._settings.report_materializer
        scorer = self._on(evaluator) if evaluator else self._on_training_rows
        reporter = self._on(materializer) if materializer else scorer
        return Judge(
            settings=self._settings, scorer=scorer, reporter=reporter, workers=self._workers
        )

    @functools.cached_property
    def _on_training_rows(self) -> Scorer:
        settings = self._settings
        return Scorer(settings.head, self._data.batch, self._data.outputs, settings.metric_fn)

    def _on(self, given: Evaluator | ReportMaterializer) -> Scorer:
        batch = source.agree(source.read(given.input_fn, steps=given.steps), self._workers)
        outputs = OutputCache(self._store.prepare.collect(batch))
        return Scorer(self._settings.head, batch, outputs, self._settings.metric_fn)
