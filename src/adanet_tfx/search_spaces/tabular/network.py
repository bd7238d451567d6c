"""A bag of networks for tables, one to a fold, trained as one batched product."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.heads import Head
from adanet_tfx.search_spaces.layers import dropout
from adanet_tfx.search_spaces.tabular import bag
from adanet_tfx.search_spaces.tabular.embedding import Embedding
from adanet_tfx.subnetwork import BuildContext, Inputs, Outputs, Subnetwork, Training, TrainingBatch
from adanet_tfx.training import precision
from adanet_tfx.training.hooks import EarlyStopping
from adanet_tfx.training.optimizers import Adam, cosine_decay

# The inputs' scales learn fast, so that useless columns are turned down early, as in RealMLP.
_SCALE_RATE = 0.04
# tf.nn.silu has a custom gradient, of which every load of the export would warn.
_ACTIVATIONS = {"relu": tf.nn.relu, "selu": tf.nn.selu, "silu": lambda x: x * tf.sigmoid(x)}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network's shape and training.

    Attributes:
        bins: Each number is also given as this many ramps between its quantiles.
        heads: Members of each fold's network. They share all weights but a scale on the inputs
            and the output layer, and are trained apart and averaged, as in TabM.
    """

    folds: int
    steps: int
    batch_size: int
    seconds: float | None = None
    width: int = 128
    depth: int = 3
    activation: str = "relu"
    bins: int = 0
    heads: int = 1
    dropout: float = 0.1
    learning_rate: float = 3e-3
    weight_decay: float = 0.1

    def work(self, inputs: int) -> float:
        """A step's cost in multiply-adds, counting an activation as 60 and an update as 40."""
        weights = (inputs + (self.depth - 1) * self.width) * self.width
        a_row = self.heads * (weights + 60 * (inputs / 4 + self.depth * self.width))
        return (self.folds - 1) * self.batch_size * a_row + 40 * self.folds * weights


