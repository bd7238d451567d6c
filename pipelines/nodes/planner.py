"""Decides whether to train, and presents the served model to the steps that will."""

import dataclasses
import logging
import os
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epath
from tfx import types
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import artifact_utils, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.utils import path_utils

from adanet_tfx import files, saved_model
from adanet_tfx.components.artifacts import Artifacts
from adanet_tfx.components.evaluator import baseline
from adanet_tfx.components.table_example_gen.component import DataSummary
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, Summary
from adanet_tfx.model_card import HeadCard
from adanet_tfx.pipelines import changes
from adanet_tfx.pipelines.config import Config
from adanet_tfx.pipelines.history import Run
from adanet_tfx.pipelines.root import SEARCH_FOLDER, Root
from adanet_tfx.records import Record
from adanet_tfx.tables.layout import Layout

log = logging.getLogger(__name__)

PLAN_FILE = "plan.json"
MAX_REJECTED_RETRAININGS = 3


@dataclass(frozen=True, kw_only=True)
class Plan(Record):
    """What the root and the data looked like before training.

    Attributes:
        served: The version being served. If it changes meanwhile, the verdict is void.
        repeated: The outcome to report again, because nothing is new.
    """

    number: int
    fingerprint: str
    served: int | None
    repeated: Run | None
    summary: Summary
    warnings: tuple[str, ...] = ()


class RunPlan(types.Artifact):
    """Holds a `Plan`. Its property `train` is 1 if there is new data that passed the gate."""

    TYPE_NAME = "AdaNetRunPlan"


class PlannerSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "config": ExecutionParameter(type=str),
        "time_budget": ExecutionParameter(type=float, optional=True),
    }
    INPUTS: ClassVar = {"summary": ChannelParameter(type=DataSummary)}
    OUTPUTS: ClassVar = {
        "plan": ChannelParameter(type=RunPlan),
        "baseline": ChannelParameter(type=standard_artifacts.Model),
        "anchor": ChannelParameter(type=standard_artifacts.Model),
        "base_run": ChannelParameter(type=standard_artifacts.ModelRun),
    }


class Executor(base_executor.BaseExecutor):
    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        config = Config.model_validate_json(exec_properties["config"])
        config = config.model_copy(update={"time_budget": exec_properties.get("time_budget")})
        folder = artifact_utils.get_single_uri(input_dict["summary"])
        summary = files.read_record(os.path.join(folder, SUMMARY_FILE), Summary)
        root = Root(config.root)
        fingerprint = changes.fingerprint(config, summary.fingerprint)
        plan = Plan(
            number=root.next_number(),
            fingerprint=fingerprint,
            served=root.served_version(),
            repeated=changes.repeated_run(root, fingerprint),
            summary=summary,
        )
        train = not (plan.repeated or summary.held)
        sources: dict[str, epath.Path] = {}
        if train:
            layout = summary.layout
            columns = [column.name for column in layout.columns]
            config.evaluator.check(columns=columns, tasks=[layout.task])
            _announce(summary)
            if plan.served is not None and _outgrown(root, plan.served, layout):
                note = (
                    f"Version {plan.served} does not fit the accepted schema, so it is no baseline."
                )
                plan = dataclasses.replace(plan, warnings=(note,))
            elif plan.served is not None:
                sources = _predecessors(root, plan.served, config, summary)

        (artifact,) = output_dict["plan"]
        files.write_record(os.path.join(artifact.uri, PLAN_FILE), plan)
        artifact.set_int_custom_property("train", int(train))
        for key in ("baseline", "anchor", "base_run"):
            uri = artifact_utils.get_single_uri(output_dict[key])
            if key in sources:
                target = uri if key == "base_run" else path_utils.serving_model_dir(uri)
                files.copy_tree(str(sources[key]), target)
            else:
                output_dict[key].clear()


class Planner(base_component.BaseComponent):
    """Reads the root rather than TFX's metadata, since a rollback changes only what is served.

    Outputs, of which all but the first may be empty:
        plan: For the condition around training, and for the `Pusher`.
        baseline: The model being served.
        anchor: The last model that beat its baseline by more than chance, if that is another.
        base_run: The search behind the served model, for the Trainer to replay or grow.
    """

    SPEC_CLASS = PlannerSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        summary: types.BaseChannel,
        config: Config,
        time_budget: float | RuntimeParameter | None,
    ) -> None:
        outputs = {key: types.Channel(type=p.type) for key, p in PlannerSpec.OUTPUTS.items()}
        settings = config.model_dump_json(exclude={"kubeflow"}, exclude_defaults=True)
        super().__init__(
            spec=PlannerSpec(summary=summary, config=settings, time_budget=time_budget, **outputs)
        )


def _announce(summary: Summary) -> None:
    layout = summary.layout
    log.info("  The task is %s: %s", layout.task, layout.task_reason)
    log.info(
        "  %s train rows, %s eval rows, %d features",
        f"{summary.rows['train']:,}",
        f"{summary.rows['eval']:,}",
        len(layout.features),
    )
    if summary.unlabeled_rows:
        log.info("  Dropped %s rows with no label", f"{summary.unlabeled_rows:,}")
    for name, reason in layout.left_out.items():
        log.info('  Left out "%s": %s', name, reason)


def _outgrown(root: Root, served: int, layout: Layout) -> bool:
    """Whether the user accepted a change after which the served model cannot be measured."""
    if root.state().outgrown != served:
        return False
    head = HeadCard(
        name=layout.label.name,
        task=layout.task,
        logits_dimension=len(layout.classes) if layout.task == "multiclass" else 1,
        classes=layout.classes,
    )
    path = root.served_model()
    coming = dataclasses.replace(saved_model.read_card(path), heads=(head,))
    return baseline.examine(path, coming, {f.name: f for f in layout.features}).misfit is not None


def _predecessors(
    root: Root, served: int, config: Config, summary: Summary
) -> dict[str, epath.Path]:
    found = {"baseline": root.serving / str(served)}
    if (anchor := root.anchor_version()) not in (None, served):
        found["anchor"] = root.serving / str(anchor)
    served_run, search = root.run(served), root.folder(served) / SEARCH_FOLDER
    same_split = served_run is not None and served_run.split_id == summary.split_id
    if config.search.retrain != "search" and same_split and search.exists() and not _stuck(root):
        found["base_run"] = search
    return found


def _stuck(root: Root) -> bool:
    """Whether the last few models all built on the served one, and were all rejected."""
    runs = [root.run(number) for number in root.run_numbers()[-MAX_REJECTED_RETRAININGS:]]
    return all(run and run.status == "rejected" and run.mode != "search" for run in runs)
