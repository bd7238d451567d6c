"""Reads LightGBM's text format into a forest's arrays."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from adanet_tfx.search_spaces.tabular import trees
from adanet_tfx.search_spaces.tabular.trees import Array

# The bits of LightGBM's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _SAW_MISSING = 1, 2, 8


def convert(models: Sequence[str], numeric_columns: int) -> tuple[dict[str, Array], Array]:
    """Returns the layout of all trees of `models`, in order, and their leaves' values.

    Columns from `numeric_columns` on are the categories. The text is read field by field over all
    trees at once: `dump_model` would take longer than training did.
    """
    text = "\n".join(model.partition("end of trees")[0] for model in models)

    def field(name: str, dtype: type = np.int64) -> Array:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    columns, kinds = field("split_feature"), field("decision_type")
    thresholds = field("threshold", np.float64)
    # LightGBM reads all within ±1e-35 as 0, and puts a threshold on each end of that range.
    thresholds[thresholds == np.float32(-1e-35)] *= 1 + 1e-9
    is_set = kinds & _CATEGORICAL > 0
    # A column that had no missing value in training reads one as 0.
    if_missing = np.where(kinds & _SAW_MISSING, kinds & _DEFAULT_LEFT == 0, thresholds < 0)
    tests, numeric = trees.numeric_tests(columns[~is_set], thresholds[~is_set], if_missing[~is_set])

    sizes, sets_a_tree = field("num_leaves") - 1, field("num_cat")
    lengths = np.diff(field("cat_boundaries"))
    lengths = lengths[lengths > 0]  # the boundaries start again from 0 with each tree
    words, ends = field("cat_threshold").astype(np.uint32).view(np.int32), np.cumsum(lengths)
    first_set = np.repeat(np.cumsum(sets_a_tree) - sets_a_tree, sizes)
    distinct: dict[tuple[int, bytes], int] = {}
    sets = [
        distinct.setdefault(
            (column, words[ends[i] - lengths[i] : ends[i]].tobytes()), len(distinct)
        )
        for column, i in zip(
            (columns[is_set] - numeric_columns).tolist(),
            (first_set[is_set] + thresholds[is_set].astype(int)).tolist(),
            strict=True,
        )
    ]
    tests = dataclasses.replace(
        tests,
        set_columns=np.array([column for column, _ in distinct], np.int32),
        set_starts=np.cumsum([0, *(len(bits) // 4 + 1 for _, bits in distinct)], dtype=np.int32),
        set_words=np.frombuffer(b"".join(bits + bytes(4) for _, bits in distinct), np.int32),
    )
    asked = np.zeros(len(columns), np.int64)
    asked[~is_set], asked[is_set] = numeric, np.array(sets, int) + len(tests.columns)
    splits = trees.Splits(
        sizes=sizes, left=field("left_child"), right=field("right_child"), tests=asked
    )
    return trees.layout(splits, tests), field("leaf_value", np.float64)
