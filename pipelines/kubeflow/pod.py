"""What every pod runs: one TFX node, through the launcher that local runs use."""

import argparse
import logging
import pkgutil
import sys
from typing import Any

from tfx.dsl.compiler import constants
from tfx.orchestration import metadata
from tfx.orchestration.local import runner_utils
from tfx.orchestration.portable import inputs_utils, launcher, runtime_parameter_utils
from tfx.orchestration.portable.input_resolution import exceptions
from tfx.orchestration.portable.mlmd import execution_lib
from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import (
    display,
    job_spec,
    metadata_store,
    node_payload,
    parameters,
)

_log = logging.getLogger(__name__)

# TFX warns of these for every input of a healthy node.
_CHATTER = ("ArtifactQuery.property_predicate", "Could not find matching artifact class")


def main() -> int:
    args = _parser().parse_args()
    del sys.argv[1:]  # TFX hands them to executors, and Beam reads them as its own
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("adanet_tfx").setLevel(logging.INFO)
    logging.getLogger("absl").addFilter(lambda record: not str(record.msg).startswith(_CHATTER))

    pipeline = node_payload.decode(args.node)
    try:
        values = parameters.parse(args.parameter, pipeline.nodes[0].pipeline_node)
        runtime_parameter_utils.substitute_runtime_parameter(
            pipeline, values | {constants.PIPELINE_RUN_ID_PARAMETER_NAME: args.run_id}
        )
        connection = metadata_store.connect(
            host=args.mysql_host, port=args.mysql_port, database=args.mysql_database
        )
        outputs = _launch(pipeline, connection, _operators(args.job))
    except InputError as error:
        _log.error("%s", error)
        return 2

    if outputs is None:
        shown = display.Display(summary="Skipped: this run did not need the step.")
    elif args.display:
        shown = pkgutil.resolve_name(args.display)(outputs)
    else:
        shown = display.Display(summary="Done.")
    if args.display:
        display.publish(shown, executor_input=args.executor_input, page_path=args.page)
    fails = shown.status in args.fail_on
    _log.log(logging.ERROR if fails else logging.INFO, "%s", shown.summary)
    return 3 if fails else 0


def _operators(job: str | None) -> dict[Any, Any]:
    if job is None:
        return {}
    from adanet_tfx.pipelines.kubeflow import job_operator  # few pods need Kubernetes' client

    return job_operator.operators(job_spec.decode(job))


def _launch(
    pipeline: pipeline_pb2.Pipeline, connection: metadata.Metadata, operators: dict[Any, Any]
) -> Any:
    """Returns the node's published artifacts by output name, or None if it is skipped."""
    node = pipeline.nodes[0].pipeline_node
    deployment = runner_utils.extract_local_deployment_config(pipeline)
    if _is_skipped(node, connection, is_resolver=not deployment.executor_specs):
        return None
    launched = launcher.Launcher(
        pipeline_node=node,
        mlmd_connection=connection,
        pipeline_info=pipeline.pipeline_info,
        pipeline_runtime_spec=pipeline.runtime_spec,
        executor_spec=runner_utils.extract_executor_spec(deployment, node.node_info.id),
        custom_driver_spec=runner_utils.extract_custom_driver_spec(deployment, node.node_info.id),
        custom_executor_operators=operators,
    ).launch()
    if launched.execution_id is None:
        return None
    with connection as handle:
        # The launcher records some failures without raising, and does not return cached outputs.
        [execution] = handle.store.get_executions_by_id([launched.execution_id])
        if not execution_lib.is_execution_successful(execution):
            raise RuntimeError(f"{node.node_info.id} failed; the cause is logged above.")
        return execution_lib.get_output_artifacts(handle, execution.id)


def _is_skipped(
    node: pipeline_pb2.PipelineNode, connection: metadata.Metadata, *, is_resolver: bool
) -> bool:
    """Whether the node's condition is false, or what it needs does not exist in this run.

    The launcher would also pass over a fault of the store here, and a run that lost its baseline
    that way could push a worse model.
    """
    with connection as handle:
        try:
            inputs = inputs_utils.resolve_input_artifacts(
                pipeline_node=node, metadata_handle=handle
            )
        except exceptions.InputResolutionError as error:
            found_nothing = is_resolver or isinstance(error, exceptions.InsufficientInputError)
            if error.__cause__ or not found_nothing:
                raise
            _log.info("%s", error)
            return True
    return isinstance(inputs, inputs_utils.Skip)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--node", required=True)
    parser.add_argument("--run-id", required=True)
    parser.add_argument("--parameter", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--mysql-host", required=True)
    parser.add_argument("--mysql-port", required=True, type=int)
    parser.add_argument("--mysql-database", required=True)
    parser.add_argument("--job", help="run the executor in this Kubernetes Job")
    parser.add_argument("--display", metavar="MODULE:FUNCTION")
    parser.add_argument("--executor-input", metavar="JSON")
    parser.add_argument("--page", metavar="FILE")
    parser.add_argument("--fail-on", action="append", default=[], metavar="STATUS")
    return parser
