"""Feeds hand the loop its batches, a block of many at a time."""

import abc
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx.data import inputs, rows
from adanet_tfx.data.rows import Rows
from adanet_tfx.data.source import Preparer
from adanet_tfx.errors import InputError

# Enough to make a call's overhead small, and little enough to stay in the processor's cache.
BLOCK_BYTES = 8 << 20
BLOCK_STEPS = 250


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive batches. All blocks of a feed have one shape, so the loop compiles once.

    Attributes:
        steps: How many batches hold real rows. The rest is padding, of weight 0.
        indices: Where the rows are in the training table, if they come from it. The raw features,
            which few candidates read, are then left there.
    """

    rows: Rows
    batch_size: int
    steps: int
    indices: NDArray[Any] | None = None


class Feed(abc.ABC):
    """A position in a stream of blocks, which carries on from one iteration to the next."""

    def __init__(self) -> None:
        self._block: Block | None = None
        self._used = 0

    @abc.abstractmethod
    def next_block(self) -> Block | None:
        """Returns None when the input has run out."""

    def take(self, most: int) -> tuple[Block, range] | None:
        """Returns a block, and which of its batches come next: at least one, and at most `most`."""
        if self._block is None or self._used == self._block.steps:
            self._block, self._used = self.next_block(), 0
        if self._block is None:
            return None
        first, self._used = self._used, min(self._used + most, self._block.steps)
        return self._block, range(first, self._used)


class MemoryFeed(Feed):
    """Endless batches from a table, reshuffled for each pass."""

    def __init__(self, table: Rows, batch_size: int, rng: np.random.Generator) -> None:
        super().__init__()
        self._table, self._batch_size, self._rng = table, batch_size, rng
        self._steps = _block_steps(table.features, batch_size)
        self._order = np.zeros(0, int)

    def next_block(self) -> Block:
        size, count = self._steps * self._batch_size, len(self._table.targets)
        if len(self._order) < size:
            passes = [self._rng.permutation(count) for _ in range(-(-size // count))]
            self._order = np.concatenate([self._order, *passes])
        indices, self._order = self._order[:size], self._order[size:]
        chosen = rows.apply(lambda array: array.take(indices, axis=0), self._table._replace(raw={}))
        return Block(chosen, self._batch_size, self._steps, indices)


class StreamFeed(Feed):
    """The batches of a `tf.data.Dataset`, in order, prepared in the background."""

    def __init__(self, input_fn: inputs.InputFn, prepare: Preparer) -> None:
        super().__init__()
        self._prepare = prepare
        dataset = inputs.open_dataset(input_fn)
        first = next(iter(dataset.take(1)), None)
        if first is None:
            raise InputError("input_fn gives no rows.")
        self._batch_size = rows.length(first)
        self._size = self._batch_size * _block_steps(first, self._batch_size)
        self._blocks = iter(dataset.rebatch(self._size).prefetch(2))

    def next_block(self) -> Block | None:
        element = next(self._blocks, None)
        if element is None:
            return None
        block = self._prepare(inputs.split(element))
        count = len(block.targets)
        if count < self._size:
            # Real rows as padding keep every activation finite and batch statistics sane.
            padded = np.arange(self._size) % count
            block = rows.apply(lambda array: tf.gather(array, padded), block)
            real = (np.arange(self._size) < count)[:, None].astype(np.float32)
            block = block._replace(weights=block.weights * real)
        return Block(block, self._batch_size, -(-count // self._batch_size))


def _block_steps(arrays: Any, batch_size: int) -> int:
    values_a_row = sum(int(np.prod(array.shape[1:])) for array in tf.nest.flatten(arrays))
    return int(np.clip(BLOCK_BYTES // (4 * max(values_a_row, 1) * batch_size), 1, BLOCK_STEPS))
