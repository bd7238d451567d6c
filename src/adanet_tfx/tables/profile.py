"""What a pass over a whole column finds out, in bounded memory."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from adanet_tfx.tables import dates, limits, numerals, spellings
from adanet_tfx.tables.layout import Notation
from adanet_tfx.tables.masks import mask

# Room for the most classes allowed, in a few spellings.
TRACKED_VALUES = 2 * limits.MAX_CLASSES
_SHRUNK_VALUES = 100


@dataclass(kw_only=True)
class Profile:
    """Counts of a column's cells.

    Attributes:
        filled: Cells that are not missing, were the column one of numbers.
        numbers: Of those, the ones that are numbers in some notation; likewise `dates`.
        codes: Numbers that only make sense as codes: with leading zeros, or past int64.
        values: The first distinct values, each with its count in the whole column.
        votes: For each notation, the cells that no other notation can read.
        ambiguous: Cells that two notations read differently.
    """

    filled: int = 0
    numbers: int = 0
    dates: int = 0
    codes: int = 0
    fractions: int = 0
    ambiguous: int = 0
    low: float = math.inf
    high: float = -math.inf
    values: Counter[str] = field(default_factory=Counter)
    votes: Counter[Notation] = field(default_factory=Counter)

    @property
    def has_all_values(self) -> bool:
        return len(self.values) < TRACKED_VALUES

    def add(self, cells: pa.Array, missing: Iterable[str] = ()) -> None:
        found = pc.value_counts(cells)
        found = found.filter(
            pc.invert(spellings.is_among(found.field(0), [*spellings.NOTHING, *missing]))
        )
        self._track(found)
        found = found.filter(pc.invert(spellings.is_no_quantity(found.field(0))))
        values, counts = found.field(0), found.field(1).to_numpy()
        self.filled += int(counts.sum())

        amounts = self._vote(numerals.readings(values), counts)
        self.numbers += _count(amounts.is_valid(), counts)
        if amounts.null_count < len(amounts):
            floats = amounts.drop_null().cast(pa.float64()).to_numpy()
            self.low, self.high = min(self.low, floats.min()), max(self.high, floats.max())
            self.fractions += int((floats != np.floor(floats)).sum())
            self.codes += _count(pc.match_substring_regex(values, r"^(0\d+|\d{20,})$"), counts)
        if amounts.null_count:
            self.dates += _count(self._vote(dates.readings(values), counts).is_valid(), counts)

    def merge(self, other: "Profile") -> None:
        for name in ("filled", "numbers", "dates", "codes", "fractions", "ambiguous"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.votes += other.votes
        self.values.update(other.values)
        self.values = Counter(dict(itertools.islice(self.values.items(), TRACKED_VALUES)))

    def shrink(self) -> None:
        """Forgets most values of a column of quantities: a year of profiles may be held at once."""
        if not self.codes and self.filled in (self.numbers, self.dates):
            self.values = Counter(dict(itertools.islice(self.values.items(), _SHRUNK_VALUES)))

    def notation(self, among: Iterable[Notation]) -> Notation | None:
        """Returns the notation that the cells speak for. A lone slip does not outvote the rest."""
        best = max(among, key=self.votes.__getitem__)
        return best if self.votes[best] > self.ambiguous / 20 else None

    def _track(self, found: pa.StructArray) -> None:
        known = spellings.is_among(found.field(0), list(self.values))
        room = TRACKED_VALUES - len(self.values)
        for part in (found.filter(known), found.filter(pc.invert(known))[:room]):
            values, counts = part.field(0).to_pylist(), part.field(1).to_pylist()
            self.values.update(dict(zip(values, counts, strict=True)))

    def _vote(self, readings: dict[Notation, pa.Array], counts: NDArray[np.int64]) -> pa.Array:
        """Counts the evidence for each of two readings; returns whichever is there."""
        (name, first), (other_name, second) = readings.items()
        if first is second:
            return first
        self.votes[name] += _count(pc.and_(first.is_valid(), second.is_null()), counts)
        self.votes[other_name] += _count(pc.and_(second.is_valid(), first.is_null()), counts)
        self.ambiguous += _count(pc.not_equal(first, second), counts)
        return pc.coalesce(first, second)


def _count(flags: pa.Array, counts: NDArray[np.int64]) -> int:
    return int(counts[mask(flags)].sum())
