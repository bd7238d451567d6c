"""Runs small seeded searches on this machine's hardware and on one CPU, and compares them."""

import argparse
import os
import sys
import tempfile
import time
import typing
from typing import Any

import numpy as np
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.distributed.options import Accelerator, RoundRobinStrategy
from adanet_tfx.training.precision import Precision


def _rows(count: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    x, plan = rng.normal(size=(count, 6)).astype(np.float32), rng.choice(["a", "b", "c"], count)
    odds = x[:, 0] + 2 * x[:, 1] * x[:, 2] + (plan == "a")
    return adanet.from_arrays({"x": x, "plan": plan}, rng.logistic(size=count) < odds)


def _search(space: adanet.subnetwork.Generator, folder: str, **options: Any) -> adanet.Estimator:
    return adanet.Estimator(
        adanet.BinaryClassHead(),
        space,
        max_iteration_steps=200,
        max_iterations=1,
        encoder=adanet.TableEncoder(),
        evaluator=adanet.Evaluator(_rows(4000, seed=1)),
        model_dir=tempfile.mkdtemp() if not folder else os.path.join(folder, type(space).__name__),
        **options,
    )


def _loss(estimator: adanet.Estimator) -> float:
    """Trains, and returns the log loss of the export on the CPU, or on other workers their own."""
    estimator.train(_rows(8000, seed=0))
    if not estimator.is_chief:
        return float(estimator.report().metrics["loss"])
    rows = _rows(4000, seed=1)
    with tempfile.TemporaryDirectory() as folder, tf.device("CPU:0"):
        model = tf.saved_model.load(estimator.export_saved_model(folder))
        inputs = {name: tf.constant(values) for name, values in rows.features.items()}
        logits = model.signatures["predict"](**inputs)["logits"].numpy()[:, 0]
    return float(np.mean(np.logaddexp(0, logits) - logits * rows.labels))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("accelerator", choices=typing.get_args(Accelerator))
    parser.add_argument("--tpu", help="a slice's hosts, as grpc://HOST:PORT,...")
    parser.add_argument("--precision", choices=typing.get_args(Precision), default="float32")
    parser.add_argument("--round-robin", action="store_true")
    parser.add_argument("--folder", help="with TF_CONFIG: a new folder that all workers share")
    options = vars(parser.parse_args())
    if options.pop("round_robin"):
        options["experimental_placement_strategy"] = RoundRobinStrategy()
    # Replicas draw other dropout masks, which only Tabular uses.
    spaces = {
        adanet.search_spaces.SimpleDNN(initial_num_layers=1, learning_rate=0.01): 0.01,
        adanet.search_spaces.Tabular(trees=False): 0.03,
    }
    try:
        searches = [_search(space, **options) for space in spaces]
    except adanet.InputError as error:
        print(error, file=sys.stderr)
        return 2
    os.environ.pop("TF_CONFIG", None)
    passed = True
    for search, (space, tolerance) in zip(searches, spaces.items(), strict=True):
        started = time.monotonic()
        loss, seconds = _loss(search), time.monotonic() - started
        alone = {"accelerator": "cpu", "experimental_placement_strategy": RoundRobinStrategy()}
        expected = _loss(_search(space, "", **alone))
        agrees = abs(loss - expected) <= tolerance * expected
        passed &= agrees
        print(
            f"{type(space).__name__} on {search.devices.description}: loss {loss:.5f} in "
            f"{seconds:.1f} s, against {expected:.5f} on one CPU. {'OK' if agrees else 'FAILED'}"
        )
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
