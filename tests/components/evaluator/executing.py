"""Writes eval rows, and runs the Evaluator's executor on artifacts."""

import os
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tfx.types import artifact_utils, standard_artifacts

from adanet_tfx import files, reports
from adanet_tfx.components.artifacts import SubnetworkReports
from adanet_tfx.components.evaluator.evaluation import FILE_NAME, Evaluation
from adanet_tfx.components.evaluator.executor import Executor
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from tests.components.evaluator.linear import artifact


def write_examples(folder, *parts):
    """Returns an Examples artifact with one eval file for each dict of columns."""
    examples = artifact(standard_artifacts.Examples, folder)
    examples.split_names = artifact_utils.encode_split_names(["eval"])
    os.makedirs(f"{examples.uri}/Split-eval")
    for number, columns in enumerate(parts):
        with tf.io.TFRecordWriter(f"{examples.uri}/Split-eval/{number}.gz", "GZIP") as writer:
            for row in zip(*columns.values(), strict=True):
                writer.write(_example(dict(zip(columns, row, strict=True))).SerializeToString())
    return examples


def _example(row):
    example = tf.train.Example()
    for name, value in row.items():
        if isinstance(value, bytes):
            if value:
                example.features.feature[name].bytes_list.value.append(value)
        elif isinstance(value, np.integer):
            example.features.feature[name].int64_list.value.append(value)
        elif not np.isnan(value).any():
            example.features.feature[name].float_list.value.extend(np.ravel(value))
    return example


@dataclass
class Outcome:
    evaluation: Evaluation
    blessing: standard_artifacts.ModelBlessing
    folder: str


def run_evaluator(folder, *, search=None, options=None, beam_args=None, **artifacts):
    """Runs the executor on `artifacts`, which are named as its inputs are."""
    if search is not None:
        artifacts["reports"] = artifact(SubnetworkReports, folder)
        files.write_record(os.path.join(artifacts["reports"].uri, reports.FILE_NAME), search)
    evaluation = artifact(standard_artifacts.ModelEvaluation, folder)
    blessing = artifact(standard_artifacts.ModelBlessing, folder)
    Executor(Executor.Context(beam_pipeline_args=beam_args)).Do(
        {name: [one] for name, one in artifacts.items()},
        {"evaluation": [evaluation], "blessing": [blessing]},
        {"options": EvaluatorOptions(**options or {}).model_dump_json()},
    )
    record = files.read_record(os.path.join(evaluation.uri, FILE_NAME), Evaluation)
    return Outcome(record, blessing, evaluation.uri)
