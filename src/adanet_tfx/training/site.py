"""Where one candidate trains."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx.distributed.workers import ALONE
from adanet_tfx.subnetwork.base import FittedSubnetwork, Subnetwork, TrainingBatch

Step = Callable[..., tf.Tensor]


def takes_steps(subnetwork: Subnetwork) -> bool:
    """Whether the loop trains it, rather than another library or nothing."""
    trainable = subnetwork.training.optimizer is not None and subnetwork.trainable_variables
    return bool(trainable) and not isinstance(subnetwork, FittedSubnetwork)


class Site:
    """A subnetwork on one device. `distributed.replicas` has the form for several.

    Attributes:
        trained: The copy that steps are taken on.
        owner: The worker that saves it and, unless it is replicated, trains it.
        crew: The workers that take each step together.
        threads: Its share of the cores, if it is not to have them all.
    """

    replicated = False

    def __init__(
        self,
        subnetwork: Subnetwork,
        *,
        device: str | None = None,
        owner: int = 0,
        threads: int | None = None,
    ) -> None:
        self.subnetwork = self.trained = subnetwork
        self.device, self.owner, self.crew, self.threads = device, owner, ALONE, threads

    def scope(self) -> Any:
        """Returns the context in which to make variables and to call the loop."""
        return tf.device(self.device)

    def running(self) -> Any:
        """Returns the context in which a run of steps is traced."""
        return contextlib.nullcontext()

    def run(self, step: Step, batch: TrainingBatch, *clock: tf.Tensor) -> tf.Tensor:
        return step(batch, *clock)

    def seed(self, seed: int) -> Any:
        """Returns a seed of this device's own."""
        return seed

    def average(self, values: Sequence[Any], weights: tf.Tensor) -> list[Any]:
        """Turns means over this device's rows into means over the whole batch."""
        return list(values)
