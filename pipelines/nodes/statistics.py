"""The stock StatisticsGen, given a few splits at a time."""

import json
from typing import Any

from tfx import components
from tfx.components.statistics_gen import executor
from tfx.dsl.components.base import executor_spec
from tfx.types import artifact_utils

from adanet_tfx.components.artifacts import Artifacts

# Beam's local runner copies the whole graph for each stage, so its time and memory grow with the
# square of the splits in one pipeline. Each new span is a split, and a backfill brings hundreds.
SPLITS_AT_A_TIME = 4


class Executor(executor.Executor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        (examples,), (statistics,) = input_dict["examples"], output_dict["statistics"]
        splits = artifact_utils.decode_split_names(examples.split_names)
        for start in range(0, len(splits), SPLITS_AT_A_TIME):
            others = json.dumps(splits[:start] + splits[start + SPLITS_AT_A_TIME :])
            super().Do(input_dict, output_dict, exec_properties | {"exclude_splits": others})
        statistics.split_names = examples.split_names


class StatisticsGen(components.StatisticsGen):
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)
