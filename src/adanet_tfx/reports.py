"""What a search tried, what it kept and why, as plain data."""

from dataclasses import dataclass, field
from typing import Any

from adanet_tfx.records import Record

FILE_NAME = "reports.json"
PREVIOUS_ENSEMBLE = "previous_ensemble"


@dataclass(frozen=True, kw_only=True)
class MaterializedReport:
    """One subnetwork of one iteration, or (named `previous_ensemble`) the ensemble it faced.

    Attributes:
        name: The builder's name. As a member it is `t{iteration_number}_{name}`.
        hparams: The builder's settings.
        attributes: What the trained subnetwork says of itself, such as its `layers`.
        metrics: Its own metrics on the selection rows, and the `adanet_loss` of the best ensemble
            that it joined. Empty if it diverged.
        seconds: Time spent training it.
        included_in_final_ensemble: Whether it is in the winner of its iteration.
        ended: Why its training ended.
        reason: Why it was kept or left out, as a sentence.
    """

    iteration_number: int
    name: str
    hparams: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    complexity: float = 0.0
    parameters: int = 0
    steps: int = 0
    seconds: float = 0.0
    ended: str = ""
    included_in_final_ensemble: bool = False
    reason: str = ""

    @property
    def member_name(self) -> str:
        return member_name(self.iteration_number, self.name)


@dataclass(frozen=True, kw_only=True)
class MemberReport:
    """One member of an ensemble. `weight` is the mean of its mixture weights, if it has several."""

    name: str
    weight: float
    complexity: float
    parameters: int
    hparams: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class EnsembleReport:
    """One candidate ensemble. `metrics` are on the selection rows and include `adanet_loss`."""

    name: str
    weights: dict[str, float]
    metrics: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class IterationReport:
    """One iteration. After the first, `ensembles[0]` is the previous ensemble."""

    number: int
    subnetworks: tuple[MaterializedReport, ...]
    ensembles: tuple[EnsembleReport, ...]
    best_ensemble_index: int
    seconds: float
    global_step: int = 0

    @property
    def best(self) -> EnsembleReport:
        return self.ensembles[self.best_ensemble_index]


@dataclass(frozen=True, kw_only=True)
class Skill:
    """The winner against the best constant prediction, on the selection rows.

    Attributes:
        held_out: Whether every logit came from a model that had not trained on its row.
        standard_error: Of the mean, over rows, of the constant's loss minus the winner's.
    """

    rows: int
    held_out: bool
    loss: float
    constant_loss: float
    standard_error: float


@dataclass(frozen=True, kw_only=True)
class SearchReport(Record):
    """A whole search.

    Attributes:
        model_id: Also in the card of the model exported from it.
        inherited: The reports of the members that a warm start took from an earlier search.
    """

    model_id: str
    iterations: tuple[IterationReport, ...]
    members: tuple[MemberReport, ...]
    skill: Skill
    inherited: tuple[MaterializedReport, ...] = ()

    @property
    def metrics(self) -> dict[str, float]:
        """The best candidate's metrics on the selection rows."""
        return self.iterations[-1].best.metrics


def member_name(iteration_number: int, builder_name: str) -> str:
    return f"t{iteration_number}_{builder_name}"
