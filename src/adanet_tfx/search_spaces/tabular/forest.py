"""Decision trees as a few flat arrays, evaluated by plain TensorFlow ops."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

Array = NDArray[Any]

# Rows go through in pieces of about this many (tree, row) pairs, which fit the processor's cache.
_PIECE = 1 << 17


@dataclass(frozen=True, kw_only=True)
class Splits:
    """Trees as a library describes them: an entry for each inner node, tree after tree.

    Attributes:
        sizes: The number of inner nodes of each tree. It has one leaf more.
        left, right: A child within its tree: inner node i as i, and leaf j as ~j.
        tests: Which of the `Forest`'s tests sends a row to the right.
    """

    sizes: Array
    left: Array
    right: Array
    tests: Array


@dataclass(frozen=True, kw_only=True)
class Tests:
    """The distinct questions that the trees ask, numeric ones first.

    Attributes:
        columns, thresholds, if_missing: Whether a number is above the threshold.
        set_columns, set_starts, set_words: Whether a category is absent from a bit set, which is
            `set_words[set_starts[i]:set_starts[i + 1]]`.
    """

    columns: Array
    thresholds: Array
    if_missing: Array
    set_columns: Array = dataclasses.field(default_factory=lambda: np.zeros(0, np.int32))
    set_starts: Array = dataclasses.field(default_factory=lambda: np.zeros(1, np.int32))
    set_words: Array = dataclasses.field(default_factory=lambda: np.zeros(0, np.int32))


def numeric_tests(columns: Array, thresholds: Array, if_missing: Array) -> tuple[Tests, Array]:
    """Returns the distinct tests among those given, and each given one's index in them."""
    # Rounding down keeps `x > threshold` the same for every float32 x.
    with np.errstate(over="ignore"):
        narrow = thresholds.astype(np.float32)
    narrow = np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)
    keys = (2 * columns.astype(np.int64) + if_missing) << 32 | narrow.view(np.uint32)
    _, first, indices = np.unique(keys, return_index=True, return_inverse=True)
    tests = Tests(
        columns=columns[first].astype(np.int32),
        thresholds=narrow[first],
        if_missing=if_missing[first].astype(bool),
    )
    return tests, indices


def layout(splits: Splits, tests: Tests) -> dict[str, Array]:
    """Returns a `Forest`'s arrays. `leaves` holds, at each leaf's node, its number in the forest.

    A tree's root comes first, and the children of its inner node i at 1 + 2i and 2 + 2i. A node
    is one integer: its test, and above that the distance to its left child. A leaf asks a test
    that is always false and has distance 0, so rows stay on it.
    """
    sizes = splits.sizes
    roots = np.cumsum(2 * sizes + 1) - (2 * sizes + 1)
    first_inner, first_leaf = np.cumsum(sizes) - sizes, np.cumsum(sizes + 1) - (sizes + 1)
    tree = np.repeat(np.arange(len(sizes)), sizes)
    left_slot = roots[tree] + 1 + 2 * (np.arange(len(tree)) - first_inner[tree])

    slot, leaves = roots[tree], np.repeat(first_leaf, 2 * sizes + 1)
    for children, child_slot in ((splits.left, left_slot), (splits.right, left_slot + 1)):
        inner = children >= 0
        slot[(first_inner[tree] + children)[inner]] = child_slot[inner]
        leaves[child_slot[~inner]] += ~children[~inner]
    shift = (len(tests.columns) + len(tests.set_columns)).bit_length()
    nodes = np.zeros(len(leaves), np.int64)
    nodes[slot] = (left_slot - slot) << shift | splits.tests + 1

    depth, level = 0, roots
    while (level := level[nodes[level] != 0]).size:
        depth, level = depth + 1, (level + (nodes[level] >> shift))[:, None] + [0, 1]
    return {
        "nodes": nodes.astype(np.int32 if nodes.max() < 2**31 else np.int64),
        "roots": roots.astype(np.int32),
        "leaves": leaves.astype(np.int32),
        "depth": np.array(depth),
        **dataclasses.asdict(tests),
    }


