"""One search with each kind of candidate and of mixture weight, and what its model costs to use."""

import dataclasses
import tempfile
import time

import keras
import numpy as np
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.interop.tf_estimator import api
from adanet_tfx.saved_model import ExportedModel
from benchmarks import synthetic

INPUTS, WIDTH, DEPTHS = 108, 128, (1, 2)


def keras_model(depth):
    hidden = [keras.layers.Dense(WIDTH, "relu") for _ in range(depth)]
    return keras.Sequential([keras.Input([INPUTS]), *hidden, keras.layers.Dense(1)])


def canned_estimator(depth):
    columns = [tf.feature_column.numeric_column("x", [INPUTS])]
    return tf.estimator.DNNClassifier([WIDTH] * depth, columns, optimizer="Adam")


def pool(make):
    return adanet.CandidatePool({f"depth_{d}": lambda d=d: make(d) for d in DEPTHS})


class SameCandidates(adanet.search_spaces.SimpleDNN):
    """Proposes the first iteration's two networks every time."""

    def generate_candidates(self, context):
        return super().generate_candidates(dataclasses.replace(context, previous_ensemble=None))


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def main():
    data = synthetic.dense(INPUTS)
    train, selection, test = (
        adanet.from_arrays({"x": data[f"{split}_x"]}, data[f"{split}_y"])
        for split in synthetic.SPLITS
    )
    built_in = SameCandidates(layer_size=WIDTH, initial_num_layers=DEPTHS[0])
    cases = [("SimpleDNN", built_in, weights) for weights in ("scalar", "vector", "matrix")]
    cases.append(("Keras", pool(keras_model), "scalar"))
    if api.AVAILABLE:
        cases.append(("`DNNClassifier`", pool(canned_estimator), "scalar"))

    many = {"x": np.tile(data["test_x"], (10, 1))}
    print("| Candidates | Weights | `train` | Accuracy | Export | Load | 100,000 rows |")
    print("|---|---|---|---|---|---|---|")
    for name, generator, weights in cases:
        with tempfile.TemporaryDirectory() as folder:
            estimator = adanet.Estimator(
                adanet.BinaryClassHead(),
                generator,
                max_iteration_steps=1000,
                max_iterations=3,
                force_grow=True,
                mixture_weight_type=weights,
                evaluator=adanet.Evaluator(selection),
                model_dir=f"{folder}/search",
            )
            training, _ = timed(estimator.train, train)
            exporting, path = timed(estimator.export_saved_model, f"{folder}/export")
            loading, model = timed(ExportedModel, path)
            predicting, _ = timed(model.predict, many)
            print(
                f"| {name} | {weights} | {training:.1f} s "
                f"| {estimator.evaluate(test)['accuracy']:.3f} "
                f"| {exporting:.1f} s | {loading:.1f} s | {predicting:.2f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()
