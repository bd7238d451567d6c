"""Ensembles: strategies say which members to group, and ensemblers how to combine them."""

from adanet_tfx.ensemble.base import Ensemble, Ensembler, Mixture, WeightedSubnetwork
from adanet_tfx.ensemble.ensemblers import (
    ComplexityRegularizedEnsembler,
    MeanEnsembler,
    MixtureWeightType,
)
from adanet_tfx.ensemble.strategies import (
    AllStrategy,
    Candidate,
    GrowStrategy,
    SoloStrategy,
    Strategy,
)

__all__ = [
    "AllStrategy",
    "Candidate",
    "ComplexityRegularizedEnsembler",
    "Ensemble",
    "Ensembler",
    "GrowStrategy",
    "MeanEnsembler",
    "Mixture",
    "MixtureWeightType",
    "SoloStrategy",
    "Strategy",
    "WeightedSubnetwork",
]
