"""Encoders: the preprocessing that is fitted once, shared by all members and exported with them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx.errors import InputError
from adanet_tfx.features import Feature

Tensors = Mapping[str, tf.Tensor]


class Encoder(tf.Module):
    """Passes features through, with floats as float32. Subclasses learn from the training rows.

    Args:
        features: The model's inputs. By default, all that the training input has but the weights.
    """

    fit_rows = 0  # How many training rows `fit` would like to see.

    def __init__(self, features: Sequence[Feature] | None = None) -> None:
        super().__init__(name="encoder")
        self.features = None if features is None else tuple(features)

    def fit(
        self, features: Sequence[Feature], sample: Mapping[str, Any]
    ) -> dict[str, NDArray[Any]]:
        """Returns what there is to learn from `sample`, for `restore` and for storage."""
        return {}

    def restore(self, features: Sequence[Feature], learned: Mapping[str, NDArray[Any]]) -> None:
        self.features = tuple(features)

    def __call__(self, raw: Tensors) -> dict[str, tf.Tensor]:
        return {
            f.name: tf.cast(raw[f.name], tf.float32) if f.kind == "float" else raw[f.name]
            for f in self.features or ()
        }

    def flatten(self, encoded: Tensors) -> tf.Tensor:
        """Returns encoded features as one float32 matrix, in the order of their names."""
        columns = []
        for name, tensor in sorted(encoded.items()):
            if tensor.dtype == tf.string:
                raise InputError(
                    f'Feature "{name}" holds text. Pass encoder=TableEncoder() to the Estimator.'
                )
            if tensor.shape.rank != 2:
                tensor = tf.reshape(tensor, [-1, int(np.prod(tensor.shape[1:]))])
            columns.append(tf.cast(tensor, tf.float32))
        return tf.concat(columns, axis=1) if len(columns) > 1 else columns[0]
