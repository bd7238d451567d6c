"""A Keras 2 or Keras 3 model as a subnetwork, trained by the engine's loop."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from adanet_tfx.errors import InputError
from adanet_tfx.export.signatures import raw_specs
from adanet_tfx.heads import Head
from adanet_tfx.interop.candidates import AutoEnsembleSubestimator, Reader
from adanet_tfx.interop.keras_copies import KerasCopy
from adanet_tfx.subnetwork import (
    BuildContext,
    Inputs,
    Outputs,
    Subnetwork,
    Training,
    TrainingBatch,
)
from adanet_tfx.subnetwork.generator import blank_row
from adanet_tfx.training.optimizers import Adam

_Feed = Callable[[Mapping[str, tf.Tensor]], Any]


class _Spec(NamedTuple):
    """What `logits_fn` and `last_layer_fn` are given in place of an `EstimatorSpec`."""

    predictions: Any


class KerasSubnetwork(Subnetwork):
    """Trains a copy, by the optimizer and loss it was compiled with, or Adam and the head's."""

    def __init__(
        self, candidate: AutoEnsembleSubestimator, reader: Reader, context: BuildContext
    ) -> None:
        original = candidate.estimator
        optimizer = getattr(original, "optimizer", None) or Adam()
        super().__init__(
            training=Training(
                optimizer=None if candidate.prediction_only else optimizer,
                input_fn=candidate.train_input_fn,
            )
        )
        self._reader, self._head = reader, context.head
        self._own_loss = _compiled_loss(original, context.head)
        self._copy, self.reads_raw, self._feed = _wire(original, context)
        self._saved = [*self._copy.trainable, *self._copy.others], self._copy.tables
        traced = tf.function(self._answer, reduce_retracing=True, autograph=False)
        self._traced = lambda *arguments: traced(*arguments)  # the export would save a tf.function

    @property
    def trainable_variables(self) -> tuple[tf.Variable, ...]:
        return tuple(self._copy.trainable)

    def __call__(self, inputs: Inputs) -> Outputs:
        answer = self._traced if tf.executing_eagerly() else self._answer
        outputs: Outputs = answer(dict(inputs.features), inputs.training)
        return outputs

    def loss(self, head: Head, batch: TrainingBatch) -> tf.Tensor:
        predictions, penalties = self._copy.train(self._feed(batch.inputs.features))
        if self._own_loss is None:
            loss = head.loss(self._read(predictions).logits, batch.targets, batch.weights)
        else:
            loss = self._own_loss(batch.targets, predictions, batch.weights[:, 0])
        return sum((tf.reduce_sum(tf.cast(penalty, tf.float32)) for penalty in penalties), loss)

    def describe(self) -> dict[str, Any]:
        layers = self._copy.model.layers
        return super().describe() | {"keras_layers": [type(layer).__name__ for layer in layers]}

    def _answer(self, features: Mapping[str, tf.Tensor], dropout: bool) -> Outputs:
        return self._read(self._copy.infer(self._feed(features), dropout=dropout))

    def _read(self, predictions: Any) -> Outputs:
        parts = self._head.parts
        if isinstance(predictions, list | tuple) and len(predictions) == len(parts):
            predictions = {part.head.name: p for part, p in zip(parts, predictions, strict=True)}
        if not isinstance(predictions, Mapping):
            return self._reader(_Spec(_as_logits(predictions, parts[0].head.task)), self._head)
        tasks = {part.head.name: part.head.task for part in parts}
        logits = {k: _as_logits(p, tasks[k]) if k in tasks else p for k, p in predictions.items()}
        return self._reader(_Spec(logits), self._head)


def _as_logits(output: tf.Tensor, task: str) -> tf.Tensor:
    """Takes a classifier's final softmax or sigmoid off again, as Keras's own losses do."""
    source = output
    while source.op.type in ("Identity", "Cast"):
        source = source.op.inputs[0]
    squashed = task != "regression" and source.op.type in ("Softmax", "Sigmoid")
    return source.op.inputs[0] if squashed else output


def _wire(original: Any, context: BuildContext) -> tuple[KerasCopy, bool, _Feed]:
    """Returns a copy, whether it reads raw features, and how it takes them.

    Only a trial shows what a subclassed model takes.
    """
    encoded, raw = context.features, raw_specs(context.encoder.features or ())
    failures = []
    for form, reads_raw, feed in _input_forms(original, context):
        try:
            sample = feed(blank_row(raw if reads_raw else encoded))
            return KerasCopy.of(original, sample), reads_raw, feed
        except Exception as error:
            failures.append(f"Given {form}: {error}")
    raise InputError("\n".join([f'The Keras model "{original.name}" cannot be used.', *failures]))


def _input_forms(model: Any, context: BuildContext) -> Iterator[tuple[str, bool, _Feed]]:
    def name_of(tensor: Any) -> str:
        return str(tensor.name)

    known = {feature.name for feature in context.encoder.features or ()}
    declared = getattr(model, "inputs", None)
    if declared and set(map(name_of, declared)) <= known:
        names = tf.nest.map_structure(name_of, getattr(model, "input", declared))
        yield "features by name", True, lambda raw: tf.nest.map_structure(raw.__getitem__, names)
        return
    if len(context.features) == 1 and next(iter(context.features.values())).shape.rank > 2:
        yield "the only feature", False, lambda features: next(iter(features.values()))
    yield "one matrix", False, context.flatten
    yield "a dict of features", True, dict


def _compiled_loss(model: Any, head: Head) -> Callable[..., tf.Tensor] | None:
    if not (given := getattr(model, "loss", None)):
        return None
    if isinstance(given, Mapping | list | tuple) or len(head.parts) > 1:
        raise InputError(
            f'The Keras model "{model.name}" has a loss for several outputs, which cannot be '
            "honoured. Compile it with no loss, to train it on the head's."
        )
    function = tf.keras.losses.get(given)
    name = getattr(function, "__name__", None) or function.name
    one_hot = head.parts[0].head.task == "multiclass" and name.startswith("categorical")

    def loss(targets: tf.Tensor, predictions: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        if one_hot:
            targets = tf.one_hot(tf.cast(targets[:, 0], tf.int32), head.logits_dimension)
        shares = tf.math.divide_no_nan(weights, tf.reduce_mean(weights))
        if isinstance(function, tf.keras.losses.Loss):
            return function(targets, predictions, sample_weight=shares)
        return tf.reduce_mean(function(targets, predictions) * shares)

    return loss
