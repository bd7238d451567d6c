"""Turns the Trainer's artifacts into `FnArgs`, and calls the `run_fn`."""

import json
import os
from typing import Any

from tfx.components.trainer import fn_args_utils
from tfx.dsl.components.base import base_executor
from tfx.dsl.io import fileio
from tfx.types import artifact_utils
from tfx.utils import path_utils

from adanet_tfx import files, reports
from adanet_tfx.components import user_module
from adanet_tfx.components.adanet_trainer.run_fn import run_fn
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, Summary
from adanet_tfx.distributed.joining import read_tf_config
from adanet_tfx.errors import InputError
from adanet_tfx.tables.layout import LAYOUT_PATH, Layout


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        fn_args = self._fn_args(input_dict, output_dict, exec_properties)
        layout = _layout(input_dict)
        if layout:
            fn_args.custom_config |= {
                "label": layout.label.name,
                "task": layout.task,
                "classes": list(layout.classes),
                "weight_column": layout.weight,
            }
        module = fn_args.custom_config["search"]["module"]
        defined = user_module.load(module) if module else {}
        defined.get("run_fn", run_fn)(fn_args)
        if read_tf_config()[1] > 0:
            return  # the outputs are the chief's to complete
        if not fileio.exists(fn_args.serving_model_dir):
            raise InputError(f"run_fn in {module} saved no model to fn_args.serving_model_dir.")
        if layout:
            files.write_record(os.path.join(fn_args.serving_model_dir, LAYOUT_PATH), layout)

        report = os.path.join(fn_args.model_run_dir, reports.FILE_NAME)
        if fileio.exists(report):
            folder = artifact_utils.get_single_uri(output_dict["reports"])
            fileio.copy(report, os.path.join(folder, reports.FILE_NAME), overwrite=True)
        else:  # a user's run_fn need not report
            output_dict["reports"].clear()

    def _fn_args(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> fn_args_utils.FnArgs:
        """Returns what the stock Trainer would pass, with the options as `custom_config`."""
        base_run = input_dict.get("base_run")
        fn_args = fn_args_utils.get_common_fn_args(
            input_dict,
            {"train_args": "{}", "eval_args": "{}"},
            working_dir=exec_properties.get("checkpoints")
            or (self._context and self._context.stateful_working_dir),
        )
        fn_args.custom_config = json.loads(exec_properties["options"]) | {
            "time_budget": exec_properties.get("time_budget"),
            "base_run": artifact_utils.get_single_uri(base_run) if base_run else None,
        }
        model = artifact_utils.get_single_uri(output_dict["model"])
        fn_args.serving_model_dir = path_utils.serving_model_dir(model)
        fn_args.model_run_dir = artifact_utils.get_single_uri(output_dict["model_run"])
        return fn_args


def _layout(input_dict: Artifacts) -> Layout | None:
    if not input_dict.get("summary"):
        return None
    folder = artifact_utils.get_single_uri(input_dict["summary"])
    return files.read_record(os.path.join(folder, SUMMARY_FILE), Summary).layout
