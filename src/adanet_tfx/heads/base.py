"""What every head does, and how several objectives share one matrix of logits."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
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
