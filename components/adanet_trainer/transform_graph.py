"""A Transform graph as a function between dense tensors, for training and for the export alike."""

from collections.abc import Mapping, Sequence

import tensorflow as tf
import tensorflow_transform as tft

from adanet_tfx.errors import InputError
from adanet_tfx.features import STORAGE, Feature, Kind

Tensors = dict[str, tf.Tensor]


class TransformGraph(tf.Module):
    """Applies `preprocessing_fn` to raw features whose missing cells hold `STORAGE`'s markers.

    The graph is not given the label, so whatever it derives from the label is left out.

    Attributes:
        features: What it returns.
    """

    def __init__(self, path: str, raw_features: Sequence[Feature]) -> None:
        super().__init__()
        output = tft.TFTransformOutput(path)
        self._layer = output.transform_features_layer()
        specs = output.raw_feature_spec()
        self._shapes = {  # None where the graph takes a sparse tensor
            f.name: list(specs[f.name].shape) if hasattr(specs[f.name], "shape") else None
            for f in raw_features
        }
        signature = {
            f.name: tf.TensorSpec([None, *f.shape], STORAGE[f.kind][0]) for f in raw_features
        }
        traced = tf.function(self.__call__).get_concrete_function(signature)
        dates = {f.name for f in raw_features if f.kind == "date"}
        self.features = tuple(
            _feature(name, tensor, is_date=name in dates)
            for name, tensor in sorted(traced.structured_outputs.items())
        )

    def __call__(self, raw: Mapping[str, tf.Tensor]) -> Tensors:
        inputs = {
            name: _sparse(raw[name]) if shape is None else tf.reshape(raw[name], [-1, *shape])
            for name, shape in self._shapes.items()
        }
        return {name: _dense(value) for name, value in self._layer(inputs).items()}


def _kind(dtype: tf.DType) -> Kind:
    return "category" if dtype == tf.string else "float" if dtype.is_floating else "integer"


def _missing(dtype: tf.DType) -> tf.Tensor:
    stored, marker = STORAGE[_kind(dtype)]
    return tf.constant(marker, stored)


def _sparse(column: tf.Tensor) -> tf.SparseTensor:
    values = tf.reshape(column, [-1, 1])
    absent = (
        tf.math.is_nan(values) if values.dtype.is_floating else values == _missing(values.dtype)
    )
    indices = tf.where(~absent)
    return tf.SparseTensor(indices, tf.gather_nd(values, indices), tf.shape(values, tf.int64))


def _dense(value: tf.Tensor | tf.SparseTensor) -> tf.Tensor:
    missing = _missing(value.dtype)
    value = tf.cast(value, missing.dtype)
    if isinstance(value, tf.SparseTensor):
        one_per_row = tf.sparse.reset_shape(value, tf.stack([value.dense_shape[0], 1]))
        return tf.reshape(tf.sparse.to_dense(one_per_row, missing), [-1])
    return tf.reshape(value, [-1]) if value.shape[1:] == [1] else value


def _feature(name: str, tensor: tf.Tensor, *, is_date: bool) -> Feature:
    if not tensor.shape[1:].is_fully_defined():
        raise InputError(
            f'The output "{name}" of preprocessing_fn has no fixed shape. Give it one with '
            "tf.reshape or tft.sparse_tensor_to_dense_with_shape."
        )
    kind = "date" if is_date and tensor.dtype == tf.string else _kind(tensor.dtype)
    return Feature(name=name, kind=kind, shape=tuple(tensor.shape[1:]))
