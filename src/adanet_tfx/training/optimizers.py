"""Optimisers, on core TensorFlow. They hold settings only; the candidate holds their state."""

import abc
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

Schedule = Callable[[tf.Tensor], tf.Tensor]


@dataclass(frozen=True, kw_only=True)
class Update:
    """One step's gradients, with None for a variable that the loss does not use.

    Attributes:
        step: The number of steps taken before this one, as float32.
        progress: From 0 to 1 over the candidate's steps or seconds, whichever run out first.
    """

    variables: Sequence[tf.Variable]
    gradients: Sequence[Any]
    state: Sequence[tf.Variable]
    step: tf.Tensor
    progress: tf.Tensor


class Optimizer(abc.ABC):
    @abc.abstractmethod
    def init(self, variables: Sequence[tf.Variable]) -> list[tf.Variable]:
        """Returns new state for training `variables`."""

    @abc.abstractmethod
    def apply(self, update: Update) -> None: ...


def cosine_decay(progress: tf.Tensor) -> tf.Tensor:
    """Warms up over the first twentieth, then falls to zero along half a cosine."""
    return tf.minimum(0.05 + 19 * progress, 0.5 + 0.5 * tf.cos(math.pi * progress))


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam, with decoupled weight decay.

    Attributes:
        schedule: Maps progress to a factor for the learning rate.
        rate_factor: Gives a variable's own factor for the learning rate.
        decays: Says which variables weight decay applies to; by default all but vectors.
    """

    learning_rate: float = 1e-3
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7
    weight_decay: float = 0.0
    schedule: Schedule | None = None
    rate_factor: Callable[[tf.Variable], float] = lambda variable: 1.0
    decays: Callable[[tf.Variable], bool] = lambda variable: len(variable.shape) > 1

    def init(self, variables: Sequence[tf.Variable]) -> list[tf.Variable]:
        zeros = [np.zeros(v.shape, tf.as_dtype(v.dtype).as_numpy_dtype) for v in variables]
        return [tf.Variable(zero, trainable=False) for zero in zeros for _ in range(2)]

    def apply(self, update: Update) -> None:
        rate = tf.constant(self.learning_rate, tf.float32)
        if self.schedule is not None:
            rate *= self.schedule(update.progress)
        betas = tf.constant(self.beta_1), tf.constant(self.beta_2)
        powers = [beta ** (update.step + 1) for beta in betas]
        epsilon = tf.constant(self.epsilon)
        for i, (variable, gradient) in enumerate(
            zip(update.variables, update.gradients, strict=True)
        ):
            if gradient is None:
                continue
            factor = self.rate_factor(variable)
            own_rate = rate if factor == 1 else rate * factor
            if self.weight_decay and self.decays(variable):
                variable.assign(variable * (1 - own_rate * self.weight_decay))
            # One fused kernel, where the formula written out is a dozen passes over memory.
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=update.state[2 * i].handle,
                v=update.state[2 * i + 1].handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=own_rate,
                beta1=betas[0],
                beta2=betas[1],
                epsilon=epsilon,
                grad=tf.convert_to_tensor(gradient),
            )


@dataclass(frozen=True)
class _KerasOptimizer(Optimizer):
    """Trains with a copy of a Keras optimizer, so that one instance can serve many candidates."""

    keras: Any

    def init(self, variables: Sequence[tf.Variable]) -> list[tf.Variable]:
        self.keras.build(variables)
        return list(self.keras.variables)

    def apply(self, update: Update) -> None:
        gradients = update.gradients
        if (replicas := tf.distribute.get_strategy().num_replicas_in_sync) > 1:
            # They are already averaged, and Keras adds them up across replicas.
            gradients = [None if g is None else g / replicas for g in gradients]
        pairs = zip(gradients, update.variables, strict=True)
        self.keras.apply_gradients([pair for pair in pairs if pair[0] is not None])


def as_optimizer(optimizer: Any) -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    if not hasattr(optimizer, "build"):
        raise TypeError(
            f"{optimizer!r} is neither an adanet_tfx Optimizer nor a Keras optimizer. "
            "Those in keras.optimizers.legacy and tf.compat.v1.train are not supported."
        )
    return _KerasOptimizer(type(optimizer).from_config(optimizer.get_config()))
