"""A TFX runner for open-source Kubeflow Pipelines 2.

TFX's own `KubeflowV2DagRunner` suits Vertex AI alone: KFP rejects its resolvers, and passes
artifacts in a form that its entry point cannot read. Here KFP only orders and places the pods.
Each runs TFX's portable launcher on the pipeline's own ML Metadata store, so resolvers,
conditions and caching behave as they do locally.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from google.protobuf import json_format
from tfx.dsl.compiler import compiler
from tfx.orchestration import pipeline as pipeline_py
from tfx.orchestration.portable import tfx_runner
from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import placement, tasks
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.pipelines.kubeflow.display import Display


class KubeflowRunner(tfx_runner.IrBasedRunner):
    """Compiles a TFX pipeline to a KFP package, with one task for each node.

    Compiling reads neither the root nor the data, and equal input gives equal bytes.

    Args:
        config: The image, the shared state and each step's placement.
        output: Where to write the package. `run` returns it either way.
        displays: For the id of each node that should show metrics and a page in the KFP UI, an
            importable function of that node's artifacts, by output name.
    """

    def __init__(
        self,
        config: KubeflowConfig,
        *,
        output: str | Path | None = None,
        displays: Mapping[str, Callable[[Any], Display]] | None = None,
    ) -> None:
        self._config = config
        self._output = output
        self._displays = {node: _import_path(show) for node, show in (displays or {}).items()}

    def run(self, pipeline: pipeline_py.Pipeline, run_options: Any = None, **kwargs: Any) -> str:
        # The base class would build each `module_file` into a wheel under the root, which only
        # pods can reach. Left alone, a module is read from its path in the image or the volume.
        return self.run_with_ir(compiler.Compiler().compile(pipeline), run_options)

    def run_with_ir(
        self, pipeline: pipeline_pb2.Pipeline, run_options: Any = None, **kwargs: Any
    ) -> str:
        if run_options or pipeline.execution_mode != pipeline.SYNC:
            raise InputError("Partial runs and asynchronous pipelines cannot run on KFP.")
        if any(entry.HasField("sub_pipeline") for entry in pipeline.nodes):
            raise InputError("Nested pipelines cannot run on KFP. List their components instead.")
        nodes = [entry.pipeline_node for entry in pipeline.nodes]
        self._check_state_is_shared(pipeline, nodes)
        placements = placement.place(nodes, self._config)
        for name in sorted(self._displays.keys() - placements):
            raise InputError(f'displays names "{name}", and the steps are {", ".join(placements)}.')

        graph, by_node = tasks.build_graph(
            pipeline, self._config, placements=placements, displays=self._displays
        )
        spec = json_format.MessageToDict(graph.pipeline_spec)
        platform = json_format.MessageToDict(graph.platform_spec)
        for name, task in by_node.items():
            component = spec["root"]["dag"]["tasks"][task.name]["componentRef"]["name"]
            label = spec["components"][component]["executorLabel"]
            pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][label]
            placements[name].complete(spec["deploymentSpec"]["executors"][label]["container"], pod)
            if secrets := self._config.image_pull_secrets:
                pod["imagePullSecret"] = [{"secretName": secret} for secret in secrets]

        package = yaml.safe_dump_all([spec, platform], sort_keys=True)
        if self._output:
            Path(self._output).write_text(package)
        return package

    def _check_state_is_shared(
        self, pipeline: pipeline_pb2.Pipeline, nodes: list[pipeline_pb2.PipelineNode]
    ) -> None:
        deployment = pipeline_pb2.IntermediateDeploymentConfig()
        pipeline.deployment_config.Unpack(deployment)
        if deployment.HasField("metadata_connection_config"):
            raise InputError(
                "Leave the pipeline's metadata_connection_config unset: pods cannot share SQLite, "
                "and they reach MySQL through kubeflow.metadata, with a password from a Secret."
            )
        root = pipeline.runtime_spec.pipeline_root.runtime_parameter.default_value.string_value
        self._config.check_shared(root, what="The pipeline's root")
        for node in nodes:
            pushed = node.parameters.parameters.get("push_destination")
            destination = json.loads((pushed and pushed.field_value.string_value) or "{}")
            if folder := destination.get("filesystem", {}).get("base_directory"):
                self._config.check_shared(folder, what=f"{node.node_info.id}'s destination")


def _import_path(function: Callable[..., Any]) -> str:
    if function.__module__ == "__main__" or "<" in function.__qualname__:
        raise InputError(
            f"A pod cannot import {function.__qualname__}. Define it at the top of a module, "
            "and put that module in the image."
        )
    return f"{function.__module__}:{function.__qualname__}"
