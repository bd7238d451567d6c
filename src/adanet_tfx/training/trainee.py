"""One candidate on its way from new to trained."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from etils import epath

from adanet_tfx import files
from adanet_tfx.distributed.options import Distribution
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.heads import Head
from adanet_tfx.records import Record
from adanet_tfx.subnetwork.base import FitJob, FittedSubnetwork, Subnetwork, TrainingBatch
from adanet_tfx.training.hooks import EarlyStopping
from adanet_tfx.training.loop import Loop
from adanet_tfx.training.site import Site, takes_steps

# A run of steps lasts about this long at most, so that deadlines and signals are heard promptly.
_RUN_SECONDS = 0.25


@dataclass(kw_only=True)
class Standing(Record):
    """What a checkpoint holds beside the weights. `ended` is why training ended, once it has."""

    steps: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    ended: str | None = None
    diverged: bool = False
    best_loss: float | None = None
    best_step: int = 0
    slot: int = 0
    # What it said of itself when fitted, which its saved weights need not hold.
    attributes: dict[str, Any] | None = None


class Trainee:
    """A subnetwork with its loop, its limits and its best weights so far.

    The workers of its site's crew go by their chief's clock, so that they decide alike.

    Args:
        held_out_loss: Measures the subnetwork as it is now, for early stopping.
        folder: Where it keeps its checkpoint. If one is there, it carries on from it.
    """

    def __init__(
        self,
        name: str,
        site: Site,
        head: Head,
        *,
        distribution: Distribution,
        max_steps: int | None,
        early_stopping: EarlyStopping | None,
        held_out_loss: Callable[[Subnetwork, Workers], float],
        seed: int,
        folder: epath.Path,
    ) -> None:
        training = site.subnetwork.training
        self.name, self.site, self.subnetwork, self.seed = name, site, site.subnetwork, seed
        self.max_steps = min(filter(None, (max_steps, training.steps)), default=None)
        self.max_seconds = training.seconds or math.inf
        self.held_out_logits: Any = None
        self.standing = Standing()
        self._stopping = training.early_stopping or early_stopping
        self._held_out_loss, self._folder = held_out_loss, folder
        self._best: list[Any] = []
        self._seconds_a_step: float | None = None
        self._run_steps = distribution.iterations_per_loop
        self._loop = None
        if takes_steps(self.subnetwork):
            products = distribution.precision
            self._loop = Loop(site, head, seed=seed, steps=self.max_steps, products=products)
        elif not isinstance(self.subnetwork, FittedSubnetwork):
            self.end("it needs no training")
        self.restore()

    @property
    def active(self) -> bool:
        return self.standing.ended is None

    def allow(self, seconds: float) -> None:
        """Gives it no more than this much time from now on."""
        limit = self.standing.seconds + self.site.crew.agree(seconds)
        self.max_seconds = min(self.max_seconds, limit)

    def next_run(self) -> int:
        """Returns how many steps it can take before Python has something to do."""
        steps, limits = self.standing.steps, [4]
        if self._run_steps is not None:
            limits = [self._run_steps - steps % self._run_steps]
        elif self._seconds_a_step is not None:
            seconds = min(_RUN_SECONDS, self.max_seconds - self.standing.seconds)
            limits = [max(1, int(seconds / self._seconds_a_step))]
        if self.max_steps is not None:
            limits.append(self.max_steps - steps)
        watchers = (self._stopping, *self.subnetwork.training.hooks)
        limits += [w.every_steps - steps % w.every_steps for w in watchers if w and w.every_steps]
        return max(1, min(limits))

    def advance(self, block: TrainingBatch, batches: range) -> float:
        """Trains on some batches, and returns their mean loss."""
        assert self._loop is not None
        standing, started = self.standing, time.monotonic()
        pace = self._pace()
        loss = self._loop.run(
            block, batches, step=standing.steps, progress=standing.progress, pace=pace
        )
        # The first call traces, so it says nothing of the speed.
        elapsed = self.site.crew.agree(time.monotonic() - started)
        self._seconds_a_step = (elapsed if self._seconds_a_step else elapsed / 20) / len(batches)
        standing.steps += len(batches)
        standing.progress += pace * len(batches)
        if not math.isfinite(loss):
            standing.diverged = not self._best
            self.end(f"its loss was {loss} by step {standing.steps}", measure=False)
        elif self._stopping and standing.steps % self._stopping.every_steps == 0:
            self._measure()
            waited = (standing.steps - standing.best_step) // self._stopping.every_steps
            if waited >= self._stopping.patience:
                self.end(f"early stopping kept step {standing.best_step}", measure=False)
        return loss

    def spend(self, seconds: float) -> None:
        """Counts time against it, and ends it if a limit is reached."""
        self.standing.seconds += seconds
        if self.max_steps is not None and self.standing.steps >= self.max_steps:
            self.end("it took all its steps")
        elif self.standing.seconds >= self.max_seconds:
            self.end("its time ran out")

    def fit(self, job: FitJob) -> None:
        assert isinstance(self.subnetwork, FittedSubnetwork)
        self.standing.steps, self.held_out_logits = self.subnetwork.fit(job)
        self.standing.attributes = plain(self.subnetwork.describe())

    def describe(self) -> dict[str, Any]:
        standing = self.standing
        best = {} if standing.best_loss is None else {"best_step": standing.best_step}
        return (standing.attributes or plain(self.subnetwork.describe())) | best

    def end(self, why: str, *, measure: bool = True) -> None:
        if not self.active:
            return
        self.standing.ended = why
        if self._best:
            if measure and self._stopping and self.standing.steps % self._stopping.every_steps:
                self._measure()
            for variable, value in zip(self.subnetwork.variables, self._best, strict=True):
                variable.assign(value)

    def checkpoint(self) -> None:
        """Writes to the slot that is not in use, then points at it."""
        if self.standing.steps == 0 and self.active:
            return
        self.standing.slot = 1 - self.standing.slot
        slot = self._folder / str(self.standing.slot)
        self.subnetwork.save(str(slot))
        state = [variable.numpy() for variable in self._loop.state] if self._loop else []
        files.write_arrays(slot / "training.npz", _numbered([*state, *self._best]))
        files.write_record(self._folder / "standing.json", self.standing)

    def restore(self) -> None:
        """Takes up the last checkpoint, if there is one."""
        if not (self._folder / "standing.json").exists():
            return
        self.standing = files.read_record(self._folder / "standing.json", Standing)
        slot = self._folder / str(self.standing.slot)
        self.subnetwork.restore(str(slot))
        self._best = list(files.read_arrays(slot / "training.npz").values())
        for variable in self._loop.state if self._loop else ():
            variable.assign(self._best.pop(0))

    def _pace(self) -> float:
        """Spreads what is left of the schedule over the steps that there is still room for."""
        room = math.inf if self.max_steps is None else self.max_steps - self.standing.steps
        if self._seconds_a_step is not None:
            room = min(room, (self.max_seconds - self.standing.seconds) / self._seconds_a_step)
        return max(0.0, 1 - self.standing.progress) / max(room, 1)

    def _measure(self) -> None:
        crew, best = self.site.crew, self.standing.best_loss
        loss = crew.agree(self._held_out_loss(self.subnetwork, crew))
        if math.isfinite(loss) and (best is None or loss < best):
            self.standing.best_loss, self.standing.best_step = loss, self.standing.steps
            self._best = [np.array(variable.numpy()) for variable in self.subnetwork.variables]


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `values` as they will be read back from JSON; NumPy's become Python's."""
    return dict(json.loads(json.dumps(values, default=lambda value: value.tolist())))


def _numbered(arrays: list[Any]) -> dict[str, Any]:
    return {str(i): array for i, array in enumerate(arrays)}
