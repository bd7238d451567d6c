"""Test loss on a folder of tables, through `adanet-tfx run` and `predict`, beside the peers'.

The folder holds a subfolder for each table, with `train.csv.gz` and `test.csv.gz`, and
`peers.json`: for each table its `label`, its `task` and, under `loss`, peers' known test losses.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from adanet_tfx import files
from adanet_tfx.components.evaluator.evaluation import FILE_NAME, Evaluation
from benchmarks import peers

COMMAND = Path(sys.executable).with_name("adanet-tfx")
PEERS = {"lightgbm": "trees", "catboost": "trees", "realmlp": "automl", "autogluon": "automl"}


def loss(predictions, folder, table):
    """Returns the log loss, or the RMSE in regression."""
    labels = pd.read_csv(folder / "test.csv.gz", dtype=str)[table["label"]]
    predicted = pd.read_csv(predictions)
    if table["task"] == "regression":
        return float(np.sqrt(np.mean((predicted["prediction"] - labels.astype(float)) ** 2)))
    columns = [predicted.columns.get_loc(f"probability_{label}") for label in labels]
    chances = predicted.to_numpy()[np.arange(len(labels)), columns].astype(float)
    return float(-np.log(chances.clip(1e-15)).mean())


def ours(folder, table, args, scratch):
    config, root, output = scratch / "config.yaml", scratch / "root", scratch / "ours.csv"
    config.write_text(json.dumps({"search": {"trees": not args.networks_only}}))
    flags = {
        "--config": config,
        "--data": folder / "train.csv.gz",
        "--label": table["label"],
        "--task": table["task"],
        "--root": root,
        "--time-budget": args.time_budget,
    }
    started = time.perf_counter()
    run = peers.run(COMMAND, "run", "--json", *(word for flag in flags.items() for word in flag))
    ran = time.perf_counter()
    predict = ["predict", "--root", root, "--data", folder / "test.csv.gz", "--output", output]
    subprocess.run([COMMAND, *predict], check=True, capture_output=True)
    evaluation = files.read_record(Path(run["report"]).with_name(FILE_NAME), Evaluation)
    search = evaluation.search
    return loss(output, folder, table), {
        "Search": f"{sum(iteration.seconds for iteration in search.iterations):.0f} s",
        "`run`": f"{ran - started:.0f} s",
        "`predict`": f"{time.perf_counter() - ran:.1f} s",
        "Members": len(search.members),
        "Parameters": f"{sum(member.parameters for member in search.members):,}",
        "One row": f"{evaluation.latency_ms:.1f} ms",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--time-budget", type=float, default=60)
    parser.add_argument("--networks-only", action="store_true")
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--rerun", nargs="+", choices=PEERS, default=[], help="run these peers too")
    parser.add_argument("--against", default="autogluon", help="the peer that the ratio is to")
    args = parser.parse_args()
    tables = json.loads((args.folder / "peers.json").read_text())

    ratios = []
    for name in args.tables or tables:
        folder, table = args.folder / name, tables[name]
        known = dict(table.get("loss", {}))
        with tempfile.TemporaryDirectory() as scratch:
            own, facts = ours(folder, table, args, Path(scratch))
            for peer in args.rerun:
                output = Path(scratch) / "peer.csv"
                job = (peer, folder, table["label"], table["task"], args.time_budget, output)
                peers.run(peers.python(PEERS[peer]), peers.script("table_learners"), *job)
                known[peer] = loss(output, folder, table)
        ratios.append({peer: own / theirs for peer, theirs in known.items()})
        row = {
            "Table": name,
            "Loss": f"{own:.5g}",
            "Ratio": f"{ratios[-1][args.against]:.3f}",
        } | facts
        if len(ratios) == 1:
            print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
    means = np.exp(np.log(pd.DataFrame(ratios)).mean())
    print("\nOur loss over each peer's, as a geometric mean:", means.round(3).to_dict())


if __name__ == "__main__":
    main()
