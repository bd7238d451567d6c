"""What every pod of a Trainer's Job runs: the node's executor, with TF_CONFIG set.

On a TPU slice each pod serves its host's chips instead, and the first also drives them all.
"""

import json
import logging
import os
import subprocess
import sys

from etils import epath

from adanet_tfx import files
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import process
from adanet_tfx.pipelines.kubeflow.accelerators import Tpu

SPEC, WORK, RESULT = "executor.pb", "invocation.pb", "result.pb"

_SERVE = """
import tensorflow as tf
own = tf.distribute.cluster_resolver.TFConfigClusterResolver()
tf.distribute.Server(own.cluster_spec(), own.task_type, own.task_id).join()
"""


def main() -> int:
    folder = epath.Path(sys.argv.pop())  # TFX would hand it to the executor as a flag
    config = json.loads(os.environ["TF_CONFIG"])
    is_chief = config["task"]["index"] == 0
    if not Tpu.environment.items() <= os.environ.items():
        return _execute(folder, is_chief)

    with subprocess.Popen([sys.executable, "-c", _SERVE]) as server:
        if not is_chief:
            return server.wait() or 1  # it serves until the Job is deleted
        del os.environ["TF_CONFIG"]
        os.environ["TPU_NAME"] = ",".join(f"grpc://{host}" for host in config["cluster"]["worker"])
        os.environ["TPU_LOAD_LIBRARY"] = "0"  # the server holds the chips
        try:
            return _execute(folder, is_chief)
        finally:
            server.kill()


def _execute(folder: epath.Path, is_chief: bool) -> int:
    # TensorFlow reads the environment as it is imported.
    from tfx.orchestration.portable import data_types, python_executor_operator
    from tfx.proto.orchestration import executable_spec_pb2, execution_invocation_pb2

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("adanet_tfx").setLevel(logging.INFO)
    spec = executable_spec_pb2.PythonClassExecutableSpec.FromString(files.read_bytes(folder / SPEC))
    work = execution_invocation_pb2.ExecutionInvocation.FromString(files.read_bytes(folder / WORK))
    try:
        operator = python_executor_operator.PythonExecutorOperator(spec)
        result = operator.run_executor(data_types.ExecutionInfo.from_proto(work))
    except InputError as error:
        print(f"InputError: {error}", file=sys.stderr)
        return 2
    if is_chief:
        files.write_bytes(folder / RESULT, result.SerializeToString())
    return 0


if __name__ == "__main__":
    process.run(main)
