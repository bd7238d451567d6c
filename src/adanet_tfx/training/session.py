"""Trains an iteration's candidates side by side, until they end or must pause."""

import functools
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from adanet_tfx.subnetwork.base import FitJob, FittedSubnetwork
from adanet_tfx.training.data import TrainingData
from adanet_tfx.training.feeds import Feed
from adanet_tfx.training.hooks import Hook, Progress
from adanet_tfx.training.trainee import Trainee

T = TypeVar("T")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(kw_only=True)
class Session:
    """One stretch of one iteration.

    Candidates that share the input form one lane. Each one with an input of its own, or that fits
    itself, forms another. Lanes run in threads: TensorFlow and the tree libraries release the GIL.

    Attributes:
        first_step: The global step when the iteration began.
        step_limit: Pause when candidates have taken this many steps.
        deadline: On the monotonic clock. Candidates still training then are ended.
        pause: Once set, every lane returns after its current run of steps.
    """

    iteration_number: int
    data: TrainingData
    shared_feed: Callable[[], Feed]
    hooks: Sequence[Hook]
    first_step: int
    step_limit: float
    deadline: float
    checkpoint_seconds: float
    pause: threading.Event
    input_ended: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, trainees: Sequence[Trainee]) -> None:
        lanes: list[tuple[list[Trainee], Callable[[], None]]] = []
        sharing: list[Trainee] = []
        for trainee in (trainee for trainee in trainees if trainee.active):
            rng = np.random.default_rng([trainee.seed, trainee.standing.steps])
            if isinstance(trainee.subnetwork, FittedSubnetwork):
                threads = max(1, cores() // len(trainees))
                lanes.append(([trainee], functools.partial(self._fit, trainee, threads)))
            elif feed := self.data.own_feed(trainee.subnetwork, rng):
                lanes.append(([trainee], functools.partial(self._descend, [trainee], feed, False)))
            else:
                sharing.append(trainee)
        if sharing:
            lane = functools.partial(self._descend, sharing, self.shared_feed(), True)
            lanes.insert(0, (sharing, lane))

        def start(index: int) -> None:
            # Lanes that wait for a core are left their share of the time.
            turns = math.ceil((len(lanes) - index) / cores())
            share = (self.deadline - time.monotonic()) / turns
            for trainee in lanes[index][0]:
                trainee.max_seconds = min(trainee.max_seconds, trainee.standing.seconds + share)
            lanes[index][1]()

        with ThreadPoolExecutor(cores()) as pool:
            self._map(pool, start, range(len(lanes)))

    def _descend(self, trainees: list[Trainee], feed: Feed, shared: bool) -> None:
        staged_from, staged = None, {}
        saved = clock = time.monotonic()
        with ThreadPoolExecutor(cores()) as pool:
            while (active := [t for t in trainees if t.active]) and not self.pause.is_set():
                step = max(trainee.standing.steps for trainee in active)
                if step >= self.step_limit:
                    return
                stops = [h.every_steps - step % h.every_steps for h in self.hooks if h.every_steps]
                most = min(self.step_limit - step, *stops, *(t.next_run() for t in active))
                if (taken := feed.take(int(most))) is None:
                    self.input_ended |= shared
                    for trainee in () if shared else active:
                        trainee.end("its input ran out")
                    return
                block, batches = taken
                if block is not staged_from:
                    views = self.data.stage(block, [t.subnetwork for t in active], step)
                    staged_from, staged = block, dict(zip(active, views, strict=True))

                losses = self._map(pool, lambda t: t.advance(staged[t], batches), active)  # noqa: B023

                elapsed, clock = time.monotonic() - clock, time.monotonic()
                for trainee, loss in zip(active, losses, strict=True):
                    self._notify(trainee, loss)
                    trainee.spend(elapsed)
                if clock - saved > self.checkpoint_seconds:
                    saved = clock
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

    def _notify(self, trainee: Trainee, loss: float) -> None:
        def progress(request_stop: Callable[[], None]) -> Progress:
            return Progress(
                iteration_number=self.iteration_number,
                name=trainee.name,
                subnetwork=trainee.subnetwork,
                step=trainee.standing.steps,
                global_step=self.first_step + trainee.standing.steps,
                loss=loss,
                request_stop=request_stop,
            )

        with self._lock:
            for hook in trainee.subnetwork.training.hooks:
                hook.after_steps(progress(lambda: trainee.end("its hook asked it to stop")))
            for hook in self.hooks:
                hook.after_steps(progress(self.pause.set))

    def _map(
        self, pool: ThreadPoolExecutor, work: Callable[..., T], items: Sequence[object]
    ) -> list[T]:
        """Does `work` on all items at once. An error or Ctrl-C pauses the rest, and is raised."""

        def guarded(item: object) -> T:
            try:
                return work(item)
            except BaseException:
                self.pause.set()
                raise

        if len(items) == 1:
            return [guarded(items[0])]
        try:
            return list(pool.map(guarded, items))
        except KeyboardInterrupt:
            self.pause.set()
            raise
