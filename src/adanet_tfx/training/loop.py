"""The one training loop."""

import logging
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from adanet_tfx.data import rows
from adanet_tfx.heads import Head
from adanet_tfx.subnetwork.base import TrainingBatch
from adanet_tfx.training import precision
from adanet_tfx.training.optimizers import Update, as_optimizer
from adanet_tfx.training.site import Site
from adanet_tfx.training.threads import Confined

_log = logging.getLogger(__name__)

# In seconds: what XLA takes to compile, and what it saves in a step on a CPU. It dispatches no
# ops, but on TensorFlow 2.15 its products are the slower ones.
_XLA_COMPILING = 0.5
_XLA_SAVES_A_VARIABLE = 7e-6
_XLA_SAVES_A_FLOP = -5e-12 if tf.__version__.startswith("2.15.") else 2e-12


class Loop:
    """Trains one subnetwork on runs of batches, traced once, on whatever devices its site has.

    Each candidate has a loop of its own, so that it stops, diverges and picks a compiler alone,
    and so that candidates train side by side on as many cores as there are.
    """

    def __init__(
        self,
        site: Site,
        head: Head,
        *,
        seed: int,
        steps: int | None,
        products: precision.Precision = "float32",
    ) -> None:
        self._site, self._subnetwork, self._head = site, site.trained, head
        self._seed, self._steps, self._products = seed, steps, products
        self._variables = list(site.trained.trainable_variables)
        with site.scope():
            self._optimizer = as_optimizer(site.trained.training.optimizer)
            self.state = self._optimizer.init(self._variables)
        self._compiled: Callable[..., tf.Tensor] | None = None

    def run(
        self, block: TrainingBatch, batches: range, *, step: int, progress: float, pace: float
    ) -> float:
        """Trains on `block[i]` for each i in `batches`, and returns the mean loss.

        Args:
            step: The number of steps taken so far.
            progress: Of the schedule, at the first of these steps.
            pace: How much each step adds to `progress`.
        """
        counts = tf.constant([batches.start, batches.stop, step - batches.start])
        # In float32, a step's progress would depend on where the clock happened to cut the runs.
        clock = tf.constant([progress - pace * batches.start, pace], tf.float64)
        with self._site.scope():
            return float(self._call(block, counts, clock)) / len(batches)

    def step(self, batch: TrainingBatch, step: tf.Tensor, progress: tf.Tensor) -> tf.Tensor:
        """One device's part in one step. This is all that a TPU runs."""
        seed = tf.stack([self._site.seed(self._seed), step])
        batch = batch._replace(inputs=batch.inputs._replace(seed=seed))
        with tf.GradientTape() as tape, precision.scope(self._products):
            loss = self._subnetwork.loss(self._head, batch)
        gradients = tape.gradient(loss, self._variables)
        loss, *gradients = self._site.average([loss, *gradients], batch.weights)
        self._optimizer.apply(
            Update(
                variables=self._variables,
                gradients=gradients,
                state=self.state,
                step=tf.cast(step, tf.float32),
                progress=progress,
            )
        )
        return tf.cast(loss, tf.float32)

    def _call(self, *arguments: Any) -> tf.Tensor:
        if self._compiled is None:
            # XLA compiles for one device. On a TPU, the strategy compiles the step itself.
            choice = False if self._site.replicated else self._subnetwork.training.jit_compile
            use_xla = self._xla_pays(arguments[0]) if choice is None else choice
            self._compiled = self._trace(arguments, use_xla)
            if use_xla and choice is None:
                try:
                    return self._compiled(*arguments)
                except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
                    _log.debug("Training without XLA, which cannot compile the step: %s", error)
                    self._compiled = self._trace(arguments, use_xla=False)
        return self._compiled(*arguments)

    def _trace(self, arguments: tuple[Any, ...], use_xla: bool) -> Any:
        function = tf.function(self._train, jit_compile=use_xla, autograph=False)
        traced = function.get_concrete_function(*arguments)
        return Confined(traced, arguments, self._site.threads) if self._site.threads else traced

    def _train(self, block: TrainingBatch, counts: tf.Tensor, clock: tf.Tensor) -> tf.Tensor:
        first, last, offset = tf.unstack(counts)
        origin, pace = tf.unstack(clock)

        def body(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = rows.apply(lambda batches: batches[i], block)
            progress = tf.cast(tf.minimum(origin + pace * tf.cast(i, tf.float64), 1), tf.float32)
            return i + 1, total + self._site.run(self.step, batch, i + offset, progress)

        with self._site.running():
            ends = tf.while_loop(lambda i, _: i < last, body, (first, 0.0), parallel_iterations=1)
        return ends[1]

    def _xla_pays(self, block: Any) -> bool:
        """Decides from shapes rather than by timing, so that a seed gives the same model twice."""
        if rows.has_text(block):
            return False
        if "GPU" in (self._site.device or ""):
            return True
        if any(len(variable.shape) > 2 for variable in self._variables):
            return False  # its convolutions and batched products are far slower on a CPU
        flops = 6 * self._subnetwork.parameters * block.targets.shape[1]
        saved = _XLA_SAVES_A_VARIABLE * len(self._variables) + _XLA_SAVES_A_FLOP * flops
        return bool(saved > _XLA_COMPILING / (self._steps or math.inf))
