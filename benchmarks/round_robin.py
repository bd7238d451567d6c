"""One search on one worker pinned to a core, and dealt out to two such workers. Linux only."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path


def work(folder: Path, steps: int) -> None:
    index = json.loads(os.environ["TF_CONFIG"])["task"]["index"]
    # Before TensorFlow starts, so that it sizes its thread pools for one core.
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[index]])
    import numpy as np

    import adanet_tfx as adanet

    def rows(count: int, seed: int):
        x = np.random.default_rng(seed).normal(size=(count, 32)).astype(np.float32)
        return adanet.from_arrays({"x": x}, (x[:, :8] * x[:, 8:16]).sum(axis=1) > 0)

    estimator = adanet.Estimator(
        adanet.BinaryClassHead(),
        adanet.search_spaces.SimpleDNN(layer_size=256, initial_num_layers=8),
        max_iteration_steps=steps,
        max_iterations=2,
        evaluator=adanet.Evaluator(rows(20_000, seed=1)),
        experimental_placement_strategy=adanet.distributed.RoundRobinStrategy(),
        model_dir=folder / "search",
    )
    training, started = rows(200_000, seed=0), time.perf_counter()
    estimator.train(training)
    if estimator.is_chief:
        result = [time.perf_counter() - started, estimator.report().metrics["loss"]]
        (folder / "result.json").write_text(json.dumps(result))


def measure(workers: int, steps: int) -> list[float]:
    from tests.distributed import processes

    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), ["-m", __spec__.name, "--worker", name, steps]
        with processes.started(workers, folder, *command) as started:
            for index, process in enumerate(started):
                if process.wait():
                    sys.exit(processes.log(folder, index))
        return json.loads((folder / "result.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a thirtieth of the steps")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        work(Path(args.worker[0]), int(args.worker[1]))
        return
    if len(os.sched_getaffinity(0)) < 2:
        sys.exit("This needs two cores.")
    print("| Workers | Seconds in `train` | Speed-up | Selection loss |\n|---:|---:|---:|---:|")
    alone = None
    for workers in (1, 2):
        seconds, loss = measure(workers, 100 if args.quick else 3000)
        alone = alone or seconds
        print(f"| {workers} | {seconds:.1f} | {alone / seconds:.2f} | {loss:.5f} |", flush=True)


if __name__ == "__main__":
    main()
