"""Translates between `TableExampleGen`'s artifacts and the span store."""

import os
from typing import Any

from tfx.dsl.components.base import base_driver as declared_driver
from tfx.dsl.components.base import base_executor
from tfx.orchestration.portable import base_driver, data_types
from tfx.proto.orchestration import driver_output_pb2
from tfx.types import artifact_utils

from adanet_tfx import files
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.table_example_gen import spans, window
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.components.table_example_gen.summary import SPLITS, SUMMARY_FILE
from adanet_tfx.tables.inference import Request
from adanet_tfx.tables.options import Columns, Format


class Driver(base_driver.BaseDriver, declared_driver.BaseDriver):
    """Puts the data's content in TFX's cache key, which would otherwise hold only its path.

    Components must declare a driver of the older interface, and runners call the newer.
    """

    def run(self, execution_info: data_types.ExecutionInfo) -> driver_output_pb2.DriverOutput:
        output, properties = driver_output_pb2.DriverOutput(), execution_info.exec_properties
        if execution_info.pipeline_node.execution_options.caching_options.enable_cache:
            store = _store(properties, execution_info.output_dict)
            fingerprint = spans.fingerprint(properties["data"], store)
            output.exec_properties["fingerprint"].string_value = fingerprint
        return output


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        (examples,), (sample,) = output_dict["examples"], output_dict["sample"]
        options = Spans.model_validate_json(exec_properties["spans"])
        request = Request(
            label=exec_properties["label"],
            task=exec_properties.get("task"),
            columns=Columns.model_validate_json(exec_properties["columns"]),
            format=Format.model_validate_json(exec_properties["format"]),
            group=options.group,
        )
        summary = window.assemble(
            exec_properties["data"],
            request,
            options,
            store=_store(exec_properties, output_dict),
            examples=examples.uri,
            sample=sample.uri,
        )
        examples.split_names = artifact_utils.encode_split_names(list(SPLITS))
        sample.split_names = artifact_utils.encode_split_names(
            list(summary.sampled) or [window.NO_SAMPLE]
        )
        files.write_record(os.path.join(output_dict["summary"][0].uri, SUMMARY_FILE), summary)


def _store(properties: dict[str, Any], outputs: Artifacts) -> str:
    node_folder = os.path.dirname(os.path.dirname(outputs["examples"][0].uri))
    return properties.get("store") or os.path.join(node_folder, "store")
