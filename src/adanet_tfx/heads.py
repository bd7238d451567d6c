"""Heads: what the logits mean, and the loss that they are trained and mixed on."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx import metrics
from adanet_tfx.errors import InputError
from adanet_tfx.model_card import HeadCard, Task

Array = NDArray[Any]


@dataclass(frozen=True)
class Part:
    """One objective, and the columns of the logits, targets and weights that belong to it."""

    head: "SingleHead"
    logits: slice
    targets: slice
    index: int = 0
    loss_weight: float = 1.0
    prefix: str = ""


class Head:
    """One or more objectives over a single matrix of logits.

    Throughout the engine `logits` is [rows, logits_dimension], `targets` is the labels as float32
    columns, and `weights` is [rows, parts].
    """

    parts: tuple[Part, ...]
    logits_dimension: int
    metric_aliases: Mapping[str, str] = {}  # further names for its metrics

    def encode(self, labels: Any) -> Array:
        """Returns the targets for a batch of labels."""
        columns = [p.head.targets(np.asarray(self._labels_of(p, labels))) for p in self.parts]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def example_weights(self, features: Mapping[str, Any], rows: int) -> Array:
        weights = np.ones((rows, len(self.parts)), np.float32)
        for part in self.parts:
            if (name := part.head.weight_column) is None:
                continue
            if name not in features:
                raise InputError(f'The weight column "{name}" is not among the features.')
            weights[:, part.index] = np.reshape(features[name], rows)
            if not np.all(np.isfinite(weights) & (weights >= 0)):
                raise InputError(f'The weight column "{name}" has a negative or missing value.')
        return weights

    def loss(self, logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Returns the sum over parts of each one's weighted mean loss."""
        if isinstance(self, SingleHead):
            # Slicing would add a dozen ops, and their gradients, to every step.
            return _weighted_mean(self.row_losses(logits, targets), weights)
        return sum(
            p.loss_weight
            * p.head.loss(logits[:, p.logits], targets[:, p.targets], weights[:, p.index])
            for p in self.parts
        )

    def imitation_loss(
        self, logits: tf.Tensor, teacher: tf.Tensor, weights: tf.Tensor
    ) -> tf.Tensor:
        """Returns the loss with a teacher's predictions in the place of the labels."""
        return sum(
            p.loss_weight
            * _weighted_mean(
                p.head.imitation_losses(logits[:, p.logits], teacher[:, p.logits]),
                weights[:, p.index],
            )
            for p in self.parts
        )

    def predictions(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            part.prefix + name: value
            for part in self.parts
            for name, value in part.head.outputs(logits[:, part.logits]).items()
        }

    def metrics(self, logits: Array, targets: Array, weights: Array) -> dict[str, float]:
        found = {
            p.prefix + name: value
            for p in self.parts
            for name, value in metrics.summarize(
                p.head.task, logits[:, p.logits], targets[:, p.targets], weights[:, p.index]
            ).items()
        }
        losses = (p.loss_weight * found.get(f"{p.prefix}loss", np.nan) for p in self.parts)
        found["loss"] = float(sum(losses))
        return found | {new: found[old] for new, old in self.metric_aliases.items() if old in found}

    def constant_logits(self, targets: Array, weights: Array) -> Array:
        """Returns the best prediction that ignores the features."""
        constants = [
            p.head.best_constant(targets[:, p.targets], weights[:, p.index].astype(np.float64))
            for p in self.parts
        ]
        return np.concatenate(constants)

    def cards(self, constant_logits: Sequence[float]) -> tuple[HeadCard, ...]:
        return tuple(
            HeadCard(
                name=part.head.name,
                task=part.head.task,
                logits_dimension=part.head.logits_dimension,
                classes=part.head.classes,
                weight_column=part.head.weight_column,
                loss_weight=part.loss_weight,
                constant_logits=tuple(constant_logits[part.logits]),
            )
            for part in self.parts
        )

    def join(self, logits: Any) -> tf.Tensor:
        """Returns logits as one float32 matrix, given as such, as a vector or by head name."""
        if isinstance(logits, Mapping):
            if missing := [p.head.name for p in self.parts if p.head.name not in logits]:
                raise InputError(f"The outputs {list(logits)} hold no logits for {missing}.")
            return tf.concat([self.join(logits[p.head.name]) for p in self.parts], axis=1)
        return tf.cast(logits[:, None] if len(logits.shape) == 1 else logits, tf.float32)

    def _labels_of(self, part: Part, labels: Any) -> Any:
        if not (part.prefix or isinstance(labels, Mapping)):
            return labels
        if not isinstance(labels, Mapping) or part.head.name not in labels:
            raise InputError(f'The labels must be a dict with an entry "{part.head.name}".')
        return labels[part.head.name]


