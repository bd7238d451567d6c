"""How long each command, and each step's pod on Kubeflow, takes before it does any work.

A pod's figure is a new process that imports its entry point and its step's executor. Scheduling it
and pulling its image come on top.
"""

import subprocess
import sys
import time

from adanet_tfx import pipelines

POD = "adanet_tfx.pipelines.kubeflow.pod"


def seconds(*arguments):
    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    return min(once(), once())


def main():
    print("| What starts | Seconds |\n|---|---|")
    print(f"| `adanet-tfx --help` | {seconds('-m', 'adanet_tfx.pipelines', '--help'):.2f} |")
    print(f"| TensorFlow alone | {seconds('-c', 'import tensorflow'):.1f} |")
    print(f"| `tfx.components` alone | {seconds('-c', 'import tfx.components'):.1f} |")
    config = pipelines.load(data="/data", label="label", root="/root")
    for step in pipelines.build_pipeline(config).components:
        if step.id in ("TableExampleGen", "Planner", "AdaNetTrainer", "AdaNetEvaluator"):
            module = step.executor_spec.executor_class.__module__
            code = (
                "from adanet_tfx.pipelines import process; "
                f"process.run(lambda: __import__('{POD}') and __import__('{module}') and 0)"
            )
            print(f"| The pod of `{step.id}` | {seconds('-c', code):.1f} |", flush=True)


if __name__ == "__main__":
    main()
