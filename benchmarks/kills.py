"""Kills runs with SIGKILL at random moments, and checks `serving/` after each.

Runs are forked from a process that has imported TFX, so every kill lands in the pipeline itself.
"""

import argparse
import hashlib
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

import pandas as pd

from adanet_tfx import pipelines
from adanet_tfx.pipelines import terminal
from benchmarks import taxi


def run(config: pipelines.Config) -> None:
    pipelines.run(config, around_tfx=terminal.chatter_to_log)


def digest(folder: Path) -> str:
    contents = (path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file())
    return hashlib.sha256(b"".join(contents)).hexdigest()


def check(root: pipelines.Root, known: dict[int, str], rows: Path) -> None:
    """Every version seen before is unaltered, and every new one predicts and is in the history."""
    from adanet_tfx.pipelines.predict import predict

    now = {int(p.name): digest(p) for p in Path(root.serving).glob("*")}
    assert known.items() <= now.items(), "a model was lost or altered"
    assert sorted(now) == [run.version for run in root.runs() if run.version]
    for version in now.keys() - known.keys():
        output = rows.with_name("predicted.csv")
        predict(str(root.serving / str(version)), str(rows), output=str(output))
        assert pd.read_csv(output)["probability_1"].between(0, 1).all()
    known |= now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="three kills")
    args = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["adanet_tfx.pipelines.beam_runner"])
    rng, spans, known = random.Random(args.seed), taxi.spans(30), {}

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = pipelines.load(
            data=str(folder / "data"),
            label=taxi.LABEL,
            root=str(folder / "root"),
            time_budget=2,
            search={"retrain": "search"},
            evaluator={"tolerance": 1},  # so that most runs reach the push
        )
        root = pipelines.Root(config.root)
        rows = folder / "rows.csv"
        spans[0].to_csv(rows, index=False)

        def attempt(seconds: float | None) -> tuple[bool, float]:
            """Runs with one new span. Returns whether it was killed, and how long it lived."""
            number = len(root.runs()) + 1
            if not (folder / "data" / f"span-{number}").exists():
                taxi.write_span(folder / "data", number, spans[(number - 1) % len(spans)])
            process = processes.Process(target=run, args=(config,))
            process.start()
            started = time.perf_counter()
            process.join(seconds)
            elapsed, killed = time.perf_counter() - started, process.is_alive()
            process.kill()
            process.join()
            assert killed or process.exitcode == 0, "a run failed to recover"
            check(root, known, rows)
            return killed, elapsed

        duration, kills = attempt(None)[1], 0
        while kills < (3 if args.quick else args.kills):
            kills += attempt(rng.uniform(0, duration))[0]
        attempt(None)
        logs = len(list(root.logs.iterdir()))
        print("| Kills | Runs started | Runs finished | Versions pushed, all intact |")
        print("|---|---|---|---|")
        print(f"| {kills} | {logs} | {len(root.runs())} | {len(known)} |")


if __name__ == "__main__":
    main()
