"""`SchemaGate`'s inputs, outputs and options."""

from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from adanet_tfx.components.schema_gate.executor import Executor
from adanet_tfx.components.schema_gate.options import Gate
from adanet_tfx.components.table_example_gen.component import DataSummary


class SchemaGateSpec(types.ComponentSpec):
    PARAMETERS: ClassVar[dict[str, Any]] = {"options": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, Any]] = {
        "ingested": ChannelParameter(type=DataSummary),
        "statistics": ChannelParameter(type=standard_artifacts.ExampleStatistics),
        "inferred_schema": ChannelParameter(type=standard_artifacts.Schema),
    }
    OUTPUTS: ClassVar[dict[str, Any]] = {
        "schema": ChannelParameter(type=standard_artifacts.Schema),
        "summary": ChannelParameter(type=DataSummary),
    }


class SchemaGate(base_component.BaseComponent):
    """Keeps the first run's schema, and checks each new span against it and the span before.

    Args:
        summary: `TableExampleGen`'s.
        statistics: StatisticsGen's, of `TableExampleGen`'s `sample`.
        inferred_schema: SchemaGen's, of those statistics. Only the first is used.

    Outputs:
        schema: The kept schema: the model's inputs, the label and the weight.
        summary: With the findings and the final verdict, which is also its property `passed`.
    """

    SPEC_CLASS = SchemaGateSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        summary: types.BaseChannel,
        statistics: types.BaseChannel,
        inferred_schema: types.BaseChannel,
        options: Gate | None = None,
    ) -> None:
        spec = SchemaGateSpec(
            ingested=summary,
            statistics=statistics,
            inferred_schema=inferred_schema,
            options=Gate.model_validate(options or {}).model_dump_json(),
            schema=types.Channel(type=standard_artifacts.Schema),
            summary=types.Channel(type=DataSummary),
        )
        super().__init__(spec=spec)