class SingleHead(Head, abc.ABC):
    """A head with one objective."""

    task: Task
    classes: tuple[str, ...] = ()

    def __init__(self, logits: int, targets: int, name: str, weight_column: str | None) -> None:
        self.name = name
        self.weight_column = weight_column
        self.logits_dimension = logits
        self.targets_dimension = targets
        self.parts = (Part(self, slice(0, logits), slice(0, targets)),)

    def targets(self, labels: Array) -> Array:
        columns = labels.reshape(len(labels), -1)
        if columns.dtype.kind not in "biuf":
            raise InputError(f'Label "{self.name}" holds text where numbers are expected.')
        if columns.shape[1] != self.targets_dimension:
            raise InputError(
                f'Label "{self.name}" has {columns.shape[1]} values a row; '
                f"its head expects {self.targets_dimension}."
            )
        if not np.isfinite(columns).all():
            raise InputError(f'Label "{self.name}" holds NaN or Inf.')
        return columns

    @abc.abstractmethod
    def row_losses(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor: ...

    def imitation_losses(self, logits: tf.Tensor, teacher: tf.Tensor) -> tf.Tensor:
        if self.task == "multiclass":
            return -tf.reduce_sum(tf.nn.softmax(teacher) * tf.nn.log_softmax(logits), axis=1)
        return self.row_losses(
            logits, teacher if self.task == "regression" else tf.sigmoid(teacher)
        )

    @abc.abstractmethod
    def outputs(self, logits: tf.Tensor) -> dict[str, tf.Tensor]: ...

    @abc.abstractmethod
    def best_constant(self, targets: Array, weights: Array) -> Array: ...


class RegressionHead(SingleHead):
    """Mean squared error. The logits are the predictions, in the label's units."""

    task = "regression"

    def __init__(
        self, label_dimension: int = 1, *, name: str = "label", weight_column: str | None = None
    ) -> None:
        super().__init__(label_dimension, label_dimension, name, weight_column)

    def row_losses(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.square(logits - targets), axis=1)

    def outputs(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"logits": logits, "predictions": logits}

    def best_constant(self, targets: Array, weights: Array) -> Array:
        return np.asarray(weights @ targets / weights.sum())


class MultiLabelHead(SingleHead):
    """Independent yes-or-no labels, given as a multi-hot row. The loss is their mean log loss."""

    task: Task = "multilabel"

    def __init__(
        self, n_classes: int, *, name: str = "label", weight_column: str | None = None
    ) -> None:
        super().__init__(n_classes, n_classes, name, weight_column)

    def targets(self, labels: Array) -> Array:
        columns = super().targets(labels)
        if columns.min() < 0 or columns.max() > 1:
            raise InputError(f'Label "{self.name}" must hold 0 or 1 for each class.')
        return columns

    def row_losses(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(_log_loss(logits, targets), axis=1)

    def outputs(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"logits": logits, "probabilities": tf.sigmoid(logits)}

    def best_constant(self, targets: Array, weights: Array) -> Array:
        return _log_odds(targets, weights)


class _Classifier(SingleHead):
    """One class a row: its index, or its entry in a vocabulary of names or of numbers."""

    def __init__(
        self,
        n_classes: int,
        logits: int,
        name: str,
        weight_column: str | None,
        vocabulary: Sequence[Any] | None,
    ) -> None:
        super().__init__(logits, 1, name, weight_column)
        self._vocabulary = np.array(range(n_classes) if vocabulary is None else vocabulary)
        self.classes = tuple(tf.compat.as_str_any(entry) for entry in self._vocabulary.tolist())
        if n_classes < 2 or not len(self.classes) == len(set(self.classes)) == n_classes:
            raise InputError(
                f'Label "{name}" needs {max(n_classes, 2)} distinct classes; got {self.classes}.'
            )

    def targets(self, labels: Array) -> Array:
        given = labels
        if labels.dtype.kind in "OSU":
            names = pa.array(labels.ravel()).cast(pa.string())
            found = pc.index_in(names, value_set=pa.array(self.classes))
            labels = pc.fill_null(found, -1).to_numpy().reshape(labels.shape)
        elif self._vocabulary.dtype.kind in "biuf":
            order = np.argsort(self._vocabulary)
            nearest = order.take(np.searchsorted(self._vocabulary[order], labels), mode="clip")
            labels = np.where(self._vocabulary[nearest] == labels, nearest, -1)
        indices = super().targets(labels)
        if np.any(unknown := (indices < 0) | (indices >= len(self.classes)) | (indices % 1 != 0)):
            raise InputError(
                f'Label "{self.name}" holds {given.item(unknown.argmax())!r}, which is not one '
                f"of its {len(self.classes)} classes. Give the head a label_vocabulary with it."
            )
        return indices

    def _class_outputs(self, logits: tf.Tensor, scores: tf.Tensor) -> dict[str, tf.Tensor]:
        class_ids = tf.argmax(scores, axis=1)[:, None]
        return {
            "logits": logits,
            "probabilities": tf.nn.softmax(scores),
            "class_ids": class_ids,
            "classes": tf.gather(list(self.classes), class_ids),
        }


class BinaryClassHead(_Classifier):
    """Log loss on one logit: that of the second class."""

    task = "binary"

    def __init__(
        self,
        *,
        name: str = "label",
        weight_column: str | None = None,
        label_vocabulary: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(2, 1, name, weight_column, label_vocabulary)

    def row_losses(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return tf.reshape(_log_loss(logits, targets), [-1])

    def outputs(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = tf.concat([tf.zeros_like(logits), logits], axis=1)
        return self._class_outputs(logits, scores) | {"logistic": tf.sigmoid(logits)}

    def best_constant(self, targets: Array, weights: Array) -> Array:
        return _log_odds(targets, weights)


class MultiClassHead(_Classifier):
    """Softmax cross-entropy."""

    task = "multiclass"

    def __init__(
        self,
        n_classes: int,
        *,
        name: str = "label",
        weight_column: str | None = None,
        label_vocabulary: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(n_classes, n_classes, name, weight_column, label_vocabulary)

    def row_losses(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        indices = tf.cast(tf.reshape(targets, [-1]), tf.int32)
        return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=indices)[0]

    def outputs(self, logits: tf.Tensor) -> dict[str, tf.Tensor]:
        return self._class_outputs(logits, logits)

    def best_constant(self, targets: Array, weights: Array) -> Array:
        counts = np.bincount(targets[:, 0].astype(int), weights / weights.mean(), len(self.classes))
        return np.asarray(np.log((counts + 0.5) / (counts + 0.5).sum()))


class MultiHead(Head):
    """Several objectives in one model. Labels are a dict by head name, outputs `{name}/{key}`."""

    def __init__(
        self, heads: Sequence[SingleHead], head_weights: Sequence[float] | None = None
    ) -> None:
        names = [head.name for head in heads]
        if not heads or len(set(names)) < len(names):
            raise InputError(f"MultiHead needs heads with distinct names; got {names}.")
        loss_weights = [1.0] * len(heads) if head_weights is None else head_weights
        if len(loss_weights) != len(heads) or min(loss_weights) <= 0:
            raise InputError(f"Give one positive weight for each head; got {head_weights}.")
        logits = np.cumsum([0, *(head.logits_dimension for head in heads)]).tolist()
        targets = np.cumsum([0, *(head.targets_dimension for head in heads)]).tolist()
        self.logits_dimension = logits[-1]
        self.parts = tuple(
            Part(h, slice(*logits[i : i + 2]), slice(*targets[i : i + 2]), i, w, f"{h.name}/")
            for i, (h, w) in enumerate(zip(heads, loss_weights, strict=True))
        )


def _weighted_mean(losses: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    flat = tf.reshape(weights, [-1])
    return tf.reduce_sum(losses * tf.math.divide_no_nan(flat, tf.reduce_sum(flat)))


def _log_loss(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    # Three ops where sigmoid_cross_entropy_with_logits has ten, and as stable.
    return tf.nn.softplus(logits) - logits * targets


def _log_odds(targets: Array, weights: Array) -> Array:
    """Half a row of each class keeps the odds finite where one class is absent."""
    positives = weights @ targets / weights.mean()
    return np.asarray(np.log((positives + 0.5) / (len(targets) - positives + 0.5)))
