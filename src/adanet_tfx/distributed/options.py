"""The Estimator's options for devices and workers."""

import re
import typing
from dataclasses import dataclass, field
from typing import Any, Literal

from adanet_tfx.errors import InputError
from adanet_tfx.training.feeds import FeedHook
from adanet_tfx.training.precision import Precision

Accelerator = Literal["cpu", "gpu", "tpu"]


class PlacementStrategy:
    """Decides which worker and device trains each of an iteration's candidates."""

    replicated = False  # Whether all devices take every gradient step together.

    def slot(self, candidate: int, slots: int) -> int:
        """Returns where a candidate trains, if it trains alone.

        With W workers, slot s is device s // W of worker s mod W.
        """
        return candidate % slots


class ReplicationStrategy(PlacementStrategy):
    """Every device trains every network, on its share of each batch. Trees are dealt out."""

    replicated = True


class RoundRobinStrategy(PlacementStrategy):
    """Candidates are dealt out, and train side by side with no gradients to exchange."""


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """Where and how candidates train.

    Attributes:
        accelerator: Fail unless this kind of device is there. By default, the best that is.
        tpu: A slice's hosts, as `grpc://HOST:PORT,...`. By default, this machine's own TPU.
        train_distribute: A `tf.distribute` strategy to replicate with, in place of the one picked.
        precision: Of the products in training steps; see `training.precision`.
        iterations_per_loop: Steps between two returns to Python. By default, as many as take about
            a quarter of a second.
        worker_wait_timeout_secs: How long a worker may take to join, or stay silent.
        feed_hook: Hands batches to the training loop.
    """

    accelerator: Accelerator | None = None
    tpu: str | None = None
    train_distribute: Any = None
    precision: Precision = "float32"
    experimental_placement_strategy: PlacementStrategy = field(default_factory=ReplicationStrategy)
    iterations_per_loop: int | None = None
    worker_wait_timeout_secs: float = 600.0
    feed_hook: FeedHook = field(default_factory=FeedHook)

    def __post_init__(self) -> None:
        for name, kind in (("accelerator", Accelerator), ("precision", Precision)):
            if (value := getattr(self, name)) not in (None, *typing.get_args(kind)):
                raise InputError(f"{name} is one of {typing.get_args(kind)}, not {value!r}.")
        for name in ("iterations_per_loop", "worker_wait_timeout_secs"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be positive; got {value}.")
        for name, base in (
            ("experimental_placement_strategy", PlacementStrategy),
            ("feed_hook", FeedHook),
        ):
            if not isinstance(value := getattr(self, name), base):
                raise InputError(f"{name} must be an instance of {base.__name__}; got {value!r}.")
        # Given a name, TensorFlow would ask the cloud's metadata server where to look it up.
        if self.tpu and not re.fullmatch(r"local|grpc://[^,]+(,grpc://[^,]+)*", self.tpu):
            raise InputError(f'tpu is "local" or "grpc://HOST:PORT,...", not "{self.tpu}".')
        if self.tpu and self.accelerator not in (None, "tpu"):
            raise InputError(f'tpu is given, so accelerator cannot be "{self.accelerator}".')
