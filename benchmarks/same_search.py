"""The same search as adanet 0.9.0, and serving what it finds."""

import argparse
import dataclasses
import json
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from benchmarks import peers, synthetic

SHAPES = {
    "small": (32, 32, 64, 2000),
    "medium": (108, 128, 256, 2000),
    "large": (784, 256, 256, 1000),
}


# Our runs: what feeds each, and whether it trains the peer's candidates or follows its own winners.
RUNS = {
    "the same candidates": ("tf.data", True),
    "the same, `from_arrays`": ("from_arrays", True),
    "its own winners": ("tf.data", False),
}


def ours(folder, settings, run):
    import tensorflow as tf

    import adanet_tfx as adanet

    feed, follows_peer = RUNS[run]
    space = adanet.search_spaces.SimpleDNN(
        layer_size=settings["width"], initial_num_layers=1, learning_rate=1e-3, seed=0
    )

    class PeersCandidates(adanet.search_spaces.SimpleDNN):
        def generate_candidates(self, context):
            depth = [1, *settings["depths"]][context.iteration_number]
            return dataclasses.replace(space, initial_num_layers=depth).generate_candidates(
                dataclasses.replace(context, previous_ensemble=None)
            )

    data = dict(np.load(folder / "data.npz"))

    def input_fn(split):
        features, labels = {"x": data[f"{split}_x"]}, data[f"{split}_y"]
        if feed == "from_arrays":
            return adanet.from_arrays(features, labels, batch_size=settings["batch"])
        rows = tf.data.Dataset.from_tensor_slices((features, labels))
        if split == "train":
            rows = rows.shuffle(10_000, seed=0).repeat()
        return lambda: rows.batch(settings["batch"])

    estimator = adanet.Estimator(
        head=adanet.BinaryClassHead(),
        subnetwork_generator=PeersCandidates() if follows_peer else space,
        max_iteration_steps=settings["steps"],
        max_iterations=settings["iterations"],
        force_grow=True,
        evaluator=adanet.Evaluator(input_fn("selection")),
        model_dir=tempfile.mkdtemp(dir=folder),
    )
    train_input_fn, started = input_fn("train"), time.perf_counter()
    estimator.train(train_input_fn)
    seconds = time.perf_counter() - started
    metrics = estimator.evaluate(input_fn("test"))

    # Forward, and backward to the weights and to every layer's input but the first.
    flops = sum(
        2 * settings["batch"] * report.steps * (3 - (level == 0)) * np.prod(layer)
        for iteration in estimator.report().iterations
        for report in iteration.subnetworks
        for level, layer in enumerate(report.attributes.get("layers", ()))
    )
    square = tf.random.normal([2048, 2048])
    peak = 2 * 2048**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=4))
    return {
        "seconds": seconds,
        "accuracy": metrics["accuracy"],
        "architecture": metrics["architecture/adanet/ensembles"],
        "share_of_peak": float(flops / seconds / peak),
    }


def serving(folder, settings):
    """Times both exports of the peer's architecture in this one TensorFlow, in µs a call."""
    import tensorflow as tf
    from tensorflow.core.protobuf import config_pb2

    import adanet_tfx as adanet

    data = dict(np.load(folder / "data.npz"))
    depths = settings["depths"]
    winners = [
        after - before + (t > 0)
        for t, (before, after) in enumerate(zip([1, *depths], depths, strict=False))
    ]
    estimator = adanet.Estimator(
        adanet.BinaryClassHead(),
        adanet.search_spaces.SimpleDNN(layer_size=settings["width"], initial_num_layers=1),
        max_iteration_steps=10,
        max_iterations=len(depths),
        force_grow=True,
        replay_config=adanet.replay.Config(winners),
        model_dir=folder / "replay",
    ).train(adanet.from_arrays({"x": data["selection_x"]}, data["selection_y"]))
    assert [member.hparams["num_layers"] for member in estimator.report().members] == depths

    times = {}
    for name, path in (
        ("ours", estimator.export_saved_model(folder / "ours")),
        ("peer", settings["model"]),
    ):
        # A session runs a SavedModel as TensorFlow Serving does, with little Python around it.
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            signature = tf.compat.v1.saved_model.load(session, ["serve"], path).signature_def[
                "predict"
            ]
            # The public make_callable spends longer in Python than one row takes in the model.
            call = session._make_callable_from_options(
                config_pb2.CallableOptions(
                    feed=[signature.inputs["x"].name],
                    fetch=[signature.outputs["probabilities"].name],
                )
            )
            for batch in (1, 1024):
                x = data["test_x"][:batch]
                best = min(timeit.repeat(lambda: call(x), number=30, repeat=7))  # noqa: B023
                times[f"{name} {batch}"] = best / 30 * 1e6
    return times


def compare(shape, quick):
    inputs, width, batch, steps = SHAPES[shape]
    settings = {
        "width": width,
        "batch": batch,
        "steps": 50 if quick else steps,
        "iterations": 2 if quick else 5,
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "data.npz", **synthetic.dense(inputs))
        peer = (peers.python("adanet"), peers.script("adanet_search"))
        theirs = peers.run(*peer, folder, json.dumps(settings))
        given = (
            folder,
            json.dumps(settings | {"depths": _depths(theirs), "model": theirs["model"]}),
        )
        # A process for each, so that none starts with another's compiled kernels.
        child = (sys.executable, "-m", "benchmarks.same_search", "--child", *given)
        results = {run: peers.run(*child, run) for run in RUNS}
        served = peers.run(*child, "serving")
    name = f"{inputs}, {width}, {batch}"
    print(
        f"| {name} | adanet 0.9.0 | {theirs['seconds']:.1f} s | "
        f"| {theirs['accuracy']:.3f} | {_depths(theirs)} | |"
    )
    for run, result in results.items():
        print(
            f"| {name} | ours, {run} | {result['seconds']:.1f} s "
            f"| {theirs['seconds'] / result['seconds']:.1f} | {result['accuracy']:.3f} "
            f"| {_depths(result)} | {result['share_of_peak']:.0%} |",
            flush=True,
        )
    return [
        f"| {name} | {batch} | {peer:.0f} µs | {own:.0f} µs | {peer / own:.1f} |"
        for batch in (1, 1024)
        for peer, own in [(served[f"peer {batch}"], served[f"ours {batch}"])]
    ]


def _depths(result):
    return [int(name.split("_")[0]) for name in result["architecture"].strip("| ").split(" | ")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        folder, settings, job = Path(args.child[0]), json.loads(args.child[1]), args.child[2]
        print(json.dumps(ours(folder, settings, job) if job in RUNS else serving(folder, settings)))
        return
    print("| Shape | Who | `train()` | Times faster | Accuracy | Depths | Of peak FLOP/s |")
    print("|---|---|---|---|---|---|---|")
    served = [line for shape in args.shapes for line in compare(shape, args.quick)]
    print("\n| Shape | Rows a call | adanet 0.9.0 | Ours | Times faster |")
    print("|---|---|---|---|---|", *served, sep="\n")


if __name__ == "__main__":
    main()
