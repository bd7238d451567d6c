"""The training input, in each form that the search may need, made when first asked for."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx.data import inputs, rows, source
from adanet_tfx.data.rows import Rows
from adanet_tfx.distributed.options import Distribution
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.subnetwork.base import Inputs, Subnetwork, TrainingBatch
from adanet_tfx.subnetwork.member import run_members
from adanet_tfx.training.feeds import Block, Feed, FeedContext
from adanet_tfx.training.outputs import OutputCache

# How much is held in memory of an input that is endless, or may be.
SAMPLE_ROWS = 65_536


class TrainingData:
    """One `input_fn`: a feed of its batches, and a table of its rows.

    Args:
        whole: The table must hold every row, however many there turn out to be.
        replicate: Run frozen members in training mode, dropout and all.
        scorers: The workers that share the scoring of the table, and so need the same one.
    """

    def __init__(
        self,
        input_fn: inputs.InputFn,
        prepare: source.Preparer,
        *,
        seed: int,
        whole: bool,
        replicate: bool,
        distribution: Distribution,
        scorers: Workers,
    ) -> None:
        self.input_fn, self.prepare = input_fn, prepare
        self._seed, self._whole, self._replicate = seed, whole, replicate
        self._distribution, self._scorers = distribution, scorers

    @functools.cached_property
    def batch(self) -> inputs.Batch:
        """The table's rows as the input gave them."""
        whole = self._whole or isinstance(self.input_fn, inputs.ArrayInput)
        whole = whole or inputs.open_dataset(self.input_fn).cardinality() >= 0
        batch = source.read(self.input_fn, limit=None if whole else SAMPLE_ROWS)
        return source.agree(batch, self._scorers)

    @functools.cached_property
    def outputs(self) -> OutputCache:
        return OutputCache(source.with_ranks(self.prepare.collect(self.batch), self._seed))

    @property
    def table(self) -> Rows:
        return self.outputs.rows

    def shared_feed(self, first_step: int, steps_taken: int) -> Feed:
        """A stream carries on across iterations. Arrays give each an order that can be resumed."""
        if not isinstance(self.input_fn, inputs.ArrayInput):
            return self._stream
        rng = np.random.default_rng([self.input_fn.seed, first_step])
        feed = self._feed(self.input_fn, rng, self.input_fn.batch_size)
        feed.skip(steps_taken)
        return feed

    def own_feed(self, subnetwork: Subnetwork, rng: np.random.Generator) -> Feed | None:
        training = subnetwork.training
        if training.input_fn is not None:
            return self._feed(training.input_fn, rng)
        if training.batch_size is not None:
            return self._feed(self.input_fn, rng, training.batch_size)
        return None

    @functools.cached_property
    def _stream(self) -> Feed:
        return self._feed(self.input_fn, np.random.default_rng(self._seed))

    def _feed(self, input_fn: inputs.InputFn, rng: Any, batch_size: int | None = None) -> Feed:
        """With a `batch_size`, draws from the table."""
        return self._distribution.feed_hook.feed(
            FeedContext(
                input_fn=input_fn,
                prepare=self.prepare,
                rng=rng,
                table=(lambda: self.table) if batch_size else None,
                batch_size=batch_size,
                steps=self._distribution.iterations_per_loop,
            )
        )

    def stage(
        self, block: Block, subnetworks: Sequence[Subnetwork], step: int
    ) -> list[TrainingBatch]:
        """Returns for each subnetwork what it reads of `block`, as [steps, batch, ...] tensors."""
        needs = [need for subnetwork in subnetworks for need in subnetwork.inputs_in_training()]
        members = {member.name: member for member, _ in needs}
        with_layers = {member.name for member, layers in needs if layers}
        table, indices = block.rows, block.indices
        cached = indices is not None and not self._replicate
        if indices is not None and (any(s.reads_raw for s in subnetworks) or not cached):
            table = table._replace(raw=rows.apply(lambda a: a[indices], self.table.raw))
        table = rows.apply(tf.convert_to_tensor, table)

        if cached:
            known = {name: self.outputs(m, name in with_layers) for name, m in members.items()}
            frozen = rows.apply(lambda array: array[indices], known)
        else:
            seed = tf.constant([self._seed, step]) if self._replicate else None
            frozen = run_members(list(members.values()), table.features, table.raw, seed)

        def fold(array: tf.Tensor, size: int = block.batch_size) -> tf.Tensor:
            return tf.reshape(array, [len(array) // size, size, *array.shape[1:]])

        def view(s: Subnetwork) -> TrainingBatch:
            seen = {member.name: frozen[member.name] for member, _ in s.inputs_in_training()}
            ranks = table.ranks if s.cross_validated else None
            given = Inputs(table.raw if s.reads_raw else table.features, seen, ranks=ranks)
            return rows.apply(fold, TrainingBatch(given, table.targets, table.weights))

        return [view(subnetwork) for subnetwork in subnetworks]
