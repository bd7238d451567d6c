"""`saving_listeners`, through which `train_and_evaluate` evaluates and exports."""

from collections.abc import Callable, Sequence
from typing import Any

from adanet_tfx.reports import IterationReport
from adanet_tfx.training.hooks import Hook


class Listeners(Hook):
    """Tells `CheckpointSaverListener`s of each new model. They are given no session."""

    chief_only = True

    def __init__(self, listeners: Sequence[Any], request_stop: Callable[[], None]) -> None:
        self._listeners, self._request_stop = listeners, request_stop
        self._step: int | None = None

    def begin(self, step: int) -> None:
        for listener in self._listeners:
            listener.begin()
        self.saved(step)  # as a stock Estimator saves before its first step

    def saved(self, step: int) -> None:
        if step == self._step:
            return
        self._step = step
        for listener in self._listeners:
            listener.before_save(None, step)
            if listener.after_save(None, step):
                self._request_stop()

    def after_iteration(self, report: IterationReport) -> None:
        self.saved(report.global_step)

    def finish(self) -> None:
        for listener in self._listeners if self._step else ():
            listener.end(None, self._step)
