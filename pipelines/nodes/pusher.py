"""Ends every run: records it and, if its model was blessed, pushes it whole or not at all."""

import dataclasses
import datetime
import os
from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.dsl.io import fileio
from tfx.types import artifact_utils, standard_artifacts, system_executions
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from adanet_tfx import files
from adanet_tfx.components.adanet_trainer.retraining import LINEAGE_FILE, Lineage
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.evaluator import evaluation
from adanet_tfx.pipelines import history, retention
from adanet_tfx.pipelines.history import Member, Run
from adanet_tfx.pipelines.nodes.planner import PLAN_FILE, Plan, RunPlan
from adanet_tfx.pipelines.root import REJECTED_FOLDER, SEARCH_FOLDER, Root


class RunRecord(types.Artifact):
    """Holds a `history.Run`, and the run's report if it has one."""

    TYPE_NAME = "AdaNetRun"


class PusherSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "root": ExecutionParameter(type=str),
        "keep_runs": ExecutionParameter(type=int, optional=True),
    }
    INPUTS: ClassVar = {
        "plan": ChannelParameter(type=RunPlan),
        "model": ChannelParameter(type=standard_artifacts.Model, optional=True),
        "model_run": ChannelParameter(type=standard_artifacts.ModelRun, optional=True),
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation, optional=True),
    }
    OUTPUTS: ClassVar = {"run": ChannelParameter(type=RunRecord)}
    TYPE_ANNOTATION = system_executions.Deploy


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        root = Root(exec_properties["root"])
        uris = {
            key: artifact_utils.get_single_uri(found) for key, found in input_dict.items() if found
        }
        plan = files.read_record(os.path.join(uris["plan"], PLAN_FILE), Plan)
        run = plan.repeated or _already_recorded(root, plan)
        if run is None:
            run = _outcome(plan, uris)
            _commit(root, run, uris)
        if run.model_id and not plan.repeated:
            root.checkpoints.rmtree(missing_ok=True)
        if keep_runs := exec_properties.get("keep_runs"):
            retention.prune(root, keep_runs=keep_runs)

        (artifact,) = output_dict["run"]
        files.write_record(os.path.join(artifact.uri, history.FILE_NAME), run)
        if (page := root.folder(run.number) / evaluation.PAGE_NAME).exists():
            page.copy(os.path.join(artifact.uri, evaluation.PAGE_NAME), overwrite=True)
        artifact.set_string_custom_property("status", run.status)
        if run.status == "pushed":
            artifact.set_string_custom_property("pushed_version", str(run.version))


class Pusher(base_component.BaseComponent):
    """Takes the place of the stock Pusher, which a kill can leave with half a version copied.

    Outputs:
        run: The run's record, also if it was held or found nothing new.
    """

    SPEC_CLASS = PusherSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        plan: types.BaseChannel,
        model: types.BaseChannel,
        model_run: types.BaseChannel,
        evaluation: types.BaseChannel,
        root: str,
        keep_runs: int | None = None,
    ) -> None:
        super().__init__(
            spec=PusherSpec(
                plan=plan,
                model=model,
                model_run=model_run,
                evaluation=evaluation,
                root=root,
                keep_runs=keep_runs,
                run=types.Channel(type=RunRecord),
            )
        )


def _already_recorded(root: Root, plan: Plan) -> Run | None:
    """Returns the record that an earlier attempt at this step left, if it got that far."""
    last = root.last_run()
    return (
        last
        if last and (last.number, last.fingerprint) == (plan.number, plan.fingerprint)
        else None
    )


def _outcome(plan: Plan, uris: dict[str, str]) -> Run:
    summary = plan.summary
    held = Run(
        number=plan.number,
        finished=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        status="held",
        reasons=tuple(summary.held),
        fingerprint=plan.fingerprint,
        split_id=summary.split_id,
        label=summary.layout.label.name,
        task=summary.layout.task,
        spans=tuple(span.name for span in summary.spans),
        set_aside=tuple(summary.set_aside),
        rows=dict(summary.rows),
        warnings=(*summary.warnings, *plan.warnings),
        baseline=plan.served,
    )
    if summary.held:
        return held
    if "evaluation" not in uris:
        raise RuntimeError("The data passed the gate, but no model was evaluated.")
    path = os.path.join(uris["evaluation"], evaluation.FILE_NAME)
    verdict = files.read_record(path, evaluation.Evaluation)
    lineage = os.path.join(uris["model_run"], LINEAGE_FILE)
    return dataclasses.replace(
        held,
        status="pushed" if verdict.blessed else "rejected",
        reasons=tuple(check.reason for check in verdict.checks if check.passed == verdict.blessed),
        warnings=(*held.warnings, *verdict.warnings),
        mode=files.read_record(lineage, Lineage).mode if fileio.exists(lineage) else "search",
        model_id=verdict.model_id,
        metrics=verdict.metrics,
        baseline_metrics=verdict.baseline_metrics,
        members=tuple(Member(name=m.member.name, weight=m.member.weight) for m in verdict.members),
        is_anchor=verdict.is_anchor,
    )


def _commit(root: Root, run: Run, uris: dict[str, str]) -> None:
    """Copies everything to a staging folder, and then renames it into place."""
    root.staging.rmtree(missing_ok=True)
    record, version = root.staging / "run", root.staging / "version"
    try:
        files.write_record(str(record / history.FILE_NAME), run)
        if run.model_id:
            files.copy_tree(uris["evaluation"], str(record))
            model = path_utils.serving_model_path(uris["model"])
            files.copy_tree(model, str(version if run.version else record / REJECTED_FOLDER))
        if run.version:
            files.copy_tree(uris["model_run"], str(record / SEARCH_FOLDER))
        if (root.served_version(), root.next_number()) != (run.baseline, run.number):
            raise RuntimeError(
                f"Another run or a rollback changed {root.path} during this run, so its verdict "
                "is void. Nothing was pushed; run it again."
            )
        files.write_record(str(root.state_file), root.state())
        root.records.mkdir(exist_ok=True)
        root.folder(run.number).rmtree(missing_ok=True)
        record.rename(root.folder(run.number))
        if run.version:
            root.serving.mkdir(exist_ok=True)
            version.rename(root.serving / str(run.version))
    finally:
        root.staging.rmtree(missing_ok=True)
