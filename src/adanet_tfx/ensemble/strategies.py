"""Which subnetworks to try together."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    """A group: new subnetworks by builder name, and the members that it keeps by member name."""

    name: str
    new: Sequence[str]
    kept: Sequence[str]


class Strategy(abc.ABC):
    @abc.abstractmethod
    def generate_ensemble_candidates(
        self, new: Sequence[str], previous: Sequence[str]
    ) -> Sequence[Candidate]: ...


class GrowStrategy(Strategy):
    """The previous ensemble with one newcomer, for each newcomer: the paper's step."""

    def generate_ensemble_candidates(
        self, new: Sequence[str], previous: Sequence[str]
    ) -> Sequence[Candidate]:
        return [Candidate(f"{name}_grow", [name], previous) for name in new]


class SoloStrategy(Strategy):
    """Each newcomer alone."""

    def generate_ensemble_candidates(
        self, new: Sequence[str], previous: Sequence[str]
    ) -> Sequence[Candidate]:
        return [Candidate(f"{name}_solo", [name], []) for name in new]


class AllStrategy(Strategy):
    """The previous ensemble with every newcomer."""

    def generate_ensemble_candidates(
        self, new: Sequence[str], previous: Sequence[str]
    ) -> Sequence[Candidate]:
        return [Candidate("all", new, previous)]
