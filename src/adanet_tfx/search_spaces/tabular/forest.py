"""Evaluates the arrays of `trees.py` with plain TensorFlow ops."""

import abc
import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from adanet_tfx.search_spaces.tabular import trees
from adanet_tfx.search_spaces.tabular.trees import Array

_WORD = 32


@dataclasses.dataclass(frozen=True)
class _Untracked:
    """Keeps NumPy arrays out of `tf.Module`'s sight, and so out of the export."""

    arrays: Mapping[str, Array]


class Forest(tf.Module, abc.ABC):
    """Adds up, by group, the leaves that rows reach. Tensors inside have the rows last.

    Args:
        arrays: Those of `trees.layout` but `leaves`; `values` [nodes, width], read at the leaves;
            and `groups`, the sum that each tree adds to.

    Attributes:
        microseconds: About what a row costs on one core, in a large batch.
    """

    microseconds: float
    # Rows go through in pieces of this many, which keeps the work in the processor's cache.
    _piece: int

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        super().__init__(name="forest")
        self.source = _Untracked(arrays)
        self.depth, self.trees = len(trees.levels(arrays)), len(arrays["roots"])
        self._shape = (int(arrays["groups"].max()) + 1, arrays["values"].shape[1])
        self._tests = {f.name: _stored(arrays[f.name]) for f in dataclasses.fields(trees.Tests)}

    def __call__(self, numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """Returns [rows, groups, width]."""
        size, shape = self._piece, tf.TensorShape([None, *self._shape])
        pieces = tf.maximum(1, -(-tf.shape(numbers)[0] // size))

        def piece(i: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            own = (tf.transpose(x[i * size : (i + 1) * size]) for x in (numbers, categories))
            values, groups = self._leaves(self._answers(*own))
            sums = tf.math.unsorted_segment_sum(values, groups, self._shape[0])
            return i + 1, done.write(i, tf.transpose(sums, [1, 0, 2]))

        done = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=shape)
        done = tf.while_loop(lambda i, _: i < pieces, piece, (0, done), parallel_iterations=4)[1]
        return tf.ensure_shape(done.concat(), shape)

    @abc.abstractmethod
    def _leaves(self, answers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns values, [any number, rows, width], and the group of each."""

    def _answers(self, numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """Returns [1 + tests, rows]: 1 for the right branch. The first test is the leaves'."""
        t = self._tests
        x = tf.gather(numbers, t["columns"])
        above = (x > t["thresholds"][:, None]) | (tf.math.is_nan(x) & t["if_missing"][:, None])
        answers = [tf.zeros([1, tf.shape(numbers)[1]], tf.int32), tf.cast(above, tf.int32)]
        if t["set_columns"].shape[0]:
            ids = tf.gather(categories, t["set_columns"])
            # Each set ends in an empty word, on which the ids past its end land.
            places = t["set_starts"][:-1, None] + tf.bitwise.right_shift(ids, 5)
            words = _take(t["set_words"], tf.minimum(places, t["set_starts"][1:, None] - 1))
            bits = tf.bitwise.right_shift(words, tf.bitwise.bitwise_and(ids, _WORD - 1))
            answers.append(1 - tf.bitwise.bitwise_and(bits, 1))
        return tf.concat(answers, axis=0)


class DeepForest(Forest):
    """Walks all trees at once, a level at a time. The cost follows their depth, not their size."""

    _piece = 256

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        super().__init__(arrays)
        self.microseconds = 0.018 * self.trees * self.depth
        self._shift = trees.test_bits(arrays)
        self._nodes, self._roots, self._values, self._groups = (
            _stored(arrays[name]) for name in ("nodes", "roots", "values", "groups")
        )

    def _leaves(self, answers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows, flat = tf.shape(answers)[1], tf.reshape(answers, [-1])
        # Tiled once, because adding by broadcast at every level is several times slower.
        own_row = tf.tile(tf.range(rows)[None], [self.trees, 1])

        def descend(level: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            node = _take(self._nodes, at)
            test = tf.cast(tf.bitwise.bitwise_and(node, (1 << self._shift) - 1), tf.int32)
            to_left = tf.cast(tf.bitwise.right_shift(node, self._shift), tf.int32)
            return level + 1, at + to_left + _take(flat, test * rows + own_row)

        start = tf.tile(self._roots[:, None], [1, rows])
        at = tf.while_loop(lambda level, _: level < self.depth, descend, (0, start))[1]
        return _take(self._values, at), self._groups


class ShallowForest(Forest):
    """Finds leaves by elimination, which for small trees is several times faster than walking.

    Each leaf is a bit of a 32-bit word, in order from left to right. A node rules out the leaves
    under the branch that is not taken, and one leaf of each tree survives. Nodes of one depth rule
    out different leaves, so their masks can be added: a sparse product with the answers.
    """

    _piece = 96

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        super().__init__(arrays)
        nodes, roots, levels = arrays["nodes"], arrays["roots"], trees.levels(arrays)
        count, first = np.ones(len(nodes), int), np.zeros(len(nodes), int)
        for inner, left in reversed(levels):
            count[inner] = count[left] + count[left + 1]
        words = -(-count[roots] // _WORD)
        first[roots] = _WORD * (np.cumsum(words) - words)
        for inner, left in levels:
            first[left], first[left + 1] = first[inner], first[inner] + count[left]

        # A word's 33rd value is 0, for when the survivor is in another word of the tree.
        self._words, bits = int(words.sum()), first[nodes == 0]
        values = np.zeros((self._words, _WORD + 1, self._shape[1]), np.float32)
        values[bits // _WORD, bits % _WORD] = arrays["values"][nodes == 0]
        self._values = _stored(values.reshape(-1, self._shape[1]))
        self._groups = _stored(np.repeat(arrays["groups"], words))

        self._levels = []
        for inner, left in levels:
            start, middle, end = first[inner], first[left + 1], first[inner] + count[inner]
            spans = (end - 1) // _WORD - start // _WORD + 1
            node = np.repeat(np.arange(len(inner)), spans)
            word = start[node] // _WORD + np.arange(len(node)) - (np.cumsum(spans) - spans)[node]
            below = [
                (1 << (x[node] - _WORD * word).clip(0, _WORD)) - 1 for x in (start, middle, end)
            ]
            on_left, on_right = below[1] - below[0], below[2] - below[1]
            # Ruled out: on_right + answer × (on_left − on_right). Test 0 stands for the constant.
            test = nodes[inner][node] & (1 << trees.test_bits(arrays)) - 1
            constants = np.bincount(word, on_right, self._words).astype(np.int64)
            used = np.flatnonzero(constants)
            places = np.column_stack([np.append(word, used), np.append(test, 0 * used)])
            masks = np.append(on_left - on_right, constants[used]).astype(np.int32)
            order = np.argsort(places[:, 0], kind="stable")
            self._levels.append((_stored(places[order]), _stored(masks[order])))
        self.microseconds = 0.0003 * len(nodes) + 0.01 * self._words

    def _leaves(self, answers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.shape(answers)[1]
        answers = tf.concat([tf.ones([1, rows], tf.int32), answers[1:]], axis=0)
        shape = np.array([self._words, answers.shape[0]])
        masks = (
            tf.raw_ops.SparseTensorDenseMatMul(a_indices=at, a_values=m, a_shape=shape, b=answers)
            for at, m in self._levels
        )
        out = functools.reduce(
            tf.bitwise.bitwise_or, masks, tf.zeros([self._words, rows], tf.int32)
        )
        # The number of ones below the lowest zero.
        below = tf.bitwise.bitwise_and(out, tf.bitwise.invert(out + 1))
        leaves = tf.cast(tf.raw_ops.PopulationCount(x=below), tf.int32)
        starts = tf.range(self._words)[:, None] * (_WORD + 1)
        return _take(self._values, leaves + starts), self._groups


def _stored(array: Array) -> tf.Variable:
    return tf.Variable(array, trainable=False)


def _take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    # For single elements, gather_nd's kernel is twice as fast as gather's.
    return tf.gather_nd(tf.convert_to_tensor(values), indices[..., None])
