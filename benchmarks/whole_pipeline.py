"""Times `adanet-tfx run` and a stock TFX pipeline, from a CSV file to a pushed model.

Each starts in a new process, trains for the same time and evaluates one slice. The rows are the
taxi trips, repeated with their fares and times jittered.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml

from benchmarks import taxi


def seconds(*command: object) -> float:
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *map(str, command)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=150_000)
    parser.add_argument("--training", type=float, default=10, metavar="SECONDS")
    parser.add_argument("--quick", action="store_true", help="3,000 rows and 2 s of training")
    args = parser.parse_args()
    rows, training = (3000, 2) if args.quick else (args.rows, args.training)
    rng = np.random.default_rng(0)
    table = taxi.trips().sample(rows, replace=True, random_state=0)
    table["fare"] = (table["fare"] * rng.uniform(0.95, 1.05, rows)).round(2)
    table["trip_start_timestamp"] += rng.integers(900, size=rows)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = taxi.write_span(folder, 1, table).parent
        config = {"data": str(data), "label": taxi.LABEL, "root": "ours", "time_budget": training}
        config["evaluator"] = {"slices": ["payment_type"]}
        (folder / "ours.yaml").write_text(yaml.safe_dump(config))
        ours = ("adanet_tfx.pipelines", "run", "--config", folder / "ours.yaml")
        first, unchanged = seconds(*ours), seconds(*ours)
        history = seconds("adanet_tfx.pipelines", "history", "--root", folder / "ours")
        usage = seconds("adanet_tfx.pipelines", "--help")
        stock = seconds("benchmarks.stock_pipeline", data, folder / "stock", training)
        assert all(any((folder / root / "serving").iterdir()) for root in ("ours", "stock"))

    print(f"| {rows:,} rows, {training:g} s of training | Seconds |\n|---|---|")
    print(f"| Stock TFX, with Transform and TFMA | {stock:.1f} |")
    print(f"| `adanet-tfx run` | {first:.1f} ({stock / first:.1f} times faster) |")
    print(f"| `adanet-tfx run` again, with nothing new | {unchanged:.2f} |")
    print(f"| `adanet-tfx history` | {history:.2f} |")
    print(f"| `adanet-tfx --help` | {usage:.2f} |")


if __name__ == "__main__":
    main()
