"""Generators say what to try next; builders make it."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx.data.encoder import Encoder
from adanet_tfx.errors import InputError
from adanet_tfx.heads import Head
from adanet_tfx.reports import IterationReport, MaterializedReport
from adanet_tfx.subnetwork.base import Subnetwork

if TYPE_CHECKING:
    from adanet_tfx.ensemble import Ensemble, Ensembler, Strategy


@dataclass(frozen=True, kw_only=True)
class SearchContext:
    """What a generator knows.

    Attributes:
        iterations: The reports of this search's finished iterations.
        rows: The number of training rows, for a cross-validated generator.
        seconds_left: Of the time budget, if there is one.
        lanes: How many candidates can train at once.
    """

    iteration_number: int
    previous_ensemble: "Ensemble | None"
    iterations: Sequence[IterationReport]
    head: Head
    encoder: Encoder
    rows: int | None = None
    seconds_left: float | None = None
    lanes: int = 1

    @property
    def all_reports(self) -> list[MaterializedReport]:
        return [report for iteration in self.iterations for report in iteration.subnetworks]

    @property
    def previous_ensemble_reports(self) -> list[MaterializedReport]:
        members = self.previous_ensemble.members if self.previous_ensemble else ()
        return [member.report for member in members]


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """What a builder knows.

    Attributes:
        features: The encoded features' specs, with an open batch dimension.
        flatten: Turns encoded features into one float32 matrix of `width` columns.
        center: For each logit, the label's mean in regression, else 0.
        spread: For each logit, the label's standard deviation in regression, else 1. A network
            that returns `center + spread * output` works for labels of any size.
        rng: Seeded by the Estimator's seed, the iteration and the builder's name.
        folder: A place of its own for working files, until the iteration ends.
        summary_folder: Its TensorBoard run, for a library that writes events by itself.
    """

    iteration_number: int
    previous_ensemble: "Ensemble | None"
    head: Head
    encoder: Encoder
    features: Mapping[str, tf.TensorSpec]
    center: NDArray[np.float32]
    spread: NDArray[np.float32]
    rng: np.random.Generator
    folder: str
    summary_folder: str = ""

    @property
    def logits_dimension(self) -> int:
        return self.head.logits_dimension

    @property
    def flatten(self) -> Callable[[Mapping[str, tf.Tensor]], tf.Tensor]:
        return self.encoder.flatten

    @property
    def width(self) -> int:
        return int(self.flatten(blank_row(self.features)).shape[1])


def blank_row(specs: Mapping[str, tf.TensorSpec]) -> dict[str, tf.Tensor]:
    return {name: tf.zeros([1, *spec.shape[1:]], spec.dtype) for name, spec in specs.items()}


class Builder(abc.ABC):
    """Makes one candidate. Its `name` is unique within an iteration."""

    name: str

    @property
    def hparams(self) -> dict[str, Any]:
        """JSON values for its report."""
        return {}

    @abc.abstractmethod
    def build_subnetwork(self, context: BuildContext) -> Subnetwork: ...


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a search space prefers where the Estimator is not told otherwise."""

    encoder: Encoder | None = None
    ensemblers: Sequence["Ensembler"] | None = None
    ensemble_strategies: Sequence["Strategy"] | None = None


class StopSearch(Exception):
    """Raised by a generator that has nothing more worth trying."""


class UnknownBuilder(InputError):
    """Raised by a generator that is asked to restore a builder which it does not make."""


class Generator(abc.ABC):
    """Proposes each iteration's candidates."""

    # Whether all its subnetworks give out-of-fold logits, so that no rows need be held out.
    cross_validated = False

    @abc.abstractmethod
    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]: ...

    def defaults(self) -> Defaults:
        return Defaults()

    def restore_builder(self, report: MaterializedReport, context: SearchContext) -> Builder:
        """Returns the builder that `report` describes, to load or to replay a member.

        By default it is found by name among the candidates for the same context. A generator that
        depends on anything else, such as the clock, overrides this to read `report.hparams`.
        """
        builders = {builder.name: builder for builder in self.generate_candidates(context)}
        if report.name not in builders:
            raise UnknownBuilder(
                f'The stored search has a member "{report.member_name}", but the generator now '
                f"proposes {sorted(builders)}. Restore the generator, or use a new model_dir."
            )
        return builders[report.name]


class SimpleGenerator(Generator):
    """Proposes the same builders every time."""

    def __init__(self, subnetwork_builders: Sequence[Builder]) -> None:
        self._builders = tuple(subnetwork_builders)

    def generate_candidates(self, context: SearchContext) -> Sequence[Builder]:
        return self._builders
