"""adanet 0.9.0's simple_dnn search. Runs on Python 3.7: `adanet_search.py FOLDER SETTINGS`."""

import json
import os
import sys
import time

import adanet
import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from adanet.examples import simple_dnn


def main(folder, settings):
    data = dict(np.load(os.path.join(folder, "data.npz")))
    inputs = data["train_x"].shape[1]

    def input_fn(split):
        arrays = data[split + "_x"], data[split + "_y"]

        def dataset():
            # As constants, the arrays would be written out with every graph and checkpoint.
            x, y = tf.py_func(lambda: arrays, [], [tf.float32, tf.int64])
            x.set_shape(arrays[0].shape)
            y.set_shape(arrays[1].shape)
            rows = tf.data.Dataset.from_tensor_slices(({"x": x}, y))
            if split == "train":
                rows = rows.shuffle(10_000, seed=0).repeat()
            return rows.batch(settings["batch"])

        return dataset

    estimator = adanet.Estimator(
        head=tf2.estimator.BinaryClassHead(),
        subnetwork_generator=simple_dnn.Generator(
            feature_columns=[tf.feature_column.numeric_column("x", [inputs])],
            optimizer=tf.train.AdamOptimizer(1e-3),
            layer_size=settings["width"],
            initial_num_layers=1,
            learn_mixture_weights=True,
            seed=0,
        ),
        max_iteration_steps=settings["steps"],
        max_iterations=settings["iterations"],
        force_grow=True,
        evaluator=adanet.Evaluator(input_fn("selection")),
        model_dir=os.path.join(folder, "adanet"),
    )
    started = time.perf_counter()
    estimator.train(input_fn("train"))
    seconds = time.perf_counter() - started
    metrics = estimator.evaluate(input_fn("test"))
    summary = tf.Summary.FromString(metrics["architecture/adanet/ensembles"])

    def serving_input():
        x = {"x": tf.placeholder(tf.float32, [None, inputs])}
        return tf.estimator.export.ServingInputReceiver(x, x)

    return {
        "seconds": seconds,
        "accuracy": float(metrics["accuracy"]),
        "architecture": summary.value[0].tensor.string_val[0].decode(),
        "model": estimator.export_saved_model(
            os.path.join(folder, "export"), serving_input
        ).decode(),
    }


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], json.loads(sys.argv[2]))))
