"""Grows an ensemble of small convolutional networks.

python examples/fashion_mnist.py            # needs Debian's dataset-fashion-mnist
python examples/fashion_mnist.py --quick    # scikit-learn's 8 × 8 digits, in seconds
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

import adanet_tfx as adanet
from adanet_tfx.search_spaces.layers import Dense
from adanet_tfx.subnetwork import Builder, Generator, Outputs, Subnetwork, Training
from adanet_tfx.training.optimizers import cosine_decay


class Convolutions(Subnetwork):
    """3 × 3 convolutions, of which the first two halve the image, and then two dense layers."""

    def __init__(self, context, depth, filters):
        optimizer = adanet.Adam(4e-3, weight_decay=0.05, schedule=cosine_decay)
        super().__init__(complexity=np.sqrt(depth), training=Training(optimizer=optimizer))
        shapes = [(3, 3, filters if level else 1, filters) for level in range(depth)]
        self.kernels = [
            tf.Variable(context.rng.normal(0, np.sqrt(2 / (9 * s[2])), s).astype("float32"))
            for s in shapes
        ]
        self.biases = [tf.Variable(tf.zeros(filters)) for _ in shapes]
        self.width = (context.features["image"].shape[1] // 4) ** 2 * filters
        self.hidden = Dense(self.width, 96, context.rng)
        self.output = Dense(96, context.logits_dimension, context.rng)

    def __call__(self, inputs):
        x = tf.cast(inputs.features["image"][..., None], tf.float32) / 128 - 1
        for level, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            x = tf.nn.conv2d(x, kernel, strides=2 if level < 2 else 1, padding="SAME")
            x = tf.nn.relu(tf.nn.bias_add(x, bias))
        x = tf.nn.relu(self.hidden(tf.reshape(x, [-1, self.width])))
        return Outputs(self.output(x), last_layer=x)


class ConvolutionsBuilder(Builder):
    def __init__(self, depth, filters):
        self.name, self.depth, self.filters = f"cnn_{depth}x{filters}", depth, filters

    @property
    def hparams(self):
        return {"depth": self.depth, "filters": self.filters}

    def build_subnetwork(self, context):
        return Convolutions(context, self.depth, self.filters)


class DeeperOrWider(Generator):
    def generate_candidates(self, context):
        members = context.previous_ensemble_reports
        newest = members[-1].hparams if members else {"depth": 2, "filters": 8}
        depth, filters = newest["depth"], newest["filters"]
        return [ConvolutionsBuilder(depth + 1, filters), ConvolutionsBuilder(depth, filters + 8)]


def fashion_mnist(folder, part):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    return images, read(f"{part}-labels-idx1-ubyte.gz", 8)


def digits():
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    images = (15 * images).astype(np.uint8).reshape(-1, 8, 8)
    return [(images[rows], labels[rows]) for rows in np.split(order, [1400])]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    options = parser.parse_args(arguments)
    if options.quick:
        (images, labels), held_back = digits()
    elif options.data.is_dir():
        (images, labels), held_back = (fashion_mnist(options.data, p) for p in ("train", "t10k"))
    else:
        parser.error(f"{options.data} is missing. Install dataset-fashion-mnist, or pass --quick.")

    cut = len(labels) * 11 // 12
    train = adanet.from_arrays({"image": images[:cut]}, labels[:cut], batch_size=64)
    selection = adanet.from_arrays({"image": images[cut:]}, labels[cut:])
    test = adanet.from_arrays({"image": held_back[0]}, held_back[1])
    with tempfile.TemporaryDirectory() as model_dir:
        estimator = adanet.Estimator(
            head=adanet.MultiClassHead(10),
            subnetwork_generator=DeeperOrWider(),
            max_iteration_steps=150 if options.quick else 3000,
            max_iterations=2 if options.quick else 3,
            evaluator=adanet.Evaluator(selection),
            adanet_lambda=1e-3,
            model_dir=model_dir,
        ).train(train)

        rows = estimator.predict(test, ["member_logits"])
        right = test.labels == np.array([row["member_logits"].argmax(axis=1) for row in rows]).T
        for member, accuracy in zip(estimator.report().members, right.mean(axis=1), strict=True):
            print(f"{member.name:14} weight {member.weight:.2f}  test accuracy {accuracy:.4f}")
        print(f"{'ensemble':27} test accuracy {estimator.evaluate(test)['accuracy']:.4f}")


if __name__ == "__main__":
    main()
