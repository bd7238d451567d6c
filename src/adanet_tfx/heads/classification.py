"""The heads for classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

from adanet_tfx.errors import InputError
from adanet_tfx.heads.base import Array, SingleHead
from adanet_tfx.model_card import Task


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


def _log_loss(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    # Three ops where sigmoid_cross_entropy_with_logits has ten, and as stable.
    return tf.nn.softplus(logits) - logits * targets


def _log_odds(targets: Array, weights: Array) -> Array:
    """Half a row of each class keeps the odds finite where one class is absent."""
    positives = weights @ targets / weights.mean()
    return np.asarray(np.log((positives + 0.5) / (len(targets) - positives + 0.5)))
