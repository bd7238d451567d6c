"""Five million rows of CSV through `adanet-tfx run` with its defaults, and the peak memory."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

CHUNK_ROWS = 100_000


def chunk(seed: int) -> pa.Table:
    """Sixteen numbers, three columns of text and a label."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(16, CHUNK_ROWS)).round(3)
    plan, region, store = (rng.integers(size, size=CHUNK_ROWS) for size in (4, 50, 2000))
    odds = numbers[0] * numbers[1] + np.sin(2 * numbers[2]) + (plan == 0) + np.cos(region) - 0.5
    columns = {
        f"x{i}": pa.array(x, mask=rng.random(CHUNK_ROWS) < 0.02) for i, x in enumerate(numbers)
    }
    for name, ids in {"plan": plan, "region": region, "store": store}.items():
        columns[name] = np.char.add(f"{name}-", ids.astype(str))
    columns["Churn"] = np.where(rng.logistic(size=CHUNK_ROWS) < 2 * odds, "Yes", "No")
    return pa.table(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="200,000 rows, and a 5 s search")
    quick = parser.parse_args().quick
    chunks = 2 if quick else 50
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.csv")
        with pyarrow.csv.CSVWriter(data, chunk(0).schema) as writer:
            for seed in range(chunks):
                writer.write(chunk(seed))
        command = [sys.executable, "-m", "adanet_tfx.pipelines", "run", "--json", "--label=Churn"]
        command += [f"--data={data}", f"--root={folder}/root", *["--time-budget=5"] * quick]
        started = time.perf_counter()
        run = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds, size = time.perf_counter() - started, data.stat().st_size

    # The pipeline is one process. Linux counts in KiB, and macOS in bytes.
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print("| Rows | CSV | Seconds | Peak memory | Status | Eval loss |")
    print("|---:|---:|---:|---:|---|---:|")
    print(
        f"| {sum(run['rows'].values()):,} | {size / 1e6:,.0f} MB | {seconds:.0f} "
        f"| {peak / 1e9:.2f} GB | {run['status']} | {run['metrics']['loss']:.4f} |"
    )


if __name__ == "__main__":
    main()
