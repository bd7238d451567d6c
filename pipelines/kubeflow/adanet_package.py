"""The AdaNet pipeline as a KFP package."""

from tfx.orchestration.data_types import RuntimeParameter

from adanet_tfx.pipelines.config import Config
from adanet_tfx.pipelines.definition import build_pipeline
from adanet_tfx.pipelines.kubeflow import adanet_displays
from adanet_tfx.pipelines.kubeflow.runner import KubeflowRunner


def compile_package(config: Config) -> str:
    """Returns the package's YAML. A run may replace `data` and, if there is one, `time_budget`."""
    assert config.kubeflow, "the config has no kubeflow section"
    budget = config.time_budget
    pipeline = build_pipeline(
        config,
        data=RuntimeParameter("data", str, default=config.data),
        time_budget=RuntimeParameter("time_budget", float, default=budget) if budget else None,
    )
    displays = {"AdaNetEvaluator": adanet_displays.evaluator, "Pusher": adanet_displays.pusher}
    return KubeflowRunner(config.kubeflow, displays=displays).run(pipeline)
