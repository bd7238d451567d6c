"""The search space of the AdaNet tutorials: fully connected networks that get deeper."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.ensemble import Ensemble
from adanet_tfx.errors import InputError
from adanet_tfx.heads import Head
from adanet_tfx.reports import MaterializedReport
from adanet_tfx.search_spaces.layers import Dense, dropout
from adanet_tfx.subnetwork import (
    BuildContext,
    Builder,
    Generator,
    Inputs,
    Outputs,
    SearchContext,
    Subnetwork,
    Training,
    TrainingBatch,
)
from adanet_tfx.training.optimizers import Adam


@dataclass(frozen=True, kw_only=True)
class SimpleDNN(Generator):
    """Proposes two ReLU networks: one as deep as the newest member, and one a layer deeper.

    A network's complexity is the square root of its depth.

    Attributes:
        optimizer: Replaces Adam at `learning_rate`.
        seed: For the first weights, beside the Estimator's.
        cross_connections: Each layer also reads the members' layers one level down (the paper's).
        boosting: A newcomer learns what the ensemble gets wrong, rather than the whole task.
        distillation: The weight of a second loss, towards the ensemble's predictions.
    """

    layer_size: int = 32
    initial_num_layers: int = 0
    learning_rate: float = 1e-3
    optimizer: Any = None
    dropout: float = 0.0
    seed: int | None = None
    cross_connections: bool = False
    boosting: bool = False
    distillation: float = 0.0

    def __post_init__(self) -> None:
        if self.layer_size < 1 or self.initial_num_layers < 0 or not 0 <= self.dropout < 1:
            raise InputError(
                f"{self} needs layer_size ≥ 1, initial_num_layers ≥ 0 and 0 ≤ dropout < 1."
            )
        if self.boosting and self.distillation:
            raise InputError("A network cannot both correct the ensemble and imitate it.")

    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]:
        reports = context.previous_ensemble_reports
        depth = reports[-1].hparams["num_layers"] if reports else self.initial_num_layers
        return [_Builder(self, depth), _Builder(self, depth + 1)]

    def restore_builder(self, report: MaterializedReport, context: SearchContext) -> Builder:
        settings = dict(report.hparams)
        depth = settings.pop("num_layers")
        return _Builder(dataclasses.replace(self, **settings), depth)


class _Builder(Builder):
    def __init__(self, space: SimpleDNN, depth: int) -> None:
        self.name = f"{depth}_layer_dnn" if depth else "linear"
        self._space, self._depth = space, depth

    @property
    def hparams(self) -> dict[str, Any]:
        shown = ("layer_size", "learning_rate", "dropout", "cross_connections", "boosting")
        return {"num_layers": self._depth} | {name: getattr(self._space, name) for name in shown}

    def build_subnetwork(self, context: BuildContext) -> Subnetwork:
        return _Network(self._space, self._depth, context)


class _Network(Subnetwork):
    def __init__(self, space: SimpleDNN, depth: int, context: BuildContext) -> None:
        previous = context.previous_ensemble
        super().__init__(
            complexity=math.sqrt(depth),
            training=Training(
                optimizer=space.optimizer or Adam(space.learning_rate),
                teacher=previous if space.distillation else None,
            ),
            reads=previous.members if previous and space.cross_connections and depth else (),
            corrects=previous if space.boosting else None,
        )
        self._space, self._as_matrix = space, context.flatten
        self._center = context.center * (self.corrects is None)
        self._spread = context.spread
        rng = np.random.default_rng([space.seed or 0, context.rng.integers(2**31)])
        others = [member.report.hparams for member in self.reads]
        widths = [context.width] + [
            space.layer_size + sum(h["layer_size"] for h in others if h["num_layers"] > level)
            for level in range(depth)
        ]
        sizes = [space.layer_size] * depth + [context.logits_dimension]
        self.layers = [Dense(n, size, rng) for n, size in zip(widths, sizes, strict=True)]

    def __call__(self, inputs: Inputs) -> Outputs:
        x, hidden = self._as_matrix(inputs.features), []
        for level, layer in enumerate(self.layers[:-1]):
            x = dropout(tf.nn.relu(layer(x)), self._space.dropout, inputs.seed, level)
            hidden.append(x)
            beside = [
                h for m in self.reads for h in inputs.frozen[m.name].hidden[level : level + 1]
            ]
            if beside:
                x = tf.concat([x, *beside], axis=1)
        logits = self.layers[-1](x)
        if self._center.any() or (self._spread != 1).any():
            logits = self._center + self._spread * logits
        return Outputs(logits, x, tuple(hidden))

    def loss(self, head: Head, batch: TrainingBatch) -> tf.Tensor:
        teacher: Ensemble | None = self.training.teacher
        if teacher is None:
            return super().loss(head, batch)
        logits, taught = self(batch.inputs).logits, teacher.logits(batch.inputs.frozen)
        imitation = head.imitation_loss(logits, taught, batch.weights)
        return (
            head.loss(logits, batch.targets, batch.weights) + self._space.distillation * imitation
        )
