import dataclasses

import numpy as np
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.data import inputs, source
from adanet_tfx.training.feeds import FeedContext


def feed(input_fn, *, from_memory):
    encoder = adanet.Encoder([adanet.Feature(name="x", kind="float")])
    prepare = source.Preparer(encoder, adanet.RegressionHead())
    context = FeedContext(input_fn=input_fn, prepare=prepare, rng=np.random.default_rng(0), steps=2)
    if from_memory:
        table = source.with_ranks(prepare.collect(source.read(input_fn)), 0)
        context = dataclasses.replace(context, table=lambda: table, batch_size=5)
    return adanet.FeedHook().feed(context)


def numbered(start, stop):
    ids = np.arange(start, stop, dtype=np.float32)
    return {"x": ids}, ids


def test_the_last_block_is_padded_to_the_same_shape_and_masked():
    stream = feed(
        lambda: tf.data.Dataset.from_tensor_slices(numbered(0, 13)).batch(5), from_memory=False
    )
    whole, last = stream.next_block(), stream.next_block()
    assert stream.next_block() is None
    assert (whole.steps, last.steps) == (2, 1)
    assert whole.rows.targets.shape == last.rows.targets.shape
    assert np.asarray(last.rows.targets)[last.rows.weights > 0].tolist() == [10, 11, 12]


def test_rows_in_memory_and_rows_that_overflow_are_drawn_equally_often():
    def rest():
        return tf.data.Dataset.from_tensor_slices(numbered(20, 80)).repeat().batch(7)

    sample = adanet.from_arrays(*numbered(0, 20))
    both = dataclasses.replace(sample, overflow=inputs.Overflow(rest, 60))
    mixed = feed(both, from_memory=True)
    blocks = [mixed.next_block().rows for _ in range(24)]
    drawn = np.concatenate([block.targets[:, 0] for block in blocks])
    assert np.bincount(drawn.astype(int)).tolist() == [3] * 80
    assert all(block.ranks.shape == (10,) for block in blocks)


def test_the_autotuner_runs_only_for_a_dataset_that_asks_for_it():
    plain = tf.data.Dataset.from_tensor_slices(numbered(0, 4)).batch(2)
    options = tf.data.Options()
    options.autotune.enabled = True
    assert inputs.open_dataset(lambda: plain).options().autotune.enabled is False
    assert inputs.open_dataset(lambda: plain.with_options(options)).options().autotune.enabled
