"""Sorts rows into the slices of a column."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from adanet_tfx.components.evaluator.scoring import is_missing
from adanet_tfx.errors import InputError
from adanet_tfx.features import Feature
from adanet_tfx.metrics import Array
from adanet_tfx.saved_model import Arrays

MAX_SLICES = 2000
MISSING = "(missing)"
OTHER = "(other)"

_DEFAULT_COLUMNS = 3
_DEFAULT_VALUES = 8


@dataclass(frozen=True, kw_only=True)
class Slicer:
    """One slice per range between `edges`, or else per value; values not in `keep` share one."""

    column: str
    edges: tuple[float, ...] = ()
    keep: frozenset[str] | None = None

    def assign(self, values: Array) -> tuple[tuple[str, ...], Array]:
        """Returns the slices that occur, and each row's position among them."""
        if self.edges:
            # In the column's own precision, so that a value written like an edge lies on it.
            edges = np.array(self.edges, np.result_type(values, np.float32))
            codes, names = np.digitize(values, edges), self._ranges()
        else:
            codes, distinct = pd.factorize(values)
            names = [_text(value) for value in distinct]
            if self.keep is not None:
                names = [name if name in self.keep else OTHER for name in names]
        codes[is_missing(values)] = len(names)
        positions, slices = pd.factorize(np.array([*names, MISSING], object)[codes])
        require_few(self.column, len(slices))
        return tuple(slices), positions

    def ordered(self, slices: Iterable[str]) -> list[str]:
        """Ranges and numbers in ascending order, then text."""
        ranges = {name: float(position) for position, name in enumerate(self._ranges())}

        def rank(name: str) -> tuple[float, bool, str]:
            number = ranges.get(name, pd.to_numeric(name, errors="coerce"))
            return np.inf if np.isnan(number) else number, name in (MISSING, OTHER), name

        return sorted(slices, key=rank)

    def _ranges(self) -> list[str]:
        if not (edges := [_text(edge) for edge in self.edges]):
            return []
        between = (f"{low} to {high}" for low, high in itertools.pairwise(edges))
        return [f"< {edges[0]}", *between, f">= {edges[-1]}"]


def require_few(column: str, slices: int) -> None:
    if slices > MAX_SLICES:
        raise InputError(
            f'The column "{column}" makes more than {MAX_SLICES:,} slices. Slice by another '
            "column or, if it holds numbers, give the slice `edges`."
        )


def default_slicers(ranked: Iterable[Feature], sample: Arrays) -> tuple[Slicer, ...]:
    """Slices the first few features by their commonest values, or by their quartiles."""
    plain = (feature for feature in ranked if not feature.shape and feature.kind != "date")
    return tuple(
        _default_slicer(feature, sample[feature.name])
        for feature in itertools.islice(plain, _DEFAULT_COLUMNS)
    )


def _default_slicer(feature: Feature, values: Array) -> Slicer:
    values = values[~is_missing(values)]
    counts = Counter(map(_text, values))
    if feature.kind == "category" or len(counts) <= _DEFAULT_VALUES:
        commonest = frozenset(name for name, _ in counts.most_common(_DEFAULT_VALUES))
        return Slicer(column=feature.name, keep=commonest)
    quartiles = np.quantile(values, [0.25, 0.5, 0.75], method="nearest")
    edges = {float(f"{quartile:.4g}") for quartile in quartiles}
    return Slicer(column=feature.name, edges=tuple(sorted(edges)))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.floating):
        return np.format_float_positional(value, trim="-")
    return str(value).removesuffix(".0")