class Forest(tf.Module):
    """Walks all trees at once, a level at a time, and adds up their leaves by group.

    Args:
        arrays: Those of `layout` but `leaves`; `values` [nodes, width], read at the leaves; and
            `groups`, the sum that each tree adds to.
    """

    def __init__(self, arrays: dict[str, Array]) -> None:
        super().__init__(name="forest")
        self.depth, self.trees = int(arrays["depth"]), len(arrays["roots"])
        self._groups = int(arrays["groups"].max()) + 1
        self._tests = len(arrays["columns"]) + len(arrays["set_columns"])
        self._arrays = {
            name: tf.Variable(array, trainable=False)
            for name, array in arrays.items()
            if array.ndim
        }

    def arrays(self) -> dict[str, Array]:
        return {"depth": np.array(self.depth)} | {k: v.numpy() for k, v in self._arrays.items()}

    def __call__(self, numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """Returns [rows, groups, width]."""
        rows, width = tf.shape(numbers)[0], self._arrays["values"].shape[1]
        size = max(16, _PIECE // max(self.trees, self._tests // 4))

        def piece(start: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            sums = self._sums(numbers[start : start + size], categories[start : start + size])
            return start + size, done.write(start // size, tf.transpose(sums, [1, 0, 2]))

        shape = tf.TensorShape([None, self._groups, width])
        pieces = tf.maximum(1, -(-rows // size))
        done = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=shape)
        done = tf.while_loop(lambda start, _: start < pieces * size, piece, (0, done))[1]
        return tf.ensure_shape(done.concat(), shape)

    def _sums(self, numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        a, rows = self._arrays, tf.shape(numbers)[0]
        answers = tf.reshape(self._answers(tf.transpose(numbers), tf.transpose(categories)), [-1])
        shift = self._tests.bit_length()
        # Tiled once, because adding by broadcast at every level is several times slower.
        own_row = tf.tile(tf.range(rows)[None], [self.trees, 1])

        def descend(level: tf.Tensor, at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            node = _take(a["nodes"], at)
            test = tf.cast(tf.bitwise.bitwise_and(node, (1 << shift) - 1), tf.int32)
            to_left = tf.cast(tf.bitwise.right_shift(node, shift), tf.int32)
            return level + 1, at + to_left + _take(answers, test * rows + own_row)

        start = tf.tile(a["roots"][:, None], [1, rows])
        at = tf.while_loop(lambda level, _: level < self.depth, descend, (0, start))[1]
        return tf.math.unsorted_segment_sum(_take(a["values"], at), a["groups"], self._groups)

    def _answers(self, numbers: tf.Tensor, categories: tf.Tensor) -> tf.Tensor:
        """Returns [1 + tests, rows]: 1 for the right branch. The first test is the leaves'."""
        a = self._arrays
        x = tf.gather(numbers, a["columns"])
        above = (x > a["thresholds"][:, None]) | (tf.math.is_nan(x) & a["if_missing"][:, None])
        answers = [tf.zeros([1, tf.shape(numbers)[1]], tf.int32), tf.cast(above, tf.int32)]
        if a["set_columns"].shape[0]:
            ids = tf.gather(categories, a["set_columns"])
            # Each set ends in an empty word, on which the ids past its end land.
            word = tf.minimum(
                a["set_starts"][:-1, None] + tf.bitwise.right_shift(ids, 5),
                a["set_starts"][1:, None] - 1,
            )
            bit = tf.bitwise.right_shift(
                _take(a["set_words"], word), tf.bitwise.bitwise_and(ids, 31)
            )
            answers.append(1 - tf.bitwise.bitwise_and(bit, 1))
        return tf.concat(answers, axis=0)


def _take(values: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    # For single elements, gather_nd's kernel is twice as fast as gather's.
    return tf.gather_nd(tf.convert_to_tensor(values), indices[..., None])
