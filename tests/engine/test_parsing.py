"""From serialized examples to a model's inputs."""

import numpy as np
import pytest
import tensorflow as tf

from adanet_tfx.export import parsing
from adanet_tfx.features import MISSING_INTEGER, Feature

FEATURES = [
    Feature(name="a", kind="float"),
    Feature(name="b", kind="float"),
    Feature(name="pair", kind="float", shape=(2,)),
    Feature(name="count", kind="integer"),
    Feature(name="colour", kind="category"),
]
LISTS = {"count": "int64_list", "colour": "bytes_list"}


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
def traced(examples):
    return parsing.parse(examples, FEATURES, require_integers=False)


def example(row):
    message = tf.train.Example()
    for name, values in row.items():
        getattr(message.features.feature[name], LISTS.get(name, "float_list")).value.extend(values)
    return message.SerializeToString()


def parse(*rows):
    examples = tf.constant([example(row) for row in rows], tf.string)
    return {name: x.numpy() for name, x in traced(examples).items()}


def test_absent_and_empty_features_get_their_markers():
    found = parse(
        {"a": [1.5], "pair": [1, 2], "count": [7], "colour": [b"red"]},
        {"a": [], "count": [], "colour": []},
    )
    expected = {
        "a": [1.5, np.nan],
        "b": [np.nan, np.nan],
        "pair": [[1, 2], [np.nan, np.nan]],
        "count": [7, MISSING_INTEGER],
        "colour": [b"red", b""],
    }
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values)


def test_no_examples_give_no_rows():
    assert parse()["pair"].shape == (0, 2)


@pytest.mark.parametrize("row", [{"a": [1, 2]}, {"pair": [1, 2, 3, 4]}, {"pair": [1]}])
def test_a_wrong_number_of_values_is_an_error_and_never_shifts_a_column(row):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too_many_values|Key: pair"):
        parse(row)
