import datetime

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from adanet_tfx import Feature, TableEncoder
from adanet_tfx.data import dates
from adanet_tfx.features import MISSING_INTEGER


def fitted(kind, values):
    encoder, features = TableEncoder(), [Feature(name="a", kind=kind)]
    encoder.restore(features, encoder.fit(features, {"a": values}))
    return lambda new: {k: v.numpy() for k, v in encoder({"a": tf.constant(new)}).items()}


@settings(max_examples=40)
@given(st.datetimes(datetime.datetime(1600, 1, 1), datetime.datetime(2400, 1, 1)))
def test_dates_agree_with_the_standard_library(moment):
    seconds, calendar = dates.parse(tf.constant([moment.isoformat(), moment.date().isoformat()]))
    since = moment - datetime.datetime(1970, 1, 1)
    np.testing.assert_allclose(seconds, [since.total_seconds(), since.days * 86400], 0, 1e-5)
    day = [moment.month, moment.day, moment.weekday(), moment.timetuple().tm_yday - 1]
    np.testing.assert_allclose(
        calendar, [[*day, moment.hour + moment.minute / 60], [*day, 0]], 1e-6
    )


def test_a_missing_date_is_missing_and_a_malformed_one_is_an_error():
    seconds, calendar = dates.parse(tf.constant([""]))
    assert np.isnan(seconds).all()
    assert np.isnan(calendar).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="01/02/2024"):
        dates.parse(tf.constant(["2024-01-02", "01/02/2024"]))


def test_large_integers_keep_their_differences():
    values = 2**50 + np.arange(101)
    numbers = fitted("integer", values)([2**50, 2**50 + 1, MISSING_INTEGER])["numbers"]
    np.testing.assert_array_equal(numbers[:, 0], [-50, -49, np.nan])


def test_scaling_is_robust_to_outliers_and_flags_what_is_missing():
    values = np.array([*range(101), 1e25, np.nan], np.float32)
    scaled = fitted("float", values)(np.float32([50.5, 101, np.inf, -1e38, np.nan]))["scaled"]
    expected = [[0, 0], [1 / np.sqrt(1 + 1 / 9), 0], [3, 0], [-3, 0], [0, 1]]
    np.testing.assert_allclose(scaled, expected, atol=1e-5)


@pytest.mark.parametrize("value", [7.0, np.nan])
def test_a_constant_or_empty_column_gives_finite_inputs(value):
    assert np.isfinite(fitted("float", np.full(5, value, "f"))([7.0, 9.0, np.nan])["scaled"]).all()


def test_categories_are_numbered_by_frequency_and_missing_is_one_of_them():
    encode = fitted("category", np.array(["é\n\0"] * 4 + [""] * 3 + ["b"] * 2 + ["once"], object))
    assert encode(["é\n\0", "", "b", "once", "new"])["categories"][:, 0].tolist() == [1, 2, 3, 0, 0]
