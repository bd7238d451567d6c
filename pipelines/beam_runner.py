"""TFX's `BeamDagRunner`, kept in this process and off the network."""

import logging

from apache_beam.options.pipeline_options import StandardOptions
from tfx.orchestration import metadata
from tfx.orchestration.beam import beam_dag_runner
from tfx.orchestration.portable import inputs_utils
from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.pipelines.beam_args import IN_PROCESS_RUNNER

log = logging.getLogger(__name__)

_DOING = {
    "TableExampleGen": "Reading the data",
    "StatisticsGen": "Checking it against the schema",
    "Transform": "Fitting the Transform graph",
    "AdaNetEvaluator": "Evaluating",
}


class _AnnouncedNode(beam_dag_runner.PipelineNodeAsDoFn):
    def _run_node(self) -> None:
        if self._node_id in _DOING and not self._is_skipped():
            log.info(_DOING[self._node_id])
        super()._run_node()

    def _is_skipped(self) -> bool:
        if not self._pipeline_node.inputs.conditionals:
            return False
        with metadata.Metadata(self._mlmd_connection_config) as store:
            inputs = inputs_utils.resolve_input_artifacts(
                pipeline_node=self._pipeline_node, metadata_handle=store
            )
        return isinstance(inputs, inputs_utils.Skip)


class InProcessBeamDagRunner(beam_dag_runner.BeamDagRunner):
    """Runs any TFX pipeline, logs its steps, and raises a step's error as the step raised it."""

    _PIPELINE_NODE_DO_FN_CLS = _AnnouncedNode

    def run_with_ir(
        self, pipeline: pipeline_pb2.Pipeline, run_options: pipeline_pb2.RunOptions | None = None
    ) -> None:
        # BeamDagRunner takes no Beam options, so the default is the only way to name a runner.
        default, StandardOptions.DEFAULT_RUNNER = StandardOptions.DEFAULT_RUNNER, IN_PROCESS_RUNNER
        try:
            super().run_with_ir(pipeline, run_options)
        except Exception as error:
            raise _unwrapped(error) from None
        finally:
            StandardOptions.DEFAULT_RUNNER = default


def _unwrapped(error: BaseException) -> BaseException:
    """Beam raises a copy of a step's error, with the step's name added, while handling it."""
    while "[while running '" in str(error) and error.__context__:
        error = error.__context__
    return error
