"""The head for numbers."""

import numpy as np
import tensorflow as tf

from adanet_tfx.heads.base import Array, SingleHead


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
