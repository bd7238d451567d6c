"""Ways to watch training, and to end it early."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from adanet_tfx.reports import IterationReport

if TYPE_CHECKING:
    from adanet_tfx.subnetwork.base import Subnetwork


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Where one candidate stands after a run of steps.

    Attributes:
        name: The candidate's name as a member.
        loss: Its mean training loss over that run.
        request_stop: From a builder's hook, ends that candidate. From one given to `train`, ends
            the call, with a checkpoint.
    """

    iteration_number: int
    name: str
    subnetwork: "Subnetwork"
    step: int
    global_step: int
    loss: float
    request_stop: Callable[[], None]


class Hook:
    """Is called between runs of steps, never during one, and by one thread at a time.

    Attributes:
        every_steps: If set, runs end on the multiples of this, so that the hook sees each.
        chief_only: Whether one worker alone calls it: the chief or, for the steps of a candidate
            that was dealt out, the worker that trains it.
    """

    every_steps: int | None = None
    chief_only = False

    def after_steps(self, progress: Progress) -> None:
        pass

    def after_iteration(self, report: IterationReport) -> None:
        """Called once the iteration is safely on disk."""

    def end(self) -> None:
        """Called when `train` returns or, for a builder's hook, when its iteration stops."""


@dataclass(frozen=True, kw_only=True)
class EarlyStopping:
    """Ends a candidate whose held-out loss has stopped falling, and restores its best weights.

    The loss is measured on the selection rows, or out of fold for a cross-validated subnetwork:
    on an eighth of the training rows, but on 8,192 at least.

    Attributes:
        patience: The number of checks in a row that may fail to improve.
    """

    every_steps: int = 100
    patience: int = 10
