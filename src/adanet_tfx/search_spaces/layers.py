"""The few layers that the built-in networks share."""

import numpy as np
import tensorflow as tf

from adanet_tfx.export.constants import read
from adanet_tfx.training.precision import matmul


class Dense(tf.Module):
    """x W + b, with Glorot uniform weights."""

    def __init__(self, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        super().__init__(name="dense")
        limit = np.sqrt(6 / (inputs + outputs))
        self.kernel = tf.Variable(rng.uniform(-limit, limit, (inputs, outputs)).astype(np.float32))
        self.bias = tf.Variable(np.zeros(outputs, np.float32))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(matmul(x, read(self.kernel)), read(self.bias))


def dropout(x: tf.Tensor, rate: float, seed: tf.Tensor | None, layer: int) -> tf.Tensor:
    """Drops units in training, where there is a `seed`; each `layer` draws its own."""
    if seed is None or not rate:
        return x
    noise = tf.random.stateless_uniform(tf.shape(x), tf.bitwise.bitwise_xor(seed, [layer, 0]))
    return x * (tf.cast(noise >= rate, x.dtype) * (1 / (1 - rate)))
