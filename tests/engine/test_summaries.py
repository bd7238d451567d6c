"""What TensorBoard is given, and what it shows."""

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

import adanet_tfx as adanet
from tests.engine import toy

DATA = toy.regression()
ENSEMBLE = "adanet/adanet_weighted_ensemble"


class Chatty(toy.Linear):
    def build_subnetwork(self, context):
        network = super().build_subnetwork(context)
        network.summarize = lambda: tf.summary.scalar("own/bias", network.bias[0])
        return network


def search(folder, **options):
    generator = toy.Schedule([Chatty("chatty"), toy.NOISE], [toy.PRODUCT, toy.Linear("a/b")])
    model = toy.estimator(folder, generator, max_iteration_steps=20, adanet_beta=0.01, **options)
    model.train(DATA).evaluate(DATA, name="test")
    return model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return search(tmp_path_factory.mktemp("model"), save_summary_steps=10)


def read(model):
    events = EventMultiplexer().AddRunsFromDirectory(model.model_dir)
    return events.Reload()


def series(events, run, tag):
    return {e.step: tf.make_ndarray(e.tensor_proto) for e in events.Tensors(run, tag)}


def test_each_candidate_has_a_run_with_shared_tags(model):
    events, iterations = read(model), model.report().iterations
    runs = events.Runs()
    assert {run for run in runs if run.startswith("ensemble/")} == {
        f"ensemble/{ensemble.name.replace('/', '%2F')}"
        for i in iterations
        for ensemble in i.ensembles
    }
    assert all("loss" in tags["tensors"] for tags in runs.values())
    assert list(series(events, "subnetwork/t0_chatty", "own/bias")) == [10, 20]
    assert series(events, "subnetwork/t1_a%2Fb", "iteration_step/adanet/iteration_step") == {
        30: 10,
        40: 20,
    }
    noise = iterations[0].subnetworks[1].metrics["loss"]
    assert series(events, "subnetwork/t0_noise/eval", "loss") == {20: pytest.approx(noise)}
    assert series(events, "eval_test", "loss") == {40: pytest.approx(model.evaluate(DATA)["loss"])}


def test_the_root_run_follows_the_winner(model):
    events, weights = read(model), np.abs(list(toy.weights(model).values()))
    assert series(events, ".", "architecture/adanet") == {
        20: b"| chatty |",
        40: b"| chatty | product |",
    }
    assert series(events, ".", "iteration/adanet/iteration") == {20: 0, 40: 1}
    for tag, value in {
        f"mixture_weight_norms/{ENSEMBLE}/subnetwork_1": weights[1],
        f"mixture_weight_fractions/{ENSEMBLE}/subnetwork_1": weights[1] / weights.sum(),
        f"complexity_regularization/{ENSEMBLE}": 0.01 * weights.sum(),
    }.items():
        assert series(events, ".", tag)[40] == pytest.approx(value, rel=1e-5)
    assert series(events, ".", f"mixture_weights/{ENSEMBLE}")[40][:, 2].sum() == 2
    assert "t0_chatty/matmul" in {node.name for node in events.Graph(".").node}


def test_summaries_can_be_turned_off(tmp_path):
    model = search(tmp_path, enable_ensemble_summaries=False, enable_subnetwork_summaries=False)
    assert set(read(model).Runs()) == {".", "eval_test"}


@pytest.mark.skipif(not hasattr(tf, "estimator"), reason="needs tensorflow-estimator")
def test_a_pooled_estimators_own_summaries_go_to_its_run(tmp_path):
    canned = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x", 4)])
    model = adanet.AutoEnsembleEstimator(
        adanet.RegressionHead(), {"canned": canned}, 5, model_dir=tmp_path, max_iterations=1
    ).train(DATA)
    tags = read(model).Runs()["subnetwork/t0_canned"]["tensors"]
    assert "loss" in tags
    assert any("fraction_of_zero_weights" in tag for tag in tags)
