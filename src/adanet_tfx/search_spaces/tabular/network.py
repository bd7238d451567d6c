"""A bag of networks for tables, one to a fold, trained as one batched product."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data.table_encoder import MAX_ONE_HOT, QUANTILES, TableEncoder
from adanet_tfx.heads import Head
from adanet_tfx.search_spaces.layers import dropout
from adanet_tfx.search_spaces.tabular import bag
from adanet_tfx.subnetwork import BuildContext, Inputs, Outputs, Subnetwork, Training, TrainingBatch
from adanet_tfx.training.hooks import EarlyStopping
from adanet_tfx.training.optimizers import Adam, cosine_decay

_EMBEDDING_SIZE = 8
# Adam touches every embedding at every step, so only this many of the commonest values get one.
_MOST_EMBEDDINGS = 4000
# Past this, numbers get fewer bins and waves each.
_MOST_INPUTS = 1024


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network's shape and training.

    Attributes:
        bins: Each number is also given as this many ramps between its quantiles.
        waves: And as this many sines of learned frequency, first drawn at scale `frequency`.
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
    waves: int = 0
    frequency: float = 1.0
    heads: int = 1
    dropout: float = 0.1
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    scale_rate: float = 10.0


class BaggedNetwork(Subnetwork):
    """Every weight has a leading axis of folds; activations are [folds, rows, width]."""

    cross_validated = True

    def __init__(self, context: BuildContext, recipe: Recipe) -> None:
        super().__init__(training=self._training(recipe))
        assert isinstance(context.encoder, TableEncoder)
        self._recipe, self._center, self._spread = recipe, context.center, context.spread
        self._inputs = _Inputs(context, recipe)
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
        self.biases = [variable(np.zeros((folds, 1, n)), "bias") for n in sizes[1:]]
        outputs = context.logits_dimension
        self.output_kernel = variable(np.zeros((folds, recipe.heads, sizes[-1], outputs)), "kernel")
        self.output_bias = variable(np.zeros((folds, recipe.heads, 1, outputs)), "bias")
        weights = sum(int(np.prod(k.shape)) for k in self.kernels) * recipe.heads
        self.complexity = bag.complexity(weights * bag.WEIGHT_COST)

    @staticmethod
    def _training(recipe: Recipe) -> Training:
        factors = {"scale": recipe.scale_rate, "embeddings": 3.0}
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
            logits = tf.reduce_mean(self._forward(*everywhere, inputs.seed), axis=[0, 1])
        else:
            # Each fold sees only the rows that it held out, padded to the same number.
            own = tf.one_hot(inputs.ranks % folds, folds, axis=0, dtype=tf.int32)
            rows = tf.math.top_k(own, tf.reduce_max(tf.reduce_sum(own, axis=1))).indices
            by_fold = tf.reduce_mean(self._forward(*(tf.gather(x, rows) for x in fixed), None), 1)
            place = tf.reduce_sum(own * tf.cumsum(own, axis=1, exclusive=True), axis=0)
            logits = tf.gather_nd(by_fold, tf.stack([inputs.ranks % folds, place], axis=1))
        return Outputs(self._center + self._spread * logits)

    def loss(self, head: Head, batch: TrainingBatch) -> tf.Tensor:
        folds, heads, ranks = self._recipe.folds, self._recipe.heads, batch.inputs.ranks
        # Each fold takes, from the shared batch, about as many rows as it may train on.
        allowed = tf.one_hot(ranks % folds, folds, 0.0, 1.0, axis=0)
        usable, rows = tf.math.top_k(allowed, ranks.shape[0] * (folds - 1) // folds)
        fixed = self._inputs.fixed(batch.inputs.features)
        logits = self._forward(*(tf.gather(x, rows) for x in fixed), batch.inputs.seed)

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

    def _forward(self, dense: tf.Tensor, ids: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
        """Returns standardised logits, [folds, heads, rows, logits]."""
        recipe, activation = self._recipe, getattr(tf.nn, self._recipe.activation)
        x = self._inputs(dense, ids)
        kernels = list(self.kernels)
        if recipe.heads == 1:
            # Scaling the kernel spares the gradient with respect to the inputs.
            scale = tf.reshape(self.scale, [recipe.folds, -1, 1])
            kernels[:1] = [kernel * scale for kernel in kernels[:1]]
        else:
            x = tf.reshape(x[:, None] * self.scale, [recipe.folds, -1, self._inputs.width])
        for layer, (kernel, bias) in enumerate(zip(kernels, self.biases, strict=True)):
            x = dropout(activation(tf.matmul(x, kernel) + bias), recipe.dropout, seed, layer)
        x = tf.reshape(x, [recipe.folds, recipe.heads, -1, x.shape[-1]])
        return tf.matmul(x, self.output_kernel) + self.output_bias


class _Inputs(tf.Module):
    """Turns encoded columns into the first layer's input."""

    def __init__(self, context: BuildContext, recipe: Recipe) -> None:
        super().__init__(name="inputs")
        encoder, rng = context.encoder, context.rng
        assert isinstance(encoder, TableEncoder)
        self._as_matrix = context.flatten
        # A column with two values gains nothing from bins or waves.
        varied = [i for i, row in enumerate(encoder.quantiles) if len(np.unique(row)) > 2]
        room = _MOST_INPUTS // max(len(varied), 1)
        bins, waves = min(recipe.bins, room), min(recipe.waves, room)

        levels = np.linspace(0, QUANTILES, bins + 1).round().astype(int)
        edges = [np.unique(encoder.quantiles[column, levels]) for column in varied]
        lows = np.concatenate([[], *(edge[:-1] for edge in edges)])
        slopes = 1 / np.concatenate([[], *(np.diff(edge) for edge in edges)]).clip(1e-6)
        self._ramp_columns = np.repeat(varied, [len(edge) - 1 for edge in edges]).astype(np.int32)
        self._ramp_middles = (lows + 0.5 / slopes).astype(np.float32)
        self._ramp_slopes = slopes.astype(np.float32)

        self._wave_columns = np.repeat(varied, waves).astype(np.int32)
        shape = (recipe.folds, 1, len(self._wave_columns))
        if shape[-1]:
            frequencies = rng.normal(0, 2 * np.pi * recipe.frequency, shape)
            self.frequencies = tf.Variable(frequencies.astype("f"), name="scale")
            self.phases = tf.Variable(rng.uniform(-np.pi, np.pi, shape).astype("f"), name="phases")

        self._id_columns = np.flatnonzero(encoder.cardinalities > MAX_ONE_HOT + 1).astype(np.int32)
        most = max(2 * MAX_ONE_HOT, _MOST_EMBEDDINGS // max(len(self._id_columns), 1))
        self._id_counts = encoder.cardinalities[self._id_columns].clip(max=most).astype(np.int32)
        starts = np.arange(recipe.folds)[:, None] * self._id_counts.sum() + self._id_counts.cumsum()
        self._id_starts = (starts - self._id_counts)[:, None].astype(np.int32)
        if len(self._id_columns):
            size = (recipe.folds * self._id_counts.sum(), _EMBEDDING_SIZE)
            self.embeddings = tf.Variable(rng.normal(0, 0.05, size).astype("f"), name="embeddings")

        learned = len(self._wave_columns) + len(self._id_columns) * _EMBEDDING_SIZE
        self.width = context.width + len(self._ramp_columns) + learned

    def fixed(self, features: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the part that has no weights, which the folds share, and the ids to embed."""
        scaled = features["scaled"]
        ramps = (_pick(scaled, self._ramp_columns) - self._ramp_middles) * self._ramp_slopes
        dense = [_pick(scaled, self._wave_columns), self._as_matrix(features)]
        ids = tf.gather(features["categories"], self._id_columns, axis=1)
        dense.append(tf.clip_by_value(ramps, -0.5, 0.5))
        return tf.concat(dense, axis=1), tf.where(ids < self._id_counts, ids, 0)

    def __call__(self, dense: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        waves, parts = len(self._wave_columns), [dense]
        if waves:
            angles = dense[..., :waves] * self.frequencies + self.phases
            parts = [0.5 * tf.sin(angles), dense[..., waves:]]
        if len(self._id_columns):
            vectors = tf.gather(self.embeddings, ids + self._id_starts)
            size = len(self._id_columns) * _EMBEDDING_SIZE
            parts.append(tf.reshape(vectors, [ids.shape[0], -1, size]))
        return tf.concat(parts, axis=2) if len(parts) > 1 else dense


def _pick(matrix: tf.Tensor, columns: Any) -> tf.Tensor:
    # Gathering along the last axis moves one number at a time; a narrow product is faster.
    if matrix.shape[1] > 64:
        return tf.gather(matrix, columns, axis=1)
    return tf.matmul(matrix, np.eye(matrix.shape[1], dtype=np.float32)[:, columns])
