"""Feeds hand the loop its batches, a block of many at a time."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx.data import inputs, rows
from adanet_tfx.data.rows import Rows
from adanet_tfx.data.source import Preparer
from adanet_tfx.errors import InputError

# Candidates that share a feed wait for each other after each block, so blocks are large.
BLOCK_BYTES = 32 << 20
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


@dataclass(frozen=True, kw_only=True)
class FeedContext:
    """What a feed is made from.

    Attributes:
        prepare: Encodes a batch of `input_fn`, on the host.
        table: Returns the input's rows, prepared, if they are to be drawn from memory.
        batch_size: If it is not to be the input's own.
        steps: How many batches make a block; by default, as many as fit in `BLOCK_BYTES`.
    """

    input_fn: inputs.InputFn
    prepare: Preparer
    rng: np.random.Generator
    table: Callable[[], Rows] | None = None
    batch_size: int | None = None
    steps: int | None = None

    def block_steps(self, arrays: Any, batch_size: int) -> int:
        values_a_row = sum(int(np.prod(array.shape[1:])) for array in tf.nest.flatten(arrays))
        fitting = BLOCK_BYTES // (4 * max(values_a_row, 1) * batch_size)
        return self.steps or int(np.clip(fitting, 1, BLOCK_STEPS))


class FeedHook:
    """Makes every feed of a search. Subclass it to replace or to wrap them."""

    def feed(self, context: FeedContext) -> "Feed":
        if context.table is None:
            return StreamFeed(context)
        if isinstance(context.input_fn, inputs.ArrayInput) and context.input_fn.overflow:
            return OverflowFeed(context, context.input_fn.overflow)
        return MemoryFeed(context)


class Feed(abc.ABC):
    """A position in a stream of blocks."""

    def __init__(self) -> None:
        self._block: Block | None = None
        self._used = 0

    @abc.abstractmethod
    def next_block(self) -> Block | None:
        """Returns None when the input has ended."""

    def take(self, most: int) -> tuple[Block | None, range]:
        """Returns a block, and up to `most` of its batches; none once the input has ended."""
        if self._block is None or self._used == self._block.steps:
            self._block, self._used = self.next_block(), 0
        if self._block is None:
            return None, range(0)
        first, self._used = self._used, min(self._used + most, self._block.steps)
        return self._block, range(first, self._used)

    def skip(self, batches: int) -> None:  # noqa: B027
        """Passes over batches that a resumed iteration has had, where that is cheap."""


class MemoryFeed(Feed):
    """Endless batches from a table, reshuffled for each pass."""

    def __init__(self, context: FeedContext) -> None:
        super().__init__()
        assert context.table and context.batch_size
        self._table, self._batch_size, self._rng = context.table(), context.batch_size, context.rng
        self._steps = context.block_steps(self._table.features, self._batch_size)
        self._order = np.zeros(0, int)

    def next_block(self) -> Block:
        indices = self._draw(self._steps * self._batch_size)
        chosen = rows.apply(lambda array: array.take(indices, axis=0), self._table._replace(raw={}))
        return Block(chosen, self._batch_size, self._steps, indices)

    def skip(self, batches: int) -> None:
        for done in range(0, batches, self._steps):
            self._draw(min(self._steps, batches - done) * self._batch_size)

    def _draw(self, size: int) -> NDArray[Any]:
        count = len(self._table.targets)
        if (lacking := size - len(self._order)) > 0:
            passes = [self._rng.permutation(count) for _ in range(-(-lacking // count))]
            self._order = np.concatenate([self._order, *passes])
        indices, self._order = self._order[:size], self._order[size:]
        return indices


class OverflowFeed(Feed):
    """Blocks from the sample in memory and from the stream of the rest, each row as likely."""

    def __init__(self, context: FeedContext, overflow: inputs.Overflow) -> None:
        super().__init__()
        assert context.table and context.batch_size
        table = context.table()
        # A block that went through the sample many times over would overfit it.
        most = -(-len(table.targets) // context.batch_size)
        steps = min(context.block_steps(table.features, context.batch_size), most)
        self._context = dataclasses.replace(context, input_fn=overflow.input_fn, steps=steps)
        self._sample = MemoryFeed(self._context)
        self._share = overflow.rows / (overflow.rows + len(table.targets))
        self._rows = self._streamed = 0

    def next_block(self) -> Block | None:
        streaming = self._streamed < self._share * self._rows
        block = (self._stream if streaming else self._sample).next_block()
        if block is None:
            return None
        count = len(block.rows.targets)
        self._rows, self._streamed = self._rows + count, self._streamed + count * streaming
        if not streaming:
            return block
        # No fold is ever scored on these rows, so any fold may leave them out.
        ranks = self._context.rng.permutation(count).astype(np.int32)
        return dataclasses.replace(block, rows=block.rows._replace(ranks=ranks))

    @functools.cached_property
    def _stream(self) -> Feed:
        return StreamFeed(self._context)


class StreamFeed(Feed):
    """The batches of a `tf.data.Dataset`, in order, read in the background."""

    def __init__(self, context: FeedContext) -> None:
        super().__init__()
        self._prepare = context.prepare
        dataset = inputs.open_dataset(context.input_fn)
        if context.steps and context.batch_size:
            self._batch_size, steps = context.batch_size, context.steps
        elif (first := next(iter(dataset.take(1)), None)) is None:
            raise InputError("input_fn gives no rows.")
        else:
            self._batch_size = rows.length(first)
            steps = context.block_steps(first, self._batch_size)
        self._size = self._batch_size * steps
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
