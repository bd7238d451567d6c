"""Trains an iteration's candidates side by side, until they end or must pause."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adanet_tfx.distributed.workers import Workers
from adanet_tfx.subnetwork.base import FitJob, FittedSubnetwork
from adanet_tfx.training.data import TrainingData
from adanet_tfx.training.feeds import Feed
from adanet_tfx.training.hooks import Hook, Progress
from adanet_tfx.training.threads import cores
from adanet_tfx.training.trainee import Trainee


class _Lane(NamedTuple):
    trainees: list[Trainee]
    train: Callable[[], None]

    @property
    def seconds_wanted(self) -> float:
        return max(1e-3, *(t.max_seconds - t.standing.seconds for t in self.trainees))


@dataclass(kw_only=True)
class Session:
    """One stretch of one iteration.

    Candidates that share the input form one lane. Each one with an input of its own, or that fits
    itself, forms another. Lanes run in threads: TensorFlow and the tree libraries release the GIL.
    Replicated lanes run one after another, so that all replicas meet the same step.

    Attributes:
        first_step: The global step when the iteration began.
        step_limit: Pause when candidates have taken this many steps.
        deadline: On the monotonic clock. Candidates still training then are ended.
        pause: Once set, every lane returns after its current run of steps.
    """

    iteration_number: int
    data: TrainingData
    workers: Workers
    hooks: Sequence[Hook]
    first_step: int
    step_limit: float
    deadline: float
    checkpoint_seconds: float
    pause: threading.Event
    input_ended: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, trainees: Sequence[Trainee]) -> None:
        """Leaves every worker with every candidate, and those that are unfinished saved."""
        own = [t for t in trainees if t.site.owner == self.workers.index]
        together = self._lanes([t for t in trainees if t.site.replicated])
        apart = self._lanes([t for t in own if not t.site.replicated])

        def start(lanes: Sequence[_Lane], width: int, index: int) -> None:
            if math.isfinite(left := max(self.deadline - time.monotonic(), 1e-3)):
                # If the lanes still to run want more time than there is, all are cut alike.
                wants = [min(lane.seconds_wanted, left) for lane in lanes[index:]]
                for trainee in lanes[index].trainees:
                    trainee.allow(wants[0] * min(1, width * left / sum(wants)))
            lanes[index].train()

        with ThreadPoolExecutor(cores()) as pool, self._pausing_on_error():
            work = self._pausing_on_error()(functools.partial(start, apart, cores()))
            others = pool.map(work, range(len(apart)))
            for index in range(len(together)):
                start(together, 1, index)
            list(others)

        if self.workers.count > 1 or any(trainee.active for trainee in trainees):
            for trainee in own:
                trainee.checkpoint()
        logits = self.workers.gather({trainee.name: trainee.held_out_logits for trainee in own})
        for trainee in (trainee for trainee in trainees if trainee not in own):
            trainee.restore()
            trainee.held_out_logits = logits[trainee.site.owner][trainee.name]

    def _lanes(self, trainees: Sequence[Trainee]) -> list[_Lane]:
        lanes, sharing = [], []
        for trainee in (trainee for trainee in trainees if trainee.active):
            rng = np.random.default_rng([trainee.seed, trainee.standing.steps])
            if isinstance(trainee.subnetwork, FittedSubnetwork):
                # Sharing a core costs less than leaving one idle as the iteration ends.
                threads = min(cores(), max(2, cores() // len(trainees)))
                lanes.append(_Lane([trainee], functools.partial(self._fit, trainee, threads)))
            elif feed := self.data.own_feed(trainee.subnetwork, rng):
                train = functools.partial(self._descend, [trainee], feed, shared=False)
                lanes.append(_Lane([trainee], train))
            else:
                sharing.append(trainee)
        if sharing:
            feed = self.data.shared_feed(self.first_step, max(t.standing.steps for t in sharing))
            train = functools.partial(self._descend, sharing, feed, shared=True)
            lanes.insert(0, _Lane(sharing, train))
        return lanes

    def _descend(self, trainees: list[Trainee], feed: Feed, *, shared: bool) -> None:
        site, staged_from, staged = trainees[0].site, None, {}
        crew, clock, unsaved = site.crew, time.monotonic(), 0.0
        with ThreadPoolExecutor(cores()) as pool:
            while (active := [t for t in trainees if t.active]) and not crew.any(
                self.pause.is_set()
            ):
                step = max(trainee.standing.steps for trainee in active)
                if step >= self.step_limit:
                    return
                stops = [h.every_steps - step % h.every_steps for h in self.hooks if h.every_steps]
                most = min(self.step_limit - step, *stops, *(t.next_run() for t in active))
                block, batches = feed.take(int(most))
                # The input ends for all workers where it ends for one.
                batches = batches[: min(crew.gather(len(batches)))]
                if block is None or not batches:
                    self.input_ended |= shared
                    for trainee in () if shared else active:
                        trainee.end("its input ran out")
                    return
                if block is not staged_from:
                    views = self.data.stage(block, [t.subnetwork for t in active], step)
                    staged_from, staged = block, dict(zip(active, views, strict=True))

                each = map if site.replicated or len(active) == 1 else pool.map
                losses = list(each(lambda t: t.advance(staged[t], batches), active))  # noqa: B023

                asked = [self._notify(t, loss) for t, loss in zip(active, losses, strict=True)]
                began, clock = clock, time.monotonic()
                seconds, *requests = zip(*crew.gather((clock - began, *asked)), strict=True)
                for trainee, request in zip(active, requests, strict=True):
                    if any(request):
                        trainee.end("its hook asked it to stop")
                    trainee.spend(seconds[0])
                unsaved += seconds[0]
                if unsaved > self.checkpoint_seconds and crew.is_chief:
                    unsaved = 0.0
                    for trainee in trainees:
                        trainee.checkpoint()

    def _fit(self, trainee: Trainee, threads: int) -> None:
        if self.pause.is_set():
            return
        started = time.monotonic()
        deadline = started + trainee.max_seconds - trainee.standing.seconds
        partial = self.step_limit < (trainee.max_steps or math.inf)
        steps = int(self.step_limit) if partial else trainee.max_steps
        trainee.fit(
            FitJob(
                rows=lambda: self.data.table,
                input_fn=trainee.subnetwork.training.input_fn or self.data.input_fn,
                steps=steps,
                should_stop=lambda: self.pause.is_set() or time.monotonic() > deadline,
                threads=threads,
            )
        )
        if not self.pause.is_set():
            trainee.spend(time.monotonic() - started)
            if not (partial and trainee.standing.steps == steps):
                trainee.end("it finished fitting")
            if trainee.standing.seconds > self.checkpoint_seconds:
                trainee.checkpoint()

    def _notify(self, trainee: Trainee, loss: float) -> bool:
        """Calls the hooks, and returns whether one of the candidate's own asked it to stop."""
        asked = threading.Event()
        calls = [(hook, asked) for hook in trainee.subnetwork.training.hooks]
        calls += [(hook, self.pause) for hook in self.hooks]
        with self._lock:
            for hook, stop in calls:
                if trainee.site.crew.is_chief or not hook.chief_only:
                    progress = Progress(
                        iteration_number=self.iteration_number,
                        name=trainee.name,
                        subnetwork=trainee.subnetwork,
                        step=trainee.standing.steps,
                        global_step=self.first_step + trainee.standing.steps,
                        loss=loss,
                        request_stop=stop.set,
                    )
                    hook.after_steps(progress)
        return asked.is_set()

    @contextlib.contextmanager
    def _pausing_on_error(self) -> Iterator[None]:
        """An error or Ctrl-C in one lane must not wait for the others to finish."""
        try:
            yield
        except BaseException:
            self.pause.set()
            raise
