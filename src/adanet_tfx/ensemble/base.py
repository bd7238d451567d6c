"""An ensemble is members and their weights; an ensembler chooses the weights."""

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adanet_tfx.heads import Head
from adanet_tfx.reports import MemberReport
from adanet_tfx.subnetwork.base import Outputs
from adanet_tfx.subnetwork.member import Member

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class WeightedSubnetwork:
    """A scalar or a vector `weight` multiplies the member's logits; a matrix, its last layer."""

    member: Member
    weight: Array

    def contribution(self, outputs: Outputs) -> Any:
        if self.weight.ndim < 2:
            return outputs.logits * self.weight
        return last_layer(outputs) @ self.weight


def last_layer(outputs: Outputs) -> Any:
    return outputs.logits if outputs.last_layer is None else outputs.last_layer


@dataclass(frozen=True, eq=False)
class Ensemble:
    """logits = bias + Σⱼ contributionⱼ, on arrays or on tensors. Members are oldest first."""

    name: str
    weighted_subnetworks: Sequence[WeightedSubnetwork]
    bias: Array
    complexity_regularization: float = 0.0

    @property
    def members(self) -> list[Member]:
        return [weighted.member for weighted in self.weighted_subnetworks]

    @property
    def reads_layers(self) -> bool:
        return any(weighted.weight.ndim == 2 for weighted in self.weighted_subnetworks)

    def contributions(self, outputs: Mapping[str, Outputs]) -> list[Any]:
        return [w.contribution(outputs[w.member.name]) for w in self.weighted_subnetworks]

    def logits(self, outputs: Mapping[str, Outputs]) -> Any:
        first, *others = self.contributions(outputs)
        return sum(others, first) + self.bias

    def describe(self) -> tuple[MemberReport, ...]:
        return tuple(
            MemberReport(
                name=weighted.member.name,
                weight=float(np.mean(weighted.weight)),
                complexity=weighted.member.report.complexity,
                parameters=weighted.member.report.parameters,
                hparams=weighted.member.report.hparams,
                attributes=weighted.member.report.attributes,
            )
            for weighted in self.weighted_subnetworks
        )

    def architecture(self) -> dict[str, Any]:
        """Returns JSON values: the bias, and each member's report with all its mixture weights."""
        members = [
            asdict(report)
            | {"mixture_weights": w.weight.tolist(), "metrics": w.member.report.metrics}
            for report, w in zip(self.describe(), self.weighted_subnetworks, strict=True)
        ]
        return {"bias": self.bias.tolist(), "members": members}


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """A group of members to be weighted, on the selection rows.

    Attributes:
        outputs: Returns a member's cached outputs; with `True`, its layers too.
        protected: Names of the members that must not be pruned.
    """

    name: str
    members: Sequence[Member]
    outputs: Callable[[Member, bool], Outputs]
    head: Head
    targets: Array
    weights: Array
    previous_ensemble: Ensemble | None = None
    protected: frozenset[str] = frozenset()


class Ensembler(abc.ABC):
    name: str

    @abc.abstractmethod
    def build_ensemble(self, mixture: Mixture) -> Ensemble: ...

    def predictions(self, outputs: Sequence[Outputs]) -> dict[str, Any]:
        """Returns what the model outputs beside the head's predictions, from its members'."""
        return {}
