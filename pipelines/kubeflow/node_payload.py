"""One node of a TFX pipeline, packed to travel on its pod's command line."""

import base64
import zlib

from ml_metadata.proto import metadata_store_pb2
from tfx.proto.orchestration import executable_spec_pb2, pipeline_pb2

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import beam_args

_LONGEST_ARGUMENT = 128 * 1024 - 1  # Linux's MAX_ARG_STRLEN, less the terminator


def encode(pipeline: pipeline_pb2.Pipeline, node: pipeline_pb2.PipelineNode) -> str:
    """Packs a pipeline that has only `node`, and nothing about the metadata store."""
    node_id = node.node_info.id
    alone = pipeline_pb2.Pipeline(
        pipeline_info=pipeline.pipeline_info,
        runtime_spec=pipeline.runtime_spec,
        execution_mode=pipeline.execution_mode,
        nodes=[{"pipeline_node": node}],
    )
    alone.deployment_config.Pack(_deployment(pipeline, node_id), deterministic=True)
    serialized = alone.SerializeToString(deterministic=True)
    if b"__main__." in serialized:
        raise InputError(
            f"{node_id} uses a class or function of the script being run, which a pod cannot "
            "import. Move it to a module, and put that module in the image."
        )
    text = base64.b64encode(zlib.compress(serialized)).decode()
    if len(text) > _LONGEST_ARGUMENT:
        raise InputError(
            f"{node_id}'s parameters take {len(text):,} bytes, and a command-line argument holds "
            f"{_LONGEST_ARGUMENT:,}. Put the large values in a file and pass its path."
        )
    return text


def decode(text: str) -> pipeline_pb2.Pipeline:
    return pipeline_pb2.Pipeline.FromString(zlib.decompress(base64.b64decode(text)))


def _deployment(
    pipeline: pipeline_pb2.Pipeline, node_id: str
) -> pipeline_pb2.IntermediateDeploymentConfig:
    whole = pipeline_pb2.IntermediateDeploymentConfig()
    pipeline.deployment_config.Unpack(whole)
    own = pipeline_pb2.IntermediateDeploymentConfig(
        executor_specs={k: v for k, v in whole.executor_specs.items() if k == node_id},
        custom_driver_specs={k: v for k, v in whole.custom_driver_specs.items() if k == node_id},
    )
    # Never opened: the pod connects by itself, and TFX warns if there is nothing here.
    own.metadata_connection_config.Pack(metadata_store_pb2.ConnectionConfig(fake_database={}))
    for spec in own.executor_specs.values():
        if spec.Is(executable_spec_pb2.ContainerExecutableSpec.DESCRIPTOR):
            raise InputError(
                f"{node_id} is a container component, and a pod cannot start another container. "
                "Write it as a Python component, and give it its own image under kubeflow.steps."
            )
        if spec.Unpack(beam := executable_spec_pb2.BeamExecutableSpec()):
            spec.Pack(_with_beam_defaults(beam))
    return own


def _with_beam_defaults(
    spec: executable_spec_pb2.BeamExecutableSpec,
) -> executable_spec_pb2.BeamExecutableSpec:
    defaults = beam_args.defaults_for(spec.beam_pipeline_args)
    completed = executable_spec_pb2.BeamExecutableSpec(
        beam_pipeline_args=defaults,
        beam_pipeline_args_placeholders=[{"value": {"string_value": text}} for text in defaults],
    )
    completed.MergeFrom(spec)  # appends, and the later of two arguments wins
    return completed
