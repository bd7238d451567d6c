"""Against Keras: `fit` on the same candidates, and KerasTuner's random search in the same time."""

import argparse
import itertools
import tempfile
import time

import keras
import keras_tuner
import numpy as np
import pandas as pd
import tensorflow as tf

import adanet_tfx as adanet
from benchmarks import synthetic, taxi
from benchmarks.same_search import SHAPES


def mlp(inputs, width, depth, dropout=0.0):
    layers = [keras.Input([inputs])]
    for _ in range(depth):
        layers += [keras.layers.Dense(width, "relu"), keras.layers.Dropout(dropout)][
            : 1 + (dropout > 0)
        ]
    return keras.Sequential([*layers, keras.layers.Dense(1)])


def same_candidates(shape, scale):
    """Trains networks of two and three layers on one dataset, tracing included."""
    inputs, width, batch, steps = SHAPES[shape]
    steps, data = int(steps * scale), synthetic.dense(inputs)
    rows = tf.data.Dataset.from_tensor_slices((data["train_x"], data["train_y"]))
    batches = rows.shuffle(10_000, seed=0).batch(batch, drop_remainder=True).cache().repeat()

    def fit(steps_per_execution, jit_compile):
        started = time.perf_counter()
        for depth in (2, 3):
            model = mlp(inputs, width, depth)
            model.compile(
                keras.optimizers.Adam(1e-3),
                keras.losses.BinaryCrossentropy(from_logits=True),
                steps_per_execution=steps_per_execution,
                jit_compile=jit_compile,
            )
            model.fit(batches, steps_per_epoch=steps, verbose=0)
        return time.perf_counter() - started

    theirs = {options: fit(*options) for options in itertools.product((100, steps), (False, True))}
    best = min(theirs, key=theirs.get)
    estimator = adanet.Estimator(
        adanet.BinaryClassHead(),
        adanet.search_spaces.SimpleDNN(layer_size=width, initial_num_layers=2),
        max_iteration_steps=steps,
        max_iterations=1,
        evaluator=adanet.Evaluator(
            adanet.from_arrays({"x": data["selection_x"]}, data["selection_y"])
        ),
    )
    started = time.perf_counter()
    estimator.train(lambda: batches.map(lambda x, y: ({"x": x}, y)))
    seconds = time.perf_counter() - started
    print(
        f"| {inputs}, {width}, {batch} | {theirs[best]:.1f} s | {best[0]}, {best[1]} "
        f"| {seconds:.1f} s | {theirs[best] / seconds:.1f} |",
        flush=True,
    )


class _Deadline(keras.callbacks.Callback):
    def __init__(self, end):
        super().__init__()
        self.end = end

    def on_epoch_end(self, epoch, logs=None):
        self.model.stop_training |= time.perf_counter() > self.end


def tuner_loss(train, test, seconds):
    """Returns the test loss of the best trial. Features are standardised and one-hot."""
    frame = pd.concat([train[0], test[0]])
    numbers = frame.select_dtypes("number")
    known = numbers[: len(train[1])]
    scaled = ((numbers - known.mean()) / known.std()).fillna(0)
    text = frame.select_dtypes(exclude="number")
    x = (pd.concat([scaled, pd.get_dummies(text)], axis=1) if text.shape[1] else scaled).to_numpy(
        "f"
    )
    cut, count, end = int(0.8 * len(train[1])), len(train[1]), time.perf_counter() + seconds

    def build(hp):
        width, depth = hp.Choice("width", [32, 64, 128, 256]), hp.Int("depth", 1, 4)
        model = mlp(x.shape[1], width, depth, hp.Choice("dropout", [0.0, 0.1, 0.3]))
        rate = hp.Float("learning_rate", 1e-4, 1e-2, sampling="log")
        loss = keras.losses.BinaryCrossentropy(from_logits=True)
        model.compile(keras.optimizers.Adam(rate), loss, steps_per_execution=50)
        return model

    with tempfile.TemporaryDirectory() as folder:
        tuner = keras_tuner.RandomSearch(build, "val_loss", max_trials=0, seed=0, directory=folder)
        while time.perf_counter() < end:
            tuner.oracle.max_trials = len(tuner.oracle.trials) + 1
            tuner.search(
                x[:cut],
                train[1][:cut],
                validation_data=(x[cut:count], train[1][cut:]),
                batch_size=128,
                epochs=100,
                callbacks=[keras.callbacks.EarlyStopping(patience=5), _Deadline(end)],
                verbose=0,
            )
        return tuner.get_best_models()[0].evaluate(x[count:], test[1], verbose=0)


def time_to_loss(name, train, test, seconds):
    target = tuner_loss(train, test, seconds)
    for budget in (2, 4, 8, 16, 24, 48, seconds):
        estimator = adanet.Estimator(
            adanet.BinaryClassHead(), adanet.search_spaces.Tabular(), time_budget=budget
        )
        started = time.perf_counter()
        estimator.train(adanet.from_arrays(*train))
        spent = time.perf_counter() - started
        reached = estimator.evaluate(adanet.from_arrays(*test))["loss"]
        if reached <= target:
            break
    sooner = f"{seconds / spent:.0f}" if reached <= target else "not reached"
    print(
        f"| {name} | {target:.4f} in {seconds:.0f} s | {reached:.4f} in {spent:.1f} s | {sooner} |"
    )


def taxi_splits():
    frame = taxi.trips().sample(frac=1, random_state=0)
    labels, cut = frame.pop(taxi.LABEL).to_numpy(np.int64), int(0.8 * len(frame))
    return (frame[:cut], labels[:cut]), (frame[cut:], labels[cut:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("fit", "tuner"))
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    if args.only != "tuner":
        print("| Inputs, width, batch | Keras | Its steps a call, XLA | Ours | Times faster |")
        print("|---|---|---|---|---|")
        for shape in SHAPES:
            same_candidates(shape, 0.1 if args.quick else 1)
    if args.only != "fit":
        print("\n| Table | KerasTuner's test loss | Ours | Times sooner |\n|---|---|---|---|")
        time_to_loss("Chicago taxi", *taxi_splits(), 5 if args.quick else 120)


if __name__ == "__main__":
    main()
