"""Replication: every device takes each step, on its share of the batch."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data import rows
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.errors import InputError
from adanet_tfx.subnetwork.base import Subnetwork, TrainingBatch
from adanet_tfx.training.site import Site, Step


class Replicas(Site):
    """Trains a mirrored twin, and copies its weights to `subnetwork` after each run of steps.

    So all but the step itself deals with ordinary variables on the host: scoring and saving need no
    collective, and the export runs on any CPU.
    """

    replicated = True

    def __init__(
        self,
        subnetwork: Subnetwork,
        build: Callable[[], Subnetwork],
        strategy: Any,
        workers: Workers,
    ) -> None:
        super().__init__(subnetwork)
        self.crew, self._strategy = workers, strategy
        with self.scope():
            self.trained = build()
        if not all(map(strategy.extended.variable_created_in_scope, map(_handle, self._twins))):
            raise InputError(
                "To train on several devices, build_subnetwork must make new variables each time "
                "that it is called. Create the model inside it."
            )
        # A builder may draw its first weights from an unseeded source.
        values = workers.agree([variable.numpy() for variable in subnetwork.variables])
        for variable, value in zip(subnetwork.variables, values, strict=True):
            variable.assign(value)

    def scope(self) -> Any:
        return self._strategy.scope()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        pairs = list(zip(self.subnetwork.variables, self._twins, strict=True))
        for own, twin in pairs:
            twin.assign(own)
        yield
        for own, twin in pairs:
            own.assign(twin)

    def run(self, step: Step, batch: TrainingBatch, *clock: tf.Tensor) -> tf.Tensor:
        leaves = tf.nest.flatten(batch)
        if isinstance(self._strategy, tf.distribute.TPUStrategy) and rows.has_text(batch):
            raise InputError(
                "A TPU cannot read strings. Pass encoder=TableEncoder(), which looks them up on "
                "the host, and let the subnetwork read the encoded features."
            )

        def shard(context: Any) -> list[tf.Tensor]:
            own = split(batch, context.replica_id_in_sync_group, context.num_replicas_in_sync)
            return [leaf for leaf in tf.nest.flatten(own) if leaf is not None]

        def on_replica(tensors: list[tf.Tensor], *clock: tf.Tensor) -> tf.Tensor:
            given = iter(tensors)
            own = [None if leaf is None else next(given) for leaf in leaves]
            return step(tf.nest.pack_sequence_as(batch, own), *clock)

        shards = self._strategy.experimental_distribute_values_from_function(shard)
        losses = self._strategy.run(on_replica, (shards, *clock))
        return self._strategy.experimental_local_results(losses)[0]

    def seed(self, seed: int) -> Any:
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        return tf.bitwise.bitwise_xor(seed, tf.cast(replica, tf.int32) * (1 << 16))

    def average(self, values: Sequence[Any], weights: tf.Tensor) -> list[Any]:
        """Weights each replica by its rows' weight, which gives the mean over the whole batch."""
        dense = [tf.convert_to_tensor(value) for value in values if value is not None]
        flat = [tf.reshape(tf.cast(tensor, tf.float32), [-1]) for tensor in dense]
        # One vector takes one exchange, however many variables there are.
        own = tf.concat([[1.0], *flat], axis=0) * tf.reduce_sum(weights)
        total = tf.distribute.get_replica_context().all_reduce("SUM", own)
        parts = tf.split(tf.math.divide_no_nan(total[1:], total[0]), [f.shape[0] for f in flat])
        means = (
            tf.cast(tf.reshape(p, t.shape), t.dtype) for p, t in zip(parts, dense, strict=True)
        )
        return [None if value is None else next(means) for value in values]

    @property
    def _twins(self) -> Sequence[Any]:
        return list(self.trained.variables)


def split(batch: TrainingBatch, replica: int, replicas: int) -> TrainingBatch:
    """Returns one replica's rows. Shares are of one size, made up with rows of weight 0."""
    count = batch.targets.shape[0]
    size = -(-count // replicas)
    wanted = np.arange(replica * size, (replica + 1) * size)
    if wanted[-1] < count:
        return rows.apply(lambda tensor: tensor[wanted[0] : wanted[-1] + 1], batch)
    share = rows.apply(lambda tensor: tf.gather(tensor, wanted % count), batch)
    return share._replace(weights=share.weights * (wanted < count)[:, None].astype(np.float32))


def _handle(variable: Any) -> Any:
    """Keras 3 wraps its variables."""
    return variable if isinstance(variable, tf.Variable) else variable.value
