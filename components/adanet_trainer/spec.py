"""The inputs, parameters and outputs of `AdaNetTrainer`."""

from typing import ClassVar

from tfx import types
from tfx.types import standard_artifacts, system_executions
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from adanet_tfx.components.artifacts import SubnetworkReports
from adanet_tfx.components.table_example_gen.component import DataSummary


class AdaNetTrainerSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "options": ExecutionParameter(type=str),
        # Apart from the options, so that it can be a runtime parameter.
        "time_budget": ExecutionParameter(type=float, optional=True),
        "checkpoints": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "schema": ChannelParameter(type=standard_artifacts.Schema, optional=True),
        "summary": ChannelParameter(type=DataSummary, optional=True),
        "transform_graph": ChannelParameter(type=standard_artifacts.TransformGraph, optional=True),
        "base_run": ChannelParameter(type=standard_artifacts.ModelRun, optional=True),
    }
    OUTPUTS: ClassVar = {
        "model": ChannelParameter(type=standard_artifacts.Model),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun),
        "reports": ChannelParameter(type=SubnetworkReports),
    }
    TYPE_ANNOTATION = system_executions.Train
