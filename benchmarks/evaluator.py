"""AdaNetEvaluator against the stock TFMA Evaluator, and against prediction alone.

Each is timed from artifacts in to artifacts out, loading the model included and imports not.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import adanet_tfx as adanet
from adanet_tfx.components import examples as records
from adanet_tfx.saved_model import ExportedModel
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import churn_rows
from tests.components.evaluator.stock import metric, run_tfma, train_network

HEAD = adanet.BinaryClassHead(name="churn", label_vocabulary=["no", "yes"])
METRICS = [
    metric("BinaryCrossEntropy", "loss"),
    metric("BinaryAccuracy", "accuracy"),
    metric("AUC", "auc"),
]


def table(rows: int, seed: int) -> dict[str, Any]:
    """Fourteen features, as in the census table `adult`."""
    noise = np.random.default_rng(seed + 100).normal(size=(9, rows)).astype(np.float32)
    return churn_rows(rows, seed) | {f"x{i}": column for i, column in enumerate(noise)}


def with_shops(columns: dict[str, Any]) -> dict[str, Any]:
    """Adds a column of 1,000 values to slice by."""
    numbers = np.random.default_rng(0).integers(1000, size=len(columns["x0"]))
    return columns | {"shop": np.array([b"shop %d" % number for number in numbers], object)}


def report(name: str, rows: int, column: str | None, run: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    cells = f"{wall:.2f} | {rows / wall:,.0f} | {rows / cpu:,.0f}"
    print(f"| {name} | {rows:,} | {column or 'none'} | {cells} |", flush=True)


def compare(folder: str, model: Any, rows: int, column: str | None) -> None:
    columns = with_shops(table(rows, seed=1)) if column == "shop" else table(rows, seed=1)
    inputs = {"model": model, "examples": write_examples(folder, columns)}

    def predict() -> None:
        loaded = ExportedModel(f"{model.uri}/Format-Serving")
        for batch in records.read_serialized(records.split_files([inputs["examples"]], "eval")):
            loaded.predict_examples(batch)

    options = {"slices": [column] if column else []}
    report("prediction alone", rows, column, predict)
    report(
        "AdaNetEvaluator", rows, column, lambda: run_evaluator(folder, **inputs, options=options)
    )
    stock = {"head": HEAD, "metrics": METRICS, "column": column}
    report("stock Evaluator", rows, column, lambda: run_tfma(folder, **inputs, **stock))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    divisor = 10 if parser.parse_args().quick else 1
    print("| Evaluator | Rows | Slice | Seconds | Rows a second | Rows a CPU second |")
    print("|---|---:|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        model = train_network(folder, HEAD, table(5000, seed=0), iterations=2)
        for rows, column in ((8000, None), (8000, "city"), (50_000, "city"), (50_000, "shop")):
            compare(folder, model, rows // divisor, column)


if __name__ == "__main__":
    main()
