"""Confidence intervals by the delete-a-group jackknife.

Rows fall at random into buckets. A figure is computed again with each bucket left out, and the
spread of those replicates gives its standard error. Every model sees the same buckets, so the
difference of two figures' replicates gives a paired interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from adanet_tfx.components.evaluator.evaluation import Estimate
from adanet_tfx.metrics import Array

BUCKETS = 64


def assign_buckets(rows: int, *, seed: tuple[int, ...]) -> Array:
    rng = np.random.default_rng(seed)
    return np.asarray((rng.permutation(rows) + rng.integers(BUCKETS)) % BUCKETS)


def leave_one_out(sums: Array) -> Array:
    """For each bucket on the first axis, the sum of the others."""
    return np.asarray(sums.sum(axis=0) - sums)


@dataclass(frozen=True)
class Jackknife:
    """A figure, its value without each bucket, and which buckets hold rows."""

    value: float
    replicates: Array
    occupied: Array

    def __add__(self, other: "Jackknife") -> "Jackknife":
        replicates = self.replicates + other.replicates
        return Jackknife(self.value + other.value, replicates, self.occupied | other.occupied)

    def __mul__(self, factor: float) -> "Jackknife":
        return Jackknife(self.value * factor, self.replicates * factor, self.occupied)

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        return self + other * -1

    @property
    def standard_error(self) -> float:
        """NaN if there are too few rows to tell."""
        replicates = self.replicates[self.occupied]
        if len(replicates) < 2 or not np.isfinite(replicates).all():
            return np.nan
        return float(np.sqrt((len(replicates) - 1) * replicates.var()))

    def margin(self, level: float) -> float:
        """How far chance alone exceeds, with probability `level`: Student's t times the error."""
        return float(special.stdtrit(self.occupied.sum() - 1, 1 - level)) * self.standard_error

    def estimate(self, lowest: float = -np.inf, highest: float = np.inf) -> Estimate | None:
        """With a 95% interval, cut to the figure's range. None if the figure is undefined."""
        if not np.isfinite(self.value):
            return None
        if not np.isfinite(margin := self.margin(0.025)):
            return Estimate(value=self.value)
        low, high = max(self.value - margin, lowest), min(self.value + margin, highest)
        return Estimate(value=self.value, low=low, high=high)
