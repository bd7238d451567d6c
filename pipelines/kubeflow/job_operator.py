"""Has TFX's launcher run a node's executor in a Job, in place of its own process."""

import functools
import signal
import sys
from typing import Any

from etils import epath
from tfx.orchestration.portable import base_executor_operator, data_types
from tfx.proto.orchestration import executable_spec_pb2, execution_result_pb2

from adanet_tfx import files
from adanet_tfx.pipelines.kubeflow import worker
from adanet_tfx.pipelines.kubeflow.job import Jobs
from adanet_tfx.pipelines.kubeflow.job_spec import Manifest
from adanet_tfx.pipelines.kubeflow.names import kfp_name


def operators(template: Manifest) -> dict[Any, Any]:
    """Returns the launcher's `custom_executor_operators`."""
    operator = functools.partial(JobOperator, template=template, jobs=Jobs.from_pod())
    return {executable_spec_pb2.PythonClassExecutableSpec: operator}


class JobOperator(base_executor_operator.BaseExecutorOperator):
    """Only the launcher talks to ML Metadata. Work and result pass through the pipeline's root."""

    SUPPORTED_EXECUTOR_SPEC_TYPE = (executable_spec_pb2.PythonClassExecutableSpec,)
    SUPPORTED_PLATFORM_CONFIG_TYPE = ()

    def __init__(self, executor_spec: Any, *_: Any, template: Manifest, jobs: Jobs) -> None:
        super().__init__(executor_spec)
        self._template, self._jobs = template, jobs

    def run_executor(self, execution_info: data_types.ExecutionInfo) -> Any:
        folder = epath.Path(execution_info.tmp_dir)
        files.write_bytes(folder / worker.SPEC, self._executor_spec.SerializeToString())
        files.write_bytes(folder / worker.WORK, execution_info.to_proto().SerializeToString())
        # A retry has the same name, and so replaces what an earlier attempt left running.
        node = execution_info.pipeline_node.node_info.id
        name = kfp_name(f"job {node} {execution_info.pipeline_run_id}")
        earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            self._jobs.run(self._template, name=name, folder=str(folder))
        finally:
            signal.signal(signal.SIGTERM, earlier)
        result = files.read_bytes(folder / worker.RESULT)
        return execution_result_pb2.ExecutorOutput.FromString(result)
