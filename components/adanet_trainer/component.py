"""The Trainer as a pipeline node."""

from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import standard_artifacts

from adanet_tfx.components.adanet_trainer.executor import Executor
from adanet_tfx.components.adanet_trainer.options import (
    DEFAULT_TIME_BUDGET,
    SearchOptions,
    TrainerOptions,
)
from adanet_tfx.components.adanet_trainer.spec import AdaNetTrainerSpec
from adanet_tfx.components.artifacts import SubnetworkReports
from adanet_tfx.errors import InputError
from adanet_tfx.tables.layout import Task


class AdaNetTrainer(base_component.BaseComponent):
    """Grows an AdaNet ensemble on the train split. It never reads the eval split.

    Outputs:
        model: A SavedModel that takes raw values.
        model_run: The search's state, which a later run can replay or grow.
        reports: Every candidate of every iteration, and why it was kept or left out.
    """

    SPEC_CLASS = AdaNetTrainerSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        schema: types.BaseChannel | None = None,
        summary: types.BaseChannel | None = None,
        label: str | None = None,
        task: Task | None = None,
        weight_column: str | None = None,
        time_budget: float | RuntimeParameter | None = DEFAULT_TIME_BUDGET,
        search: SearchOptions | None = None,
        transform_graph: types.BaseChannel | None = None,
        base_run: types.BaseChannel | None = None,
        checkpoints: str | None = None,
    ) -> None:
        """Checks the options and wires the channels.

        Args:
            examples: Raw `tf.Example`s. Given those of a Transform, it takes that step's input.
            schema: Describes the raw examples. A `transform_graph` brings its own.
            summary: From `SchemaGate`. It names the label, task, classes and weight column.
            label: Needed if there is no `summary`.
            task: By default, inferred from the label.
            weight_column: A column of example weights.
            time_budget: Seconds for the search; or None, to stop at `search.max_iterations`.
            search: The search space, its limits, and how to retrain.
            transform_graph: Is applied to the features, and embedded in the export.
            base_run: The `model_run` of an earlier model, to replay or grow.
            checkpoints: A folder that outlives a pipeline run, so that the next run resumes an
                unfinished search. A retry within a run resumes without it.
        """
        if (summary is None) == (label is None) or (summary and (task or weight_column)):
            raise InputError(
                "AdaNetTrainer takes either label= (with task= and weight_column=) or summary=."
            )
        if schema is None and transform_graph is None:
            raise InputError("AdaNetTrainer needs a schema or a transform_graph.")
        if transform_graph and getattr(examples, "output_key", None) == "transformed_examples":
            # Applying the graph here keeps the label's spelling, and training equal to serving.
            examples = examples.producer_component.inputs["examples"]
        is_parameter = isinstance(time_budget, RuntimeParameter)
        options = TrainerOptions(
            label=label or "",
            task=task,
            weight_column=weight_column,
            time_budget=DEFAULT_TIME_BUDGET if is_parameter else time_budget,
            search=search or SearchOptions(),
        )
        super().__init__(
            spec=AdaNetTrainerSpec(
                examples=examples,
                schema=schema,
                summary=summary,
                transform_graph=transform_graph,
                base_run=base_run,
                options=options.model_dump_json(exclude={"time_budget", "base_run"}),
                time_budget=time_budget if is_parameter else options.time_budget,
                checkpoints=checkpoints,
                model=types.Channel(type=standard_artifacts.Model),
                model_run=types.Channel(type=standard_artifacts.ModelRun),
                reports=types.Channel(type=SubnetworkReports),
            )
        )
