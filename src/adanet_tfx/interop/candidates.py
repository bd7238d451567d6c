"""A model in a pool, and how logits are read from what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from adanet_tfx.data.inputs import InputFn
from adanet_tfx.heads import Head
from adanet_tfx.subnetwork import Outputs


@dataclass(frozen=True)
class AutoEnsembleSubestimator:
    """A Keras model or a `tf.estimator.Estimator`, and how to train it.

    Attributes:
        train_input_fn: An input of its own, for bagging. When it runs out, only this model stops.
        prediction_only: It is not trained, and keeps the weights that it has.
    """

    estimator: Any
    train_input_fn: InputFn | None = None
    prediction_only: bool = False

    @property
    def kind(self) -> str:
        """The model's class, as users know it: `tf.estimator.DNNClassifier` is DNNClassifierV2."""
        return type(self.estimator).__name__.removesuffix("V2")


@dataclass(frozen=True)
class Reader:
    """Reads a model's outputs from the `predictions` of its `EstimatorSpec`."""

    logits_fn: Callable[..., Any] | None = None
    last_layer_fn: Callable[..., Any] | None = None

    def __call__(self, spec: Any, head: Head) -> Outputs:
        logits = self.logits_fn(spec) if self.logits_fn else _logits(spec.predictions, head)
        layer = self.last_layer_fn(spec) if self.last_layer_fn else None
        return Outputs(head.join(logits), None if layer is None else tf.cast(layer, tf.float32))


def _logits(predictions: Any, head: Head) -> Any:
    if not isinstance(predictions, Mapping):
        return predictions
    for key in ("logits", "predictions"):
        if key in predictions:
            return predictions[key]
    # A tf.estimator.MultiHead keys its predictions by (head, output).
    by_head = {
        name: predictions[name, key]
        for name in (part.head.name for part in head.parts)
        for key in ("predictions", "logits")
        if (name, key) in predictions
    }
    return by_head or predictions
