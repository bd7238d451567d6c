"""The Evaluator's inputs, outputs and options."""

from typing import Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from adanet_tfx.components.artifacts import SubnetworkReports
from adanet_tfx.components.evaluator.executor import Executor
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from adanet_tfx.components.table_example_gen.component import DataSummary


class AdaNetEvaluatorSpec(types.ComponentSpec):
    PARAMETERS: ClassVar[dict[str, Any]] = {"options": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, Any]] = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "summary": ChannelParameter(type=DataSummary, optional=True),
        "reports": ChannelParameter(type=SubnetworkReports, optional=True),
        "baseline_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
        "anchor_model": ChannelParameter(type=standard_artifacts.Model, optional=True),
    }
    OUTPUTS: ClassVar[dict[str, Any]] = {
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation),
        "blessing": ChannelParameter(type=standard_artifacts.ModelBlessing),
    }


class AdaNetEvaluator(base_beam_component.BaseBeamComponent):
    """Measures a model, its members and its baseline on the eval split, and gives a verdict.

    Args:
        examples: Raw examples, as the model is served them; not the output of Transform.
        summary: Of `TableExampleGen`'s rows. It names the recent ones, on which the verdict rests.
        reports: The Trainer's. They explain the search, and vouch for a small eval split.
        baseline_model: The model being served. The channel may be empty.
        anchor_model: The last pushed model whose blessing has the property `is_anchor`.

    Outputs:
        evaluation: `evaluation.json` and `report.html`.
        blessing: A standard blessing, whose file and `reason` property say why.
    """

    SPEC_CLASS = AdaNetEvaluatorSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(Executor)

    def __init__(
        self,
        *,
        examples: types.BaseChannel,
        model: types.BaseChannel,
        summary: types.BaseChannel | None = None,
        reports: types.BaseChannel | None = None,
        baseline_model: types.BaseChannel | None = None,
        anchor_model: types.BaseChannel | None = None,
        options: EvaluatorOptions | None = None,
    ) -> None:
        spec = AdaNetEvaluatorSpec(
            examples=examples,
            model=model,
            summary=summary,
            reports=reports,
            baseline_model=baseline_model,
            anchor_model=anchor_model,
            options=EvaluatorOptions.model_validate(options or {}).model_dump_json(),
            evaluation=types.Channel(type=standard_artifacts.ModelEvaluation),
            blessing=types.Channel(type=standard_artifacts.ModelBlessing),
        )
        super().__init__(spec=spec)
