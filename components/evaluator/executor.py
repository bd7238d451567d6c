"""Translates between the Evaluator's artifacts and `evaluate`."""

import os
from typing import Any

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from tfx import types
from tfx.dsl.components.base import base_beam_executor
from tfx.types import artifact_utils
from tfx.utils import path_utils

from adanet_tfx import files, reports
from adanet_tfx.components import examples
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.evaluator import page
from adanet_tfx.components.evaluator.evaluate import Job, evaluate
from adanet_tfx.components.evaluator.evaluation import FILE_NAME, PAGE_NAME, Evaluation
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, Summary


class Executor(base_beam_executor.BaseBeamExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        options = EvaluatorOptions.model_validate_json(exec_properties["options"])
        folder = artifact_utils.get_single_uri(output_dict["evaluation"])
        scratch = os.path.join(folder, "tally.tmp")
        evaluation = evaluate(_job(input_dict, options), self._pipeline(), scratch=scratch)
        files.write_record(os.path.join(folder, FILE_NAME), evaluation)
        files.write_bytes(os.path.join(folder, PAGE_NAME), page.render(evaluation).encode())
        _bless(artifact_utils.get_single_instance(output_dict["blessing"]), evaluation, input_dict)

    def _pipeline(self) -> beam.Pipeline:
        pipeline = self._make_beam_pipeline()
        if isinstance(pipeline.runner, beam.runners.DirectRunner):
            pipeline.runner = FnApiRunner()  # Left to choose, Beam downloads its Prism runner.
        return pipeline


def _job(inputs: Artifacts, options: EvaluatorOptions) -> Job:
    def path(key: str, name: str = "") -> str:
        return os.path.join(artifact_utils.get_single_uri(inputs[key]), name)

    def model(key: str) -> str:
        return str(path_utils.serving_model_path(path(key)))

    eval_files = recent = examples.split_files(inputs["examples"], "eval")
    if inputs.get("summary"):
        summary = files.read_record(path("summary", SUMMARY_FILE), Summary)
        recent = [path("examples", name) for name in summary.recent_eval_files]
    search = None
    if inputs.get("reports"):
        search = files.read_record(path("reports", reports.FILE_NAME), reports.SearchReport)
    return Job(
        model=model("model"),
        recent_files=recent,
        older_files=sorted(set(eval_files) - set(recent)),
        baseline=model("baseline_model") if inputs.get("baseline_model") else None,
        anchor=model("anchor_model") if inputs.get("anchor_model") else None,
        search=search,
        options=options,
    )


def _bless(blessing: types.Artifact, evaluation: Evaluation, inputs: Artifacts) -> None:
    """Writes what the stock Pusher, BulkInferrer and latest-blessed-model resolver read."""
    name = "BLESSED" if evaluation.blessed else "NOT_BLESSED"
    files.write_bytes(os.path.join(blessing.uri, name), evaluation.reason.encode())
    blessing.set_int_custom_property("blessed", int(evaluation.blessed))
    blessing.set_int_custom_property("is_anchor", int(evaluation.is_anchor))
    blessing.set_string_custom_property("reason", evaluation.reason)
    for role, key in (("current_model", "model"), ("baseline_model", "baseline_model")):
        for model in inputs.get(key, ()):
            blessing.set_string_custom_property(role, model.uri)
            blessing.set_int_custom_property(f"{role}_id", model.id)
