"""One process, with the CPU split into logical devices."""

import json
import logging

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.distributed.replicas import split
from adanet_tfx.subnetwork import Inputs, TrainingBatch
from tests.distributed import processes
from tests.engine import toy

SCENARIOS = {2: ["dnn", "keras", "flagged", "tabular"], 4: ["dnn", "dnn_round_robin", "counted"]}


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    return {
        count: processes.results(tmp_path_factory.mktemp("devices"), *names, devices=count)[0]
        for count, names in SCENARIOS.items()
    }


@pytest.mark.parametrize(("count", "name"), [(2, "dnn"), (4, "dnn"), (2, "keras"), (2, "flagged")])
def test_replicas_find_what_one_device_finds(on, alone, count, name):
    found = on[count][name]
    assert found["devices"] == f"{count} CPU devices, with MirroredStrategy"
    assert found["winners"] == alone(name)["winners"]
    assert found["loss"] == pytest.approx(alone(name)["loss"], rel=1e-3)


def test_round_robin_finds_what_one_device_finds(on, alone):
    found = on[4]["dnn_round_robin"]
    assert found["devices"] == "4 CPU devices, with RoundRobinStrategy"
    assert found["winners"] == alone("dnn")["winners"]
    assert found["loss"] == pytest.approx(alone("dnn")["loss"], rel=1e-5)
    assert on[4]["counted"]["steps"] == [[20, 20, 20, 20, 0]]


def test_the_default_space_trains_on_replicas(on, alone):
    # Replicas draw other dropout masks, so the two agree only as two seeds would.
    assert on[2]["tabular"]["loss"] == pytest.approx(alone("tabular")["loss"], rel=0.25)


def test_a_model_trained_on_replicas_serves_on_one_cpu(on, alone):
    x = tf.constant(toy.points(20)[0]["x"])
    served, expected = (
        tf.saved_model.load(result["export"]).signatures["predict"](x=x)["logits"]
        for result in (on[4]["dnn"], alone("dnn"))
    )
    np.testing.assert_allclose(served, expected, atol=1e-2)


@pytest.mark.parametrize(("rows", "replicas"), [(8, 4), (7, 3), (2, 4)])
def test_shares_of_a_batch_hold_each_row_once(rows, replicas):
    ids = tf.range(rows, dtype=tf.float32)[:, None]
    batch = TrainingBatch(Inputs({"id": ids}, {}), ids, tf.ones_like(ids))
    shares = [split(batch, replica, replicas) for replica in range(replicas)]
    assert len({tuple(share.targets.shape) for share in shares}) == 1
    counted = np.concatenate([s.inputs.features["id"][s.weights > 0] for s in shares])
    assert counted.tolist() == list(range(rows))


def test_the_choice_is_logged(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "adanet_tfx"):
        toy.estimator(tmp_path, [toy.LINE], accelerator="cpu")
    assert "Training in float32 on one CPU." in caplog.text


@pytest.mark.parametrize("kind", ["gpu", "tpu"])
def test_an_absent_accelerator_is_an_error(tmp_path, kind):
    if tf.config.list_physical_devices(kind.upper()):
        pytest.skip(f"This machine has a {kind}.")
    with pytest.raises(adanet.InputError, match=f"A {kind.upper()} was asked for"):
        toy.estimator(tmp_path, [toy.LINE], accelerator=kind)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accelerator": "cuda"}, "accelerator is one of"),
        ({"precision": "float16"}, "precision is one of"),
        ({"tpu": "local"}, "A TPU was asked for"),
        ({"tpu": "a-name"}, "grpc://HOST:PORT"),
        ({"iterations_per_loop": 0}, "must be positive"),
        ({"feed_hook": adanet.FeedHook}, "must be an instance of FeedHook"),
        ({"experimental_placement_strategy": "round_robin"}, "instance of PlacementStrategy"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(adanet.InputError, match=message):
        toy.estimator(tmp_path, [toy.LINE], **options)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{", "does not describe a cluster"),
        (json.dumps({"cluster": {"ps": ["127.0.0.1:1"]}}), "no parameter servers"),
        (processes.tf_config(["127.0.0.1:1", "127.0.0.1:2"], 2), "is not one of its"),
    ],
)
def test_a_bad_tf_config_is_refused(tmp_path, monkeypatch, config, message):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(adanet.InputError, match=message):
        toy.estimator(tmp_path, [toy.LINE])


def test_a_worker_that_never_comes_is_named(tmp_path, monkeypatch):
    workers = processes.addresses(2)
    monkeypatch.setenv("TF_CONFIG", processes.tf_config(workers, 0))
    with pytest.raises(adanet.distributed.WorkerLostError, match=f"{workers[1]}.* did not join"):
        toy.estimator(tmp_path, [toy.LINE], worker_wait_timeout_secs=0.3)
