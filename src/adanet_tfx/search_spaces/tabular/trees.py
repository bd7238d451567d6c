"""Decision trees as a few flat arrays, whichever library grew them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Splits:
    """Trees as a library describes them: an entry for each inner node, tree after tree.

    Attributes:
        sizes: The number of inner nodes of each tree. It has one leaf more.
        left, right: A child within its tree: inner node i as i, and leaf j as ~j.
        tests: Which of the `Tests` sends a row to the right.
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
    """Returns a forest's arrays. `leaves` holds, at each leaf's node, its number in the forest.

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
    shift = test_bits(vars(tests))
    nodes = np.zeros(len(leaves), np.int64)
    nodes[slot] = (left_slot - slot) << shift | splits.tests + 1

    return {
        "nodes": nodes.astype(np.int32 if nodes.max() < 2**31 else np.int64),
        "roots": roots.astype(np.int32),
        "leaves": leaves.astype(np.int32),
        **dataclasses.asdict(tests),
    }


def test_bits(arrays: Mapping[str, Array]) -> int:
    """Returns how many of a node's low bits name its test."""
    return (len(arrays["columns"]) + len(arrays["set_columns"])).bit_length()


def levels(arrays: Mapping[str, Array]) -> list[tuple[Array, Array]]:
    """Returns, for each depth from the roots down, its inner nodes and their left children."""
    nodes, found, level = arrays["nodes"], [], arrays["roots"]
    while (level := level[nodes[level] != 0]).size:
        left = level + (nodes[level] >> test_bits(arrays))
        found.append((level, left))
        level = np.concatenate([left, left + 1])
    return found
