"""A table's encoded columns as the input of a bag of networks."""

from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data.table_encoder import MAX_ONE_HOT, QUANTILES, TableEncoder
from adanet_tfx.subnetwork import BuildContext

# Constant inputs do the work of biases, whose broadcasts would take a fifth of each step.
_CONSTANTS = 2
_VECTOR_SIZE = 8
# Adam touches every vector at every step, so only about this many common values get one.
_MOST_VECTORS = 4000
# Past this, each number gets fewer bins.
_MOST_RAMPS = 1024


def width(encoder: TableEncoder, bins: int) -> int:
    """Returns the number of inputs that an `Embedding` gives."""
    ramps = sum(len(edges) - 1 for edges in _edges(encoder, bins).values())
    return encoder.width + ramps + _CONSTANTS + len(_embedded(encoder)) * _VECTOR_SIZE


class Embedding(tf.Module):
    """The flattened columns, with more for the numbers and for the categories of many values.

    A number is also given as ramps between `bins` of its quantiles: the piecewise-linear encoding
    of Gorishniy et al. Such a category also gets a learned vector, in each fold.
    """

    def __init__(self, context: BuildContext, *, folds: int, bins: int) -> None:
        super().__init__(name="embedding")
        encoder = context.encoder
        assert isinstance(encoder, TableEncoder)
        self.width, self._as_matrix = width(encoder, bins), context.flatten

        edges = _edges(encoder, bins)
        lows = np.concatenate([[], *(edge[:-1] for edge in edges.values())])
        spans = np.concatenate([[], *map(np.diff, edges.values())]).clip(1e-6)
        counts = [len(edge) - 1 for edge in edges.values()]
        self._ramp_columns = np.repeat(list(edges), counts).astype(np.int32)
        self._ramp_middles = (lows + spans / 2).astype(np.float32)
        self._ramp_slopes = (1 / spans).astype(np.float32)

        self._id_columns = _embedded(encoder)
        most = max(2 * MAX_ONE_HOT, _MOST_VECTORS // max(len(self._id_columns), 1))
        self._id_counts = encoder.cardinalities[self._id_columns].clip(max=most).astype(np.int32)
        sizes = np.tile(self._id_counts, folds)
        self._id_starts = (sizes.cumsum() - sizes).reshape(folds, 1, -1).astype(np.int32)
        if len(self._id_columns):
            vectors = context.rng.normal(0, 0.05, (sizes.sum(), _VECTOR_SIZE))
            self.vectors = tf.Variable(vectors.astype(np.float32), name="embeddings")

    def fixed(self, features: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the part that has no weights, which the folds share, and the ids to look up."""
        scaled = features["scaled"]
        # Gathering rows copies them whole; gathering columns would move a number at a time.
        repeated = tf.transpose(tf.gather(tf.transpose(scaled), self._ramp_columns))
        ramps = tf.clip_by_value((repeated - self._ramp_middles) * self._ramp_slopes, -0.5, 0.5)
        constants = tf.ones([tf.shape(scaled)[0], _CONSTANTS])
        ids = tf.gather(features["categories"], self._id_columns, axis=1)
        dense = tf.concat([self._as_matrix(features), ramps, constants], axis=1)
        return dense, tf.where(ids < self._id_counts, ids, 0)

    def __call__(self, dense: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """From the two parts of `fixed`, each with a leading axis of folds."""
        if not len(self._id_columns):
            return dense
        vectors = tf.gather(self.vectors, ids + self._id_starts)
        size = len(self._id_columns) * _VECTOR_SIZE
        return tf.concat([dense, tf.reshape(vectors, [len(self._id_starts), -1, size])], axis=2)


def _edges(encoder: TableEncoder, bins: int) -> dict[int, Any]:
    # A column with two values gains nothing from bins.
    varied = [i for i, row in enumerate(encoder.quantiles) if len(np.unique(row)) > 2]
    bins = min(bins, _MOST_RAMPS // max(len(varied), 1))
    levels = np.linspace(0, QUANTILES, bins + 1).round().astype(int)
    return {i: np.unique(encoder.quantiles[i, levels]) for i in varied if bins > 1}


def _embedded(encoder: TableEncoder) -> Any:
    return np.flatnonzero(encoder.cardinalities > MAX_ONE_HOT + 1).astype(np.int32)
