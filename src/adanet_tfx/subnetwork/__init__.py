"""What a search space is made of: generators propose builders, and builders make subnetworks."""

from adanet_tfx.reports import MaterializedReport
from adanet_tfx.subnetwork.base import (
    Fit,
    FitJob,
    FittedSubnetwork,
    Inputs,
    Outputs,
    Subnetwork,
    Training,
    TrainingBatch,
)
from adanet_tfx.subnetwork.generator import (
    BuildContext,
    Builder,
    Defaults,
    Generator,
    SearchContext,
    SimpleGenerator,
    StopSearch,
    UnknownBuilder,
)
from adanet_tfx.subnetwork.member import Member

__all__ = [
    "BuildContext",
    "Builder",
    "Defaults",
    "Fit",
    "FitJob",
    "FittedSubnetwork",
    "Generator",
    "Inputs",
    "MaterializedReport",
    "Member",
    "Outputs",
    "SearchContext",
    "SimpleGenerator",
    "StopSearch",
    "Subnetwork",
    "Training",
    "TrainingBatch",
    "UnknownBuilder",
]
