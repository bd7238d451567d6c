"""A subnetwork: what it is called with, what it answers, and how it is trained."""

import abc
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

from adanet_tfx import files
from adanet_tfx.data.inputs import InputFn
from adanet_tfx.data.rows import Rows
from adanet_tfx.heads import Head
from adanet_tfx.training.hooks import EarlyStopping, Hook
from adanet_tfx.training.optimizers import Adam

if TYPE_CHECKING:
    from adanet_tfx.ensemble.base import Ensemble
    from adanet_tfx.subnetwork.member import Member

WEIGHTS_FILE = "weights.npz"


class Outputs(NamedTuple):
    """A subnetwork's answer for a batch.

    Attributes:
        logits: [rows, logits_dimension].
        last_layer: What matrix mixture weights multiply; the logits if None.
        hidden: Layers that later subnetworks may connect to.
    """

    logits: Any
    last_layer: Any = None
    hidden: tuple[Any, ...] = ()


class Inputs(NamedTuple):
    """What a subnetwork is called with.

    Attributes:
        features: The encoder's output, or the raw features for a subnetwork that `reads_raw`.
        frozen: By name, the outputs of the members that it `reads` and, in training, of the
            ensembles that it learns from.
        seed: In training only, a new int32 pair for each step, for `tf.random.stateless_*`.
        ranks: Set for rows that a cross-validated subnetwork trains on. It must answer each with
            the fold that held it out.
    """

    features: Mapping[str, Any]
    frozen: Mapping[str, Outputs]
    seed: Any = None
    ranks: Any = None

    @property
    def training(self) -> bool:
        return self.seed is not None


class TrainingBatch(NamedTuple):
    inputs: Inputs
    targets: Any
    weights: Any


@dataclass(frozen=True, kw_only=True)
class Training:
    """How one candidate is trained.

    Attributes:
        optimizer: An `Optimizer`, a Keras optimizer, or None to leave the subnetwork as it is.
        steps: Its own limit, within the Estimator's `max_iteration_steps`.
        seconds: Its own limit, within the Estimator's `time_budget`.
        batch_size: Draw batches of this size from the training rows, held in memory, rather than
            share the input's batches with the other candidates.
        input_fn: An input of its own, as for bagging. When it runs out, this candidate stops.
        early_stopping: Overrides the Estimator's.
        hooks: They see this candidate only, and a request to stop ends this candidate only.
        teacher: An ensemble whose logits its loss reads. The export does not need it.
        jit_compile: Whether to use XLA. By default the engine decides.
    """

    optimizer: Any = field(default_factory=Adam)
    steps: int | None = None
    seconds: float | None = None
    batch_size: int | None = None
    input_fn: InputFn | None = None
    early_stopping: EarlyStopping | None = None
    hooks: Sequence[Hook] = ()
    teacher: "Ensemble | None" = None
    jit_compile: bool | None = None


def _unwrap(variable: Any) -> Any:
    return variable if isinstance(variable, tf.Variable) else getattr(variable, "value", None)


class Subnetwork(tf.Module, abc.ABC):
    """A model that the engine trains by gradient steps. Only `__call__` is required.

    Variables are made in `__init__`, or at the latest in the first call. Keras layers will do.

    Args:
        complexity: r(h) in the AdaNet objective.
        reads: Members whose outputs, hidden layers included, `__call__` takes from `frozen`.
        corrects: An ensemble whose residual it learns: its loss is that of the two added up.
    """

    reads_raw = False  # Whether it takes the features before the encoder.
    cross_validated = False  # Whether it honours `Inputs.ranks`.

    def __init__(
        self,
        *,
        complexity: float = 0.0,
        training: Training | None = None,
        reads: Sequence["Member"] = (),
        corrects: "Ensemble | None" = None,
    ) -> None:
        super().__init__(name="subnetwork")
        self.complexity = complexity
        self.training = training or Training()
        self.reads = tuple(reads)
        self.corrects = corrects

    @abc.abstractmethod
    def __call__(self, inputs: Inputs) -> Outputs: ...

    def loss(self, head: Head, batch: TrainingBatch) -> tf.Tensor:
        """Returns what training minimises: by default the head's loss on its own logits."""
        logits = self(batch.inputs).logits
        if self.corrects is not None:
            logits += self.corrects.logits(batch.inputs.frozen)
        return head.loss(logits, batch.targets, batch.weights)

    def inputs_in_training(self) -> list[tuple["Member", bool]]:
        """Returns each member that training reads, and whether it reads its layers."""
        ensembles = [e for e in (self.corrects, self.training.teacher) if e is not None]
        taught = [(member, e.reads_layers) for e in ensembles for member in e.members]
        return taught + [(member, True) for member in self.reads]

    @property
    def variables(self) -> tuple[tf.Variable, ...]:
        # A Keras 3 layer is no tf.Module, and wraps each variable in one of its own.
        wrapped = (v for layer in self._keras_layers() for v in layer.variables)
        # Keras's order comes first: tf.Module's would follow the names that Keras makes up.
        found = (*map(_unwrap, wrapped), *super().variables)
        return tuple({id(v): v for v in found if isinstance(v, tf.Variable)}.values())

    @property
    def trainable_variables(self) -> tuple[tf.Variable, ...]:
        layers = self._keras_layers()
        frozen = {id(_unwrap(v)) for layer in layers for v in layer.non_trainable_variables}
        return tuple(v for v in self.variables if v.trainable and id(v) not in frozen)

    def _keras_layers(self) -> list[Any]:
        return list(self._flatten(predicate=lambda part: hasattr(type(part), "count_params")))

    @property
    def parameters(self) -> int:
        weights = (v for v in self.variables if v.dtype.is_floating)  # not counters or seeds
        return sum(int(np.prod(variable.shape)) for variable in weights)

    def describe(self) -> dict[str, Any]:
        """Returns JSON values for its report. By default, the shape of each weight matrix."""
        return {"layers": [list(v.shape) for v in self.trainable_variables if len(v.shape) > 1]}

    def summarize(self) -> None:
        """Called between runs of steps. `tf.summary` calls go to this candidate's run and step."""

    def save(self, folder: str) -> None:
        arrays = {str(i): variable.numpy() for i, variable in enumerate(self.variables)}
        files.write_arrays(os.path.join(folder, WEIGHTS_FILE), arrays)

    def restore(self, folder: str) -> None:
        arrays = files.read_arrays(os.path.join(folder, WEIGHTS_FILE))
        for variable, value in zip(self.variables, arrays.values(), strict=True):
            variable.assign(value)


@dataclass(frozen=True, kw_only=True)
class FitJob:
    """What a subnetwork that trains itself is given.

    Attributes:
        rows: Returns the training rows, in memory.
        input_fn: The input that they come from.
        steps: The most steps, trees or rounds that it may have taken when it returns.
        should_stop: True once its time is up. It must then return soon, able to predict.
        threads: How many it may keep busy.
    """

    rows: Callable[[], Rows]
    input_fn: InputFn
    steps: int | None
    should_stop: Callable[[], bool]
    threads: int


class Fit(NamedTuple):
    """The steps taken, and optionally the out-of-fold logits if fitting made them anyway."""

    steps: int
    held_out_logits: Any = None


class FittedSubnetwork(Subnetwork):
    """A subnetwork that another library trains, such as boosted trees."""

    @abc.abstractmethod
    def fit(self, job: FitJob) -> Fit: ...
