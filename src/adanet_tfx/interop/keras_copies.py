"""A Keras model with weights of its own, which start as the original's.

These are not trackable, so an export holds their weights and one trace of their call, not Keras's
traces of every layer.
"""

import abc
import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

# Making a Keras 2 layer in a TF1 graph, as a canned Estimator does, gives its class other bases for
# the whole process, until one is made outside such a graph. Whoever runs Keras 2 code holds this.
LAYER_CLASSES = threading.RLock()


class KerasCopy(abc.ABC):
    """Is built by a call on `sample`, which raises if the model cannot take it."""

    model: Any
    trainable: list[tf.Variable]
    others: list[tf.Variable]

    @staticmethod
    def of(original: Any, sample: Any) -> "KerasCopy":
        kind = _Stateless if hasattr(original, "stateless_call") else _Clone
        return kind(original, sample)

    @abc.abstractmethod
    def train(self, x: Any) -> tuple[Any, list[tf.Tensor]]:
        """Returns the outputs in training mode and the model's penalties, and updates its state."""

    @abc.abstractmethod
    def infer(self, x: Any, *, dropout: bool) -> Any:
        """Returns the outputs, and changes no weight."""

    @property
    def tables(self) -> list[Any]:
        parts = tf.train.TrackableView(self.model).descendants()
        return [p for p in parts if isinstance(p, tf.saved_model.experimental.TrackableResource)]


class _Stateless(KerasCopy):
    """Keras 3 cannot clone a subclassed model faithfully, but can run one on other variables."""

    def __init__(self, original: Any, sample: Any) -> None:
        original(sample, training=False)
        self.model = original
        self.trainable = [tf.Variable(v.numpy()) for v in original.trainable_variables]
        self.others = [
            tf.Variable(v.numpy(), False, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
            for v in original.non_trainable_variables
        ]

    def train(self, x: Any) -> tuple[Any, list[tf.Tensor]]:
        with self._scope() as scope:
            outputs, losses = self.model(x, training=True), self.model.losses
        for ours, theirs in zip(self.others, self.model.non_trainable_variables, strict=True):
            ours.assign(scope.get_current_value(theirs))
        return outputs, losses

    def infer(self, x: Any, *, dropout: bool) -> Any:
        with self._scope():
            return self.model(x, training=dropout)

    def _scope(self) -> Any:
        theirs = [*self.model.trainable_variables, *self.model.non_trainable_variables]
        values = [variable.read_value() for variable in (*self.trainable, *self.others)]
        return keras.StatelessScope(list(zip(theirs, values, strict=True)), collect_losses=True)


class _Clone(KerasCopy):
    """Keras 2. A subclass whose arguments are not plain values needs a `get_config`."""

    def __init__(self, original: Any, sample: Any) -> None:
        with LAYER_CLASSES:
            self.model = tf.keras.models.clone_model(original)
            self.model(sample, training=False)
            if original.built and original.weights:
                self.model.set_weights(original.get_weights())
        self.trainable = list(self.model.trainable_weights)
        # A lookup layer lists its table among its weights.
        self.others = [v for v in self.model.non_trainable_weights if isinstance(v, tf.Variable)]

    def train(self, x: Any) -> tuple[Any, list[tf.Tensor]]:
        with self._as_tf2():
            return self.model(x, training=True), self.model.losses

    def infer(self, x: Any, *, dropout: bool) -> Any:
        with self._as_tf2():
            if dropout:  # only a frozen member is asked for this
                self.model.trainable = False  # which keeps its batch statistics as they are
            return self.model(x, training=dropout)

    @contextlib.contextmanager
    def _as_tf2(self) -> Iterator[None]:
        with LAYER_CLASSES:
            kinds: set[Any] = {type(layer) for layer in (self.model, *self.model.submodules)}
            for kind in kinds:
                kind.__new__(kind)
            yield
