"""`TableExampleGen`'s outputs and options."""

from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from adanet_tfx.components.table_example_gen.executor import Driver, Executor
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.tables.layout import Task
from adanet_tfx.tables.options import Columns, Format


class DataSummary(types.Artifact):
    """Rows, spans, task and verdict, as a `summary.Summary`."""

    TYPE_NAME = "AdaNetDataSummary"


class TableExampleGenSpec(types.ComponentSpec):
    PARAMETERS: ClassVar[dict[str, Any]] = {
        "data": ExecutionParameter(type=str),
        "label": ExecutionParameter(type=str),
        "task": ExecutionParameter(type=str, optional=True),
        "columns": ExecutionParameter(type=str),
        "format": ExecutionParameter(type=str),
        "spans": ExecutionParameter(type=str),
        "store": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar[dict[str, Any]] = {}
    OUTPUTS: ClassVar[dict[str, Any]] = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "sample": ChannelParameter(type=standard_artifacts.Examples),
        "summary": ChannelParameter(type=DataSummary),
    }


class TableExampleGen(base_component.BaseComponent):
    """Reads each span of a table once, and offers the good ones as train and eval examples.

    Args:
        data: A file, a glob, a folder of files, or a folder whose subfolders are spans.
        task: By default it is inferred from the label.
        store: The folder in which spans and the schema are kept between runs. By default it is
            beside this component's outputs.

    Outputs:
        examples: The whole training window.
        sample: Some rows of each span that `SchemaGate` has yet to see, for StatisticsGen.
        summary: What was read, left out and set aside, and why.
    """

    SPEC_CLASS = TableExampleGenSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(
        self,
        *,
        data: str | RuntimeParameter,
        label: str,
        task: Task | None = None,
        columns: Columns | None = None,
        format: Format | None = None,
        spans: Spans | None = None,
        store: str | None = None,
    ) -> None:
        spec = TableExampleGenSpec(
            data=data,
            label=label,
            task=task,
            columns=Columns.model_validate(columns or {}).model_dump_json(),
            format=Format.model_validate(format or {}).model_dump_json(),
            spans=Spans.model_validate(spans or {}).model_dump_json(),
            store=store,
            examples=types.Channel(type=standard_artifacts.Examples),
            sample=types.Channel(type=standard_artifacts.Examples),
            summary=types.Channel(type=DataSummary),
        )
        super().__init__(spec=spec)
