"""Plays the taxi trips over twelve spans, once for each way to retrain.

One span has lost a column and one has drifted. Times are means over the runs after the first, and
leave out importing TFX. The loss is that of the served model on the span that arrives next.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from adanet_tfx import files, pipelines
from adanet_tfx.components.evaluator.evaluation import FILE_NAME, Evaluation
from adanet_tfx.pipelines import terminal
from adanet_tfx.pipelines.predict import predict
from benchmarks import taxi

MODES = ("search", "replay", "grow")


def next_span_loss(model: str, span: pd.DataFrame, folder: Path) -> float:
    span.to_csv(folder / "next.csv", index=False)
    predict(model, str(folder / "next.csv"), output=str(folder / "predicted.csv"))
    return log_loss(span[taxi.LABEL], pd.read_csv(folder / "predicted.csv")["probability_1"])


def play(mode: str, count: int, time_budget: float, folder: Path) -> dict[str, float]:
    spans, broken, drifted = taxi.spans(count), count // 2, count * 3 // 4 + 1
    spans[drifted - 1]["fare"] *= 2
    spans[drifted - 1]["company"] = "Lakeshore Rides"
    config = pipelines.load(
        data=str(folder / "data"),
        label=taxi.LABEL,
        root=str(folder / "root"),
        time_budget=time_budget,
        search={"retrain": mode},
    )
    root, whole, searching, losses = pipelines.Root(config.root), [], [], []
    for number, span in enumerate(spans, 1):
        if number > 1:
            losses.append(next_span_loss(root.served_model(), span, folder))
        taxi.write_span(
            folder / "data", number, span.drop(columns="fare") if number == broken else span
        )
        served, started = root.served_version(), time.perf_counter()
        run = pipelines.run(config, around_tfx=terminal.chatter_to_log)
        seconds = time.perf_counter() - started
        assert (run.status == "held") == (number == broken), run
        assert run.status == "pushed" or root.served_version() == served, run
        assert run.status == "held" or f"span-{broken}" not in run.spans, run
        if number > 1 and run.model_id:
            search = files.read_record(root.folder(run.number) / FILE_NAME, Evaluation).search
            searching.append(sum(iteration.seconds for iteration in search.iterations))
            whole.append(seconds)
    runs = root.runs()[1:]
    return {
        "run": np.mean(whole),
        "training": np.mean(searching),
        "loss": np.mean(losses),
        "searches": sum(run.mode == "search" for run in runs),
        "pushed": sum(run.status == "pushed" for run in runs),
        "members": max(len(run.members) for run in runs),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--quick", action="store_true", help="four spans and 2 s searches")
    args = parser.parse_args()
    count, time_budget = (4, 2) if args.quick else (12, args.time_budget)
    print(f"{count} spans, time budget {time_budget:g} s\n")
    print("| Mode | Run (s) | Training (s) | Next-span loss | Searches | Pushed | Most members |")
    print("|---|---|---|---|---|---|---|")
    for mode in args.modes:
        with tempfile.TemporaryDirectory() as folder:
            row = play(mode, count, time_budget, Path(folder))
        cells = "{run:.1f} | {training:.1f} | {loss:.4f} | {searches} | {pushed} | {members}"
        print(f"| {mode} | {cells.format(**row)} |", flush=True)


if __name__ == "__main__":
    main()
