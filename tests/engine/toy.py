"""Small data, and candidates whose answers are known."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.subnetwork import Builder, Outputs, SimpleGenerator, Subnetwork, Training

REPOSITORY = Path(__file__).parents[2]


def points(rows=400, seed=0):
    """Returns a feature `x` of four columns, and a label that no line fits."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 4)).astype(np.float32)
    y = x[:, 0] + 2 * x[:, 1] * x[:, 2] + 0.1 * rng.normal(size=rows)
    return {"x": x}, y.astype(np.float32)


def regression(rows=400, seed=0):
    return adanet.from_arrays(*points(rows, seed), batch_size=32)


def binary(rows=400, seed=0):
    features, y = points(rows, seed)
    return adanet.from_arrays(features, (y > 0).astype(np.int64), batch_size=32)


def dataset(features, labels, batch_size=32, repeat=False):
    def input_fn():
        batches = tf.data.Dataset.from_tensor_slices((features, labels)).batch(batch_size)
        return batches.repeat() if repeat else batches

    return input_fn


class Formula(Builder):
    """A candidate that needs no training: `function` of the feature `x`."""

    def __init__(self, name, function, complexity=0.0):
        self.name, self.function, self.complexity = name, function, complexity

    def build_subnetwork(self, context):
        function = self.function

        class Network(Subnetwork):
            def __call__(self, inputs):
                return Outputs(function(inputs.features["x"])[:, None])

        return Network(complexity=self.complexity)


# The label's two terms, and a column that it does not depend on.
LINE = Formula("line", lambda x: x[:, 0])
PRODUCT = Formula("product", lambda x: x[:, 1] * x[:, 2], complexity=10.0)
NOISE = Formula("noise", lambda x: x[:, 3])


class Linear(Builder):
    """A trained linear model. `training` holds options of `Training`."""

    def __init__(self, name="linear", rate=0.05, **training):
        self.name, self.training = name, Training(optimizer=adanet.Adam(rate), **training)

    def build_subnetwork(self, context):
        class Network(Subnetwork):
            def __call__(self, inputs):
                return Outputs(context.flatten(inputs.features) @ self.kernel + self.bias)

        network = Network(training=self.training)
        network.kernel = tf.Variable(tf.zeros([context.width, context.logits_dimension]))
        network.bias = tf.Variable(tf.zeros([context.logits_dimension]))
        return network


class Schedule(adanet.subnetwork.Generator):
    """Proposes the given builders, a list for each iteration."""

    def __init__(self, *iterations):
        self.iterations = iterations

    def generate_candidates(self, context):
        if context.iteration_number == len(self.iterations):
            raise adanet.subnetwork.StopSearch
        return self.iterations[context.iteration_number]


def estimator(folder, generator, *, head=None, **options):
    if isinstance(generator, list):
        generator = SimpleGenerator(generator)
    head = head or adanet.RegressionHead()
    return adanet.Estimator(head, generator, model_dir=folder, **options)


def predicted(model, input_fn, key="logits"):
    batches = model.predict(input_fn, [key], yield_single_examples=False)
    return np.concatenate([batch[key] for batch in batches])


def weights(model):
    return {member.name: member.weight for member in model.report().members}


def variables(member):
    return [variable.numpy() for variable in member.subnetwork.variables]


def python(*arguments, check=True):
    """Runs Python in a new process that can import the tests."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(REPOSITORY), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 or not check, done.stderr[-4000:]
    return done
