"""Translates between `SchemaGate`'s artifacts and the gate."""

import os
from typing import Any

import tensorflow_data_validation as tfdv
from etils import epath
from tfx.dsl.components.base import base_executor
from tfx.types import artifact_utils

from adanet_tfx import files
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.schema_gate import gate
from adanet_tfx.components.schema_gate.options import Gate
from adanet_tfx.components.table_example_gen import schema
from adanet_tfx.components.table_example_gen.spans import SCHEMA_FILE
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, Summary

_STATISTICS_FILE = "FeatureStats.pb"


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        summary = files.read_record(
            epath.Path(input_dict["ingested"][0].uri, SUMMARY_FILE), Summary
        )
        statistics = {
            split: tfdv.load_stats_binary(
                os.path.join(
                    artifact_utils.get_split_uri(input_dict["statistics"], split), _STATISTICS_FILE
                )
            )
            for split in summary.sampled
        }
        inferred = schema.read(epath.Path(input_dict["inferred_schema"][0].uri, SCHEMA_FILE))
        options = Gate.model_validate_json(exec_properties["options"])
        summary, kept = gate.judge(summary, statistics, inferred, options)
        schema.write(epath.Path(output_dict["schema"][0].uri, SCHEMA_FILE), kept)
        files.write_record(epath.Path(output_dict["summary"][0].uri, SUMMARY_FILE), summary)
