"""Stopping signals, SIGTERM, and feeds of the user's own."""

import dataclasses
import os
import signal

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx import files
from adanet_tfx.training.feeds import Feed
from tests.engine import toy

DNN = adanet.search_spaces.SimpleDNN(layer_size=8, initial_num_layers=1, dropout=0.1)


def padded(rows, real):
    """`real` rows, then flagged garbage for ever."""
    features, labels = toy.points(rows)
    flags = np.arange(rows) >= real
    features["x"][flags], labels[flags] = np.inf, np.nan
    stream = toy.dataset(features | {adanet.STOPPING_SIGNAL: flags[:, None]}, labels)
    return lambda: stream().concatenate(stream().skip(rows // 32 - 1).repeat())


def checkpoints(folder):
    """Every candidate's weights and optimiser state."""
    return {
        f"{path.relative_to(folder)}:{name}": array
        for path in sorted(folder.glob("training/**/*.npz"))
        for name, array in files.read_arrays(path).items()
    }


@pytest.mark.parametrize("real", [160, 171])
@pytest.mark.parametrize("iterations_per_loop", [None, 4])
def test_flagged_garbage_moves_neither_weights_nor_optimiser(tmp_path, real, iterations_per_loop):
    features, labels = toy.points(320)
    streams = {
        "padded": padded(320, real),
        "plain": toy.dataset({"x": features["x"][:real]}, labels[:real]),
    }
    for name, input_fn in streams.items():
        model = toy.estimator(
            tmp_path / name, DNN, max_iteration_steps=50, iterations_per_loop=iterations_per_loop
        )
        assert model.train(input_fn).global_step == -(-real // 32)
    found, expected = (checkpoints(tmp_path / name) for name in streams)
    assert len(expected) == 3 * (4 + 6)  # each variable of both networks, and its two moments
    np.testing.assert_equal(found, expected)


def test_a_later_train_carries_on(tmp_path):
    def model():
        return toy.estimator(tmp_path, [toy.Linear()], max_iteration_steps=8, max_iterations=1)

    assert not model().train(padded(320, 160)).finished
    later = model().train(padded(320, 160))
    assert later.finished
    assert later.global_step == 8


def test_nothing_is_read_after_a_flagged_batch(tmp_path):
    def batches():
        features, labels = toy.points(32)
        for real in (32, 10):
            yield features | {adanet.STOPPING_SIGNAL: np.arange(32) >= real}, labels
        raise AssertionError("a live stream would block here")

    specs = tf.nest.map_structure(lambda a: tf.TensorSpec(a.shape, a.dtype), next(batches()))
    model = toy.estimator(tmp_path, [toy.Linear()], max_iteration_steps=8)
    model.train(lambda: tf.data.Dataset.from_generator(batches, output_signature=specs))
    assert model.global_step == 2
    assert model.report().skill.rows == 42


def test_a_feed_hook_can_stop_on_a_signal_of_its_own(tmp_path):
    class TwoBlocks(Feed):
        def __init__(self, feed):
            super().__init__()
            self.blocks = iter([feed.next_block(), feed.next_block()])

        def next_block(self):
            return next(self.blocks, None)

    class Hook(adanet.FeedHook):
        def feed(self, context):
            return TwoBlocks(super().feed(dataclasses.replace(context, steps=3)))

    model = toy.estimator(tmp_path, [toy.Linear()], max_iteration_steps=50, feed_hook=Hook())
    assert model.train(toy.regression()).global_step == 6
    assert model.train(toy.regression()).global_step == 12


def test_sigterm_checkpoints_and_the_search_resumes_as_if_never_stopped(tmp_path):
    class Preempt(adanet.Hook):
        every_steps = 10

        def after_steps(self, progress):
            if progress.global_step == 60:
                os.kill(os.getpid(), signal.SIGTERM)

    def model(name):
        return toy.estimator(tmp_path / name, DNN, max_iteration_steps=40, max_iterations=2)

    heard = []
    earlier = signal.signal(signal.SIGTERM, own := lambda *_: heard.append(True))
    try:
        assert not model("stopped").train(toy.regression(), hooks=[Preempt()]).finished
    finally:
        assert signal.signal(signal.SIGTERM, earlier) is own
    assert heard
    assert checkpoints(tmp_path / "stopped")

    resumed, whole = (model(name).train(toy.regression()) for name in ("stopped", "whole"))
    np.testing.assert_array_equal(*(toy.predicted(m, toy.regression()) for m in (resumed, whole)))


def test_a_resumed_iteration_proposes_what_it_did_whatever_the_clock_says(tmp_path):
    told = []

    class TimeAware(adanet.subnetwork.Generator):
        def generate_candidates(self, context):
            told.append(context.seconds_left)
            return [toy.Linear()]

    for _ in range(2):
        model = toy.estimator(tmp_path, TimeAware(), max_iteration_steps=20, time_budget=600)
        model.train(toy.regression(), steps=5)
    assert len(told) >= 2
    assert len(set(told)) == 1
