"""Serialized `tf.Example`s to a model's inputs, in a few ops however many features there are."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.features import STORAGE, Feature

_LISTS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


def parse(
    examples: tf.Tensor, features: Sequence[Feature], *, require_integers: bool
) -> dict[str, tf.Tensor]:
    """Returns each feature's values, with its marker where an example has none.

    CsvExampleGen writes a blank cell as an empty list, which only a feature of open length accepts.
    Its tensor is as wide as the batch's longest list, so one complete example is added to make
    that width 1.
    """
    markers = {kind: tf.constant(missing, stored) for kind, (stored, missing) in STORAGE.items()}
    if require_integers:
        markers["integer"] = tf.constant([], tf.int64)
    lengths = [1 if require_integers and f.kind == "integer" else None for f in features]
    none = tf.constant([], tf.string)
    parsed = tf.raw_ops.ParseExampleV2(
        serialized=tf.concat([examples, [_complete_example(features)]], axis=0),
        dense_keys=[feature.name for feature in features],
        dense_defaults=[markers[feature.kind] for feature in features],
        dense_shapes=[[length, *f.shape] for length, f in zip(lengths, features, strict=True)],
        **dict.fromkeys(("names", "sparse_keys", "ragged_keys"), none),
        **{name: [] for name in ("sparse_types", "ragged_value_types", "ragged_split_types")},
        num_sparse=0,
    ).dense_values

    alike: dict[Any, dict[str, tf.Tensor]] = defaultdict(dict)
    for feature, values in zip(features, parsed, strict=True):
        alike[feature.raw_dtype, feature.shape][feature.name] = values
    columns: dict[str, tf.Tensor] = {}
    for (dtype, shape), group in alike.items():
        joined = tf.ensure_shape(
            tf.concat(list(group.values()), axis=1)[:-1],
            [None, len(group), *shape],
            name="a_feature_has_too_many_values",
        )
        columns.update(zip(group, tf.unstack(tf.cast(joined, dtype), axis=1), strict=True))
    return columns


def _complete_example(features: Sequence[Feature]) -> bytes:
    example = tf.train.Example()
    for feature in features:
        stored = STORAGE[feature.kind][0]
        values = getattr(example.features.feature[feature.name], _LISTS[stored]).value
        values.extend([b"" if stored == "string" else 0] * int(np.prod(feature.shape)))
    return bytes(example.SerializeToString(deterministic=True))
