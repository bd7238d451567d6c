"""A function on threads of its own."""

import pytest
import tensorflow as tf

from adanet_tfx.training.threads import Confined


def test_each_call_runs_once_on_its_own_arguments():
    total = tf.Variable(0.0)

    @tf.function
    def add(parts, unused):
        return total.assign_add(parts["a"] * tf.reduce_sum(parts["b"]))

    def arguments(a):
        return {"a": tf.constant(float(a)), "b": tf.ones(2)}, None

    confined = Confined(add, arguments(100), threads=1)
    assert [float(confined(*arguments(a))) for a in (1, 2, 3)] == [2, 6, 12]
    assert float(total) == 12


def test_an_error_reaches_the_caller_with_its_type():
    checked = tf.function(lambda x: tf.debugging.check_numerics(x, "diverged"))
    confined = Confined(checked, [tf.constant(0.0)], threads=1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="diverged"):
        confined(tf.constant(float("nan")))
