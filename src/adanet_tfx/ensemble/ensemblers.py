"""The built-in ways to weight a group of members."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adanet_tfx.ensemble import solver
from adanet_tfx.ensemble.base import (
    Array,
    Ensemble,
    Ensembler,
    Mixture,
    WeightedSubnetwork,
    last_layer,
)
from adanet_tfx.errors import InputError
from adanet_tfx.heads import Part
from adanet_tfx.subnetwork.base import Outputs
from adanet_tfx.subnetwork.member import Member


class MixtureWeightType(str, enum.Enum):
    SCALAR = "scalar"
    VECTOR = "vector"
    MATRIX = "matrix"


@dataclass(frozen=True, kw_only=True)
class MeanEnsembler(Ensembler):
    """Averages the logits of all members, old and new.

    Attributes:
        add_mean_last_layer_predictions: The model also outputs `mean_last_layer`.
    """

    name: str = "mean"
    add_mean_last_layer_predictions: bool = False

    def predictions(self, outputs: Sequence[Outputs]) -> dict[str, Any]:
        if not self.add_mean_last_layer_predictions:
            return {}
        layers = [last_layer(output) for output in outputs]
        if len(widths := {layer.shape[1] for layer in layers}) > 1:
            raise InputError(f"Last layers of widths {sorted(widths)} have no mean_last_layer.")
        return {"mean_last_layer": sum(layers) / len(layers)}

    def build_ensemble(self, mixture: Mixture) -> Ensemble:
        if self.add_mean_last_layer_predictions:  # so that unequal widths fail now, not at export
            self.predictions([mixture.outputs(member, True) for member in mixture.members])
        weight = np.array(1 / len(mixture.members), np.float32)
        weighted = [WeightedSubnetwork(member, weight) for member in mixture.members]
        return Ensemble(mixture.name, weighted, np.zeros(mixture.head.logits_dimension, np.float32))


@dataclass(frozen=True, kw_only=True)
class ComplexityRegularizedEnsembler(Ensembler):
    """Minimises the AdaNet objective, and drops the members whose weight comes out as zero.

        F(w) = mean loss(b + Σⱼ wⱼ hⱼ(x), y) + Σⱼ (λ r(hⱼ) + β) ‖wⱼ‖₁

    Each head has weights of its own.

    Attributes:
        warm_start_mixture_weights: Start the solver from the previous ensemble's weights.
        mixture_weights: Scalar weights fixed by hand, oldest member first, or by member or builder
            name. Nothing is then solved or pruned.
        nonnegative: Allow no negative weight, which overfits a small selection set less.
        relative: Take λ and β as fractions of the best member's loss, so that one setting serves
            labels in any units.
        max_members: Past this many, the members that contribute least are dropped.
        min_share: Members with less than this share of the summed weights are dropped too.
    """

    name: str = "complexity_regularized"
    mixture_weight_type: MixtureWeightType | str = MixtureWeightType.SCALAR
    adanet_lambda: float = 0.0
    adanet_beta: float = 0.0
    use_bias: bool = False
    warm_start_mixture_weights: bool = True
    mixture_weights: Sequence[float] | Mapping[str, float] | None = None
    nonnegative: bool = False
    relative: bool = False
    max_members: int | None = None
    min_share: float = 0.0

    def __post_init__(self) -> None:
        if self.mixture_weight_type not in (types := [kind.value for kind in MixtureWeightType]):
            raise InputError(
                f"mixture_weight_type is one of {types}: {self.mixture_weight_type!r}."
            )
        if self.max_members is not None and self.max_members < 1:
            raise InputError(f"max_members must be positive; got {self.max_members}.")
        if min(self.adanet_lambda, self.adanet_beta) < 0:
            raise InputError("adanet_lambda and adanet_beta cannot be negative.")
        if self.mixture_weights is not None and (
            self.use_bias or self.mixture_weight_type != MixtureWeightType.SCALAR
        ):
            raise InputError("mixture_weights are scalars, and come with no bias.")

    def build_ensemble(self, mixture: Mixture) -> Ensemble:
        members = mixture.members
        penalties = self._penalties(mixture)
        if self.mixture_weights is not None:
            weights = [np.array(self._fixed(i, m), np.float32) for i, m in enumerate(members)]
            bias = np.zeros(mixture.head.logits_dimension, np.float32)
            cost = len(mixture.head.parts) * (penalties @ np.abs(weights))
            return Ensemble(
                mixture.name, list(map(WeightedSubnetwork, members, weights)), bias, cost
            )

        solved = [self._solve(mixture, part, penalties) for part in mixture.head.parts]
        by_member = list(zip(*(weights for weights, _ in solved), strict=True))
        norms = np.array([sum(np.abs(w).sum() for w in weights) for weights in by_member])
        protected = np.array([member.name in mixture.protected for member in members])
        kept = (norms > 0) | protected
        kept[-1] |= not kept.any()  # a model needs one member, if only to carry the bias

        weak = kept & ~protected & (norms < min(self.min_share * norms.sum(), norms.max()))
        if not weak.any() and kept.sum() > (self.max_members or len(members)):
            weak[np.where(kept, np.where(protected, np.inf, norms), np.nan).argsort()[0]] = True
        if weak.any():
            fewer = [members[j] for j in np.flatnonzero(kept & ~weak)]
            return self.build_ensemble(dataclasses.replace(mixture, members=fewer))
        weighted = [
            WeightedSubnetwork(members[j], _join(by_member[j], mixture.head.parts))
            for j in np.flatnonzero(kept)
        ]
        bias = np.concatenate([bias for _, bias in solved], dtype=np.float32)
        return Ensemble(mixture.name, weighted, bias, float(penalties @ norms))

    def _penalties(self, mixture: Mixture) -> Array:
        complexities = np.array([member.report.complexity for member in mixture.members])
        penalties: Array = self.adanet_lambda * complexities + self.adanet_beta
        if not self.relative:
            return penalties
        return penalties * min(
            float(mixture.head.loss(logits, mixture.targets, mixture.weights))
            for logits in (mixture.outputs(member, False).logits for member in mixture.members)
        )

    def _fixed(self, index: int, member: Member) -> float:
        given = self.mixture_weights
        if isinstance(given, Mapping):
            weight = given.get(member.name, given.get(member.report.name))
        else:
            weight = given[index] if given is not None and index < len(given) else None
        if weight is None:
            raise InputError(f'mixture_weights has no weight for "{member.name}": {given}.')
        return weight

    def _solve(self, mixture: Mixture, part: Part, penalties: Array) -> tuple[list[Array], Array]:
        matrix = self.mixture_weight_type == MixtureWeightType.MATRIX
        outputs = [mixture.outputs(member, matrix) for member in mixture.members]
        bases = [last_layer(o) if matrix else o.logits[:, part.logits] for o in outputs]
        return solver.solve(
            solver.Problem(
                head=part.head,
                targets=mixture.targets[:, part.targets],
                example_weights=mixture.weights[:, part.index],
                bases=bases,
                start=self._start(mixture, part, bases),
                penalties=list(penalties / part.loss_weight),
                use_bias=self.use_bias,
                nonnegative=self.nonnegative,
            )
        )

    def _start(self, mixture: Mixture, part: Part, bases: Sequence[Array]) -> list[Array]:
        columns = part.head.logits_dimension
        if self.mixture_weight_type == MixtureWeightType.MATRIX:
            cold = [np.zeros((basis.shape[1], columns)) for basis in bases]
        else:
            shape = () if self.mixture_weight_type == MixtureWeightType.SCALAR else (columns,)
            cold = [np.full(shape, 1 / len(bases))] * len(bases)
        previous = mixture.previous_ensemble
        if not (self.warm_start_mixture_weights and previous):
            return cold
        known = {w.member.name: w.weight for w in previous.weighted_subnetworks}
        if not known.keys() <= {member.name for member in mixture.members}:
            return cold
        if previous.reads_layers != (cold[0].ndim == 2):
            return cold
        warm = []
        for member, guess in zip(mixture.members, cold, strict=True):
            weight = known.get(member.name, np.zeros(()))
            weight = weight[..., part.logits] if weight.ndim else weight
            warm.append(np.zeros_like(guess) + (weight if guess.ndim else weight.mean()))
        return warm


def _join(by_part: Sequence[Array], parts: Sequence[Part]) -> Array:
    """Returns one member's weights for all heads as a single array over all logits."""
    if len(parts) == 1:
        return by_part[0].astype(np.float32)
    blocks = [
        weight if weight.ndim else np.full(part.head.logits_dimension, weight)
        for weight, part in zip(by_part, parts, strict=True)
    ]
    return np.concatenate(blocks, axis=-1, dtype=np.float32)
