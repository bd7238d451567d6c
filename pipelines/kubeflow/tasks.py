"""TFX nodes as KFP tasks, each of which runs `pod.py`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kfp import dsl, kubernetes
from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.pipelines.kubeflow import (
    display,
    job_spec,
    metadata_store,
    node_payload,
    parameters,
)
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.pipelines.kubeflow.names import kfp_name
from adanet_tfx.pipelines.kubeflow.placement import Placement

_COMMAND = ["python", "-m", "adanet_tfx.pipelines.kubeflow"]
_RUN_ID = "tfx_run_id"
_ARGUMENT = inspect.Parameter.POSITIONAL_OR_KEYWORD


def build_graph(
    pipeline: pipeline_pb2.Pipeline,
    config: KubeflowConfig,
    *,
    placements: Mapping[str, Placement],
    displays: Mapping[str, str],
) -> tuple[Any, dict[str, dsl.PipelineTask]]:
    """Returns the KFP pipeline, and its tasks by TFX node id."""
    nodes = [entry.pipeline_node for entry in pipeline.nodes]
    tasks: dict[str, dsl.PipelineTask] = {}

    def graph(channels: dict[str, Any]) -> None:
        for node in nodes:
            name = node.node_info.id
            inputs = {p.input_name: channels[p.input_name] for p in parameters.used_by([node])}
            # The backend resolves this placeholder as a whole input only, not in an argument.
            inputs[_RUN_ID] = dsl.PIPELINE_JOB_ID_PLACEHOLDER
            task = _component(pipeline, node, config, placements[name], displays.get(name))(
                **inputs
            )
            task.set_display_name(name).after(*(tasks[up] for up in node.upstream_nodes))
            task.set_caching_options(False)  # KFP sees no inputs change; TFX's own cache decides
            _share_state(task, config)
            placements[name].apply(task)
            tasks[name] = task

    required_first = sorted(parameters.used_by(nodes), key=lambda p: p.default is not None)
    arguments = [_argument(p.input_name, p.type, p.default) for p in required_first]
    name = kfp_name(pipeline.pipeline_info.id)
    return dsl.pipeline(_function(name, arguments, graph), name=name), tasks


def _component(
    pipeline: pipeline_pb2.Pipeline,
    node: pipeline_pb2.PipelineNode,
    config: KubeflowConfig,
    placement: Placement,
    display_function: str | None,
) -> Any:
    used = parameters.used_by([node])
    mysql = config.metadata.mysql

    def container(given: dict[str, Any]) -> dsl.ContainerSpec:
        args = ["--run-id", given[_RUN_ID]]
        for parameter in used:
            args += ["--parameter", f"{parameter.input_name}={given[parameter.input_name]}"]
        args += ["--mysql-host", mysql.host, "--mysql-port", str(mysql.port)]
        args += ["--mysql-database", mysql.database]
        if display_function:
            args += ["--display", display_function, "--page", given[display.PAGE_OUTPUT].path]
            args += ["--executor-input", dsl.PIPELINE_TASK_EXECUTOR_INPUT_PLACEHOLDER]
            args += [f"--fail-on={status}" for status in sorted(config.fail_on)]
        if placement.job:
            args += ["--job", job_spec.encode(placement.job)]
        args += ["--node", node_payload.encode(pipeline, node)]
        return dsl.ContainerSpec(image=placement.step.image, command=_COMMAND, args=args)

    arguments = [_argument(_RUN_ID, str), *(_argument(p.input_name, p.type) for p in used)]
    if display_function:
        arguments.append(_argument(display.METRICS_OUTPUT, dsl.Output[dsl.Metrics]))
        arguments.append(_argument(display.PAGE_OUTPUT, dsl.Output[dsl.HTML]))
    return dsl.container_component(_function(node.node_info.id, arguments, container))


def _share_state(task: dsl.PipelineTask, config: KubeflowConfig) -> None:
    if config.volume:
        kubernetes.mount_pvc(task, config.volume.claim, config.volume.mount_path)
    mysql = config.metadata.mysql
    variables = {
        mysql.user_key: metadata_store.USER_VARIABLE,
        mysql.password_key: metadata_store.PASSWORD_VARIABLE,
    }
    kubernetes.use_secret_as_env(task, mysql.secret, variables)


def _argument(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    default = inspect.Parameter.empty if default is None else default
    return inspect.Parameter(name, _ARGUMENT, annotation=annotation, default=default)


def _function(
    name: str, arguments: Sequence[inspect.Parameter], body: Callable[[dict[str, Any]], Any]
) -> Any:
    """Makes the annotated function that the SDK's decorators read an interface from."""
    signature = inspect.Signature(arguments)

    def function(*values: Any) -> Any:
        return body(signature.bind(*values).arguments)

    function.__name__ = name
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
