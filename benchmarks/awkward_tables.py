"""`run` and `predict` on tables far from the usual shape, to show what grows out of line."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers, taxi
from benchmarks.tables import COMMAND


def numbers(rng, rows, columns):
    return pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")


def many_columns(rng):
    table = numbers(rng, 5000, 1000)
    return table.assign(y=table["x0"] + table["x1"] * table["x2"] > 0)


def many_categories(rng):
    table, shop = numbers(rng, 300_000, 4), rng.integers(100_000, size=300_000)
    return table.assign(shop=[f"s{i}" for i in shop], y=table["x0"] + np.sin(shop))


def many_classes(rng):
    table = numbers(rng, 20_000, 10)
    return table.assign(
        y=[f"c{i}" for i in (table.to_numpy() @ rng.normal(size=(10, 100))).argmax(1)]
    )


def many_rows(rng):
    table = taxi.trips().sample(1_000_000, replace=True, random_state=0)
    table["fare"] = (table["fare"] * rng.uniform(0.95, 1.05, len(table))).round(2)
    return table.rename(columns={taxi.LABEL: "y"})


TABLES = {make.__name__: make for make in (many_columns, many_categories, many_classes, many_rows)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-budget", type=float, default=10)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    print("| Table | Rows, columns | `run` | Its loss | `predict`, all rows | One row |")
    print("|---|---|---|---|---|---|")
    for name in args.tables:
        table = TABLES[name](np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as folder:
            root, whole, one = (Path(folder, part) for part in ("root", "all.csv", "one.csv"))
            table.to_csv(whole, index=False)
            table[:1].to_csv(one, index=False)
            times = [time.perf_counter()]
            flags = ("--root", root, "--label", "y", "--time-budget", args.time_budget)
            run = peers.run(COMMAND, "run", "--json", "--data", whole, *flags)
            times.append(time.perf_counter())
            for data in (whole, one):
                predict = [COMMAND, "predict", "--root", root, "--data", data]
                subprocess.run(predict, check=True, capture_output=True)
                times.append(time.perf_counter())
        ran, every, single = np.diff(times)
        print(
            f"| {name.replace('_', ' ')} | {len(table):,}, {table.shape[1]:,} | {ran:.0f} s "
            f"| {run['metrics']['loss']:.3f} | {every:.1f} s | {single:.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