class BaggedNetwork(Subnetwork):
    """Every weight has a leading axis of folds; activations are [folds, rows, width]."""

    cross_validated = True

    def __init__(self, context: BuildContext, recipe: Recipe) -> None:
        super().__init__(training=self._training(recipe))
        self._recipe, self._center, self._spread = recipe, context.center, context.spread
        self._inputs = Embedding(context, folds=recipe.folds, bins=recipe.bins)
        rng, folds = context.rng, recipe.folds

        def variable(value: Any, name: str) -> tf.Variable:
            return tf.Variable(np.asarray(value, np.float32), name=name)

        shape = (folds, recipe.heads, 1, self._inputs.width)
        signs = rng.choice([-1, 1], shape) if recipe.heads > 1 else np.ones(shape)
        self.scale = variable(signs, "scale")
        sizes = [self._inputs.width] + [recipe.width] * recipe.depth
        self.kernels = [
            variable(rng.uniform(-1, 1, (folds, n, recipe.width)) / math.sqrt(n), "kernel")
            for n in sizes[:-1]
        ]
        outputs = context.logits_dimension
        self.output_kernel = variable(np.zeros((folds, recipe.heads, sizes[-1], outputs)), "kernel")
        self.output_bias = variable(np.zeros((folds, recipe.heads, 1, outputs)), "bias")
        weights = sum(int(np.prod(k.shape)) for k in self.kernels) * recipe.heads
        self.complexity = bag.complexity(weights * bag.WEIGHT_COST)

    @staticmethod
    def _training(recipe: Recipe) -> Training:
        factors = {"scale": _SCALE_RATE / recipe.learning_rate, "embeddings": 3.0}
        optimizer = Adam(
            recipe.learning_rate,
            beta_2=0.98,
            weight_decay=recipe.weight_decay,
            schedule=cosine_decay,
            rate_factor=lambda variable: factors.get(variable.name.partition(":")[0], 1.0),
            decays=lambda variable: variable.name.startswith(("kernel", "embeddings")),
        )
        return Training(
            optimizer=optimizer,
            steps=recipe.steps,
            seconds=recipe.seconds,
            batch_size=recipe.batch_size,
            early_stopping=EarlyStopping(every_steps=max(10, recipe.steps // 24), patience=8),
        )

    def __call__(self, inputs: Inputs) -> Outputs:
        folds, fixed = self._recipe.folds, self._inputs.fixed(inputs.features)
        if inputs.ranks is None:
            everywhere = [tf.tile(x[None], [folds, 1, 1]) for x in fixed]
            logits = tf.reduce_mean(self._forward(everywhere, inputs.seed), axis=[0, 1])
        else:
            # Each fold sees only the rows that it held out, padded to the same number.
            own = tf.one_hot(inputs.ranks % folds, folds, axis=0, dtype=tf.int32)
            rows = tf.math.top_k(own, tf.reduce_max(tf.reduce_sum(own, axis=1))).indices
            by_fold = tf.reduce_mean(self._forward([tf.gather(x, rows) for x in fixed], None), 1)
            place = tf.reduce_sum(own * tf.cumsum(own, axis=1, exclusive=True), axis=0)
            logits = tf.gather_nd(by_fold, tf.stack([inputs.ranks % folds, place], axis=1))
        return Outputs(self._center + self._spread * logits)

    def loss(self, head: Head, batch: TrainingBatch) -> tf.Tensor:
        folds, heads, ranks = self._recipe.folds, self._recipe.heads, batch.inputs.ranks
        # Each fold takes, from the shared batch, about as many rows as it may train on.
        allowed = tf.one_hot(ranks % folds, folds, 0.0, 1.0, axis=0)
        usable, rows = tf.math.top_k(allowed, ranks.shape[0] * (folds - 1) // folds)
        fixed = self._inputs.fixed(batch.inputs.features)
        logits = self._forward([tf.gather(x, rows) for x in fixed], batch.inputs.seed)

        def for_each_head(columns: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.tile(columns, [1, heads, 1]), [-1, columns.shape[-1]])

        targets = for_each_head(tf.gather(self._standardized(head, batch.targets), rows))
        weights = for_each_head(tf.gather(batch.weights, rows) * usable[..., None])
        return head.loss(tf.reshape(logits, [-1, logits.shape[-1]]), targets, weights)

    def describe(self) -> dict[str, Any]:
        layers = [list(kernel.shape[-2:]) for kernel in (*self.kernels, self.output_kernel)]
        return {"layers": layers, "folds": self._recipe.folds}

    def _standardized(self, head: Head, targets: tf.Tensor) -> tf.Tensor:
        center, spread = np.zeros(targets.shape[1], "f"), np.ones(targets.shape[1], "f")
        for part in (part for part in head.parts if part.head.task == "regression"):
            center[part.targets] = self._center[part.logits]
            spread[part.targets] = self._spread[part.logits]
        return (targets - center) / spread

    def _forward(self, fixed: list[tf.Tensor], seed: tf.Tensor | None) -> tf.Tensor:
        """Returns standardised logits, [folds, heads, rows, logits]."""
        recipe, activation = self._recipe, _ACTIVATIONS[self._recipe.activation]
        x = self._inputs(*fixed)
        kernels = list(self.kernels)
        if recipe.heads == 1:
            # Scaling the kernel spares the gradient with respect to the inputs.
            kernels[0] = kernels[0] * tf.reshape(self.scale, [recipe.folds, -1, 1])
        else:
            x = tf.reshape(x[:, None] * self.scale, [recipe.folds, -1, self._inputs.width])
        for layer, kernel in enumerate(kernels):
            x = activation(precision.matmul(x, kernel))
            if seed is not None and recipe.dropout:
                # Random numbers cost as much as the product, so the folds share one mask.
                x *= dropout(tf.ones(x.shape[1:]), recipe.dropout, seed, layer)
        x = tf.reshape(x, [recipe.folds, recipe.heads, -1, x.shape[-1]])
        return tf.matmul(x, self.output_kernel) + self.output_bias
