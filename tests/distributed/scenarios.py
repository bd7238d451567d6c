"""Searches to run on several devices or workers: `python -m` this, with a folder and their names.

Each returns what the test compares with the same search on one device.
"""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.subnetwork import Outputs, Subnetwork
from tests.engine import toy

ROUND_ROBIN = {"experimental_placement_strategy": adanet.distributed.RoundRobinStrategy()}
WORKER = json.loads(os.environ.get("TF_CONFIG", "{}")).get("task", {}).get("index", 0)


def outcome(model):
    report = model.report()
    return {
        "devices": model.devices.description,
        "winners": [iteration.best.name for iteration in report.iterations],
        "loss": model.evaluate(toy.regression(seed=9))["loss"],
        "steps": [[one.steps for one in iteration.subnetworks] for iteration in report.iterations],
        "report": report.to_json(),
    }


def dnn(folder, hooks=(), **options):
    """Rows have weights, and no number of replicas here divides a batch."""
    features, labels = toy.points(600)
    features["w"] = np.random.default_rng(0).exponential(size=600).astype(np.float32)
    chosen, chosen_labels = toy.points(301, seed=1)
    model = toy.estimator(
        folder,
        adanet.search_spaces.SimpleDNN(layer_size=8, learning_rate=0.02, cross_connections=True),
        head=adanet.RegressionHead(weight_column="w"),
        evaluator=adanet.Evaluator(adanet.from_arrays(chosen | {"w": np.ones(301)}, chosen_labels)),
        early_stopping=adanet.EarlyStopping(every_steps=20, patience=2),
        max_iteration_steps=60,
        max_iterations=2,
        **options,
    )
    model.train(adanet.from_arrays(features, labels, batch_size=35), hooks=hooks)
    if not model.finished:
        return {"finished": False}
    report = model.report()
    return {
        "devices": model.devices.description,
        "winners": [iteration.best.name for iteration in report.iterations],
        "loss": report.metrics["loss"],
        "report": report.to_json(),
        "export": model.export_saved_model(folder / "export"),
    }


def dnn_round_robin(folder):
    return dnn(folder, **ROUND_ROBIN)


def tabular(folder, **options):
    """The default space, from an input that each worker shuffles its own way."""

    def input_fn():
        rows = tf.data.Dataset.from_tensor_slices(toy.points(300))
        return rows.shuffle(300, seed=WORKER).batch(64)

    options = {"max_iterations": 1, "max_iteration_steps": 40} | options
    model = toy.estimator(folder, adanet.search_spaces.Tabular(), **options)
    return outcome(model.train(input_fn))


def tabular_round_robin(folder):
    return tabular(folder, **ROUND_ROBIN)


def tabular_timed(folder):
    """What it proposes depends on the clock."""
    return tabular(folder, time_budget=20, max_iterations=2, max_iteration_steps=10)


def timed(folder):
    """Only the clock ends these candidates."""
    builders = [toy.Linear("shared"), toy.Linear("own", batch_size=16, seconds=0.5)]
    model = toy.estimator(folder, builders, time_budget=3, max_iterations=1)
    return outcome(model.train(toy.regression()))


def keras(folder):
    layers = tf.keras.layers
    network = tf.keras.Sequential([
        layers.Dense(8, "relu", kernel_initializer=tf.keras.initializers.GlorotUniform(1)),
        layers.Dense(1, kernel_initializer=tf.keras.initializers.GlorotUniform(2)),
    ])  # fmt: skip
    network.compile(tf.keras.optimizers.SGD(0.02, momentum=0.5))
    model = toy.estimator(
        folder, adanet.CandidatePool([network]), max_iteration_steps=40, max_iterations=1
    )
    return outcome(model.train(toy.regression()))


def flagged(folder):
    """The last worker's stream stops after six batches, and the others' go on."""
    features, labels = toy.points(640)
    last = len(json.loads(os.environ.get("TF_CONFIG", "{}")).get("cluster", {}).get("worker", "1"))
    flags = np.arange(640) >= (192 if last - 1 == WORKER else 640)
    features["x"][flags] = labels[flags] = np.nan
    model = toy.estimator(
        folder,
        [toy.Linear()],
        evaluator=adanet.Evaluator(toy.regression(seed=1)),
        encoder=adanet.Encoder(),
        max_iteration_steps=1000,
    )
    return outcome(model.train(toy.dataset(features | {adanet.STOPPING_SIGNAL: flags}, labels)))


def counted(folder):
    """Five candidates: which this worker trains, and how many selection rows it runs them on."""
    trained, scored, measured = set(), [], []

    class Counter(toy.Formula):
        def build_subnetwork(self, context):
            class Network(Subnetwork):
                def __call__(self, inputs):
                    scored.append(inputs.features["x"].shape[0] or 0)
                    return Outputs(inputs.features["x"][:, :1])

            return Network()

    class Watch(adanet.Hook):
        def after_steps(self, progress):
            trained.add(progress.name)

    def metric_fn(labels):
        measured.append(len(labels))
        return {"rows": len(labels)}

    model = toy.estimator(
        folder,
        [*(toy.Linear(f"linear{i}", rate=0.01 * (i + 1)) for i in range(4)), Counter("c", None)],
        evaluator=adanet.Evaluator(toy.regression(1001, seed=1)),
        metric_fn=metric_fn,
        max_iteration_steps=20,
        max_iterations=1,
        **ROUND_ROBIN,
    )
    model.train(toy.regression(), hooks=[Watch()])
    counts = {"scored": sum(n for n in scored if n > 1), "measured": list(measured)}
    return outcome(model) | counts | {"trained": sorted(trained)}


class Strike(adanet.Hook):
    """Does `action` on worker 1, in the middle of the second iteration."""

    every_steps = 10

    def __init__(self, action):
        self.action = action

    def after_steps(self, progress):
        if (WORKER, progress.iteration_number, progress.step) == (1, 1, 30):
            self.action()


def killed(folder):
    strike = Strike(lambda: os.kill(os.getpid(), signal.SIGKILL))
    return dnn(folder.with_name("restarted"), [strike], save_checkpoints_secs=1e-6)


def restarted(folder):
    first_steps = []

    class Watch(adanet.Hook):
        def after_steps(self, progress):
            first_steps.append([progress.iteration_number, progress.step])

    return dnn(folder, [Watch()]) | {"first_step": first_steps[0]}


def preempted(folder):
    stopped = dnn(folder, [Strike(lambda: os.kill(os.getpid(), signal.SIGTERM))])
    return dnn(folder) | {"stopped": stopped}


def failing(folder):
    return dnn(folder, [Strike(lambda: 1 / 0)], **ROUND_ROBIN)


def frozen(folder):
    strike = Strike(lambda: os.kill(os.getpid(), signal.SIGSTOP))
    return dnn(folder, [strike], worker_wait_timeout_secs=5)


def main(folder, devices, *names):
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_visible_devices([], "GPU")
    logical = [tf.config.LogicalDeviceConfiguration()] * int(devices)
    tf.config.set_logical_device_configuration(cpu, logical)
    toy.estimator(folder, [toy.LINE])  # joins, before a scenario makes a tensor
    results = {}
    for name in names:
        results[name] = globals()[name](Path(folder, name))
        Path(folder, f"results-{WORKER}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
