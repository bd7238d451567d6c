"""TableExampleGen against the stock CsvExampleGen, on copies of the Chicago taxi trips.

Each executor runs in a process of its own, timed from CSV file to examples, imports not included.
Peak memory is the whole process's, imports included.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import taxi

ROWS = 150_000


def write_table(path: Path, rows: int) -> None:
    """Shifts each copy's times and fares, so that no row repeats."""
    trips = taxi.trips()
    for copy in range(-(-rows // len(trips))):
        noise = np.random.default_rng(copy).integers(0, 900, len(trips))
        shifted = trips.assign(
            trip_start_timestamp=trips.trip_start_timestamp + noise,
            fare=(trips.fare + noise / 100).round(2),
        )
        shifted[: rows - copy * len(trips)].to_csv(path, mode="a", header=not copy, index=False)


def ours(data: Path, output: Path) -> Any:
    from adanet_tfx.components import TableExampleGen

    return TableExampleGen(data=str(data), label="big_tipper", store=str(output / "store"))


def stock(data: Path, output: Path) -> Any:
    from tfx.components import CsvExampleGen

    return CsvExampleGen(input_base=str(data))


def measure(make: Any, data: Path) -> tuple[float, float, int]:
    """Returns seconds, peak MiB, and the examples counted in the output."""
    from adanet_tfx.components import examples
    from adanet_tfx.pipelines import beam_args

    with tempfile.TemporaryDirectory() as folder:
        component = make(data, Path(folder))
        outputs = {name: [channel.type()] for name, channel in component.outputs.items()}
        for name, (artifact,) in outputs.items():
            artifact.uri = f"{folder}/{name}"
        kind = component.executor_spec.executor_class
        context = kind.Context(beam_args.defaults_for([])) if make is stock else None
        start = time.perf_counter()
        kind(context).Do({}, outputs, component.exec_properties)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        files = [f for s in ("train", "eval") for f in examples.split_files(outputs["examples"], s)]
        return seconds, peak, sum(map(len, examples.read_serialized(files)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a hundredth of the rows")
    scale = 100 if parser.parse_args().quick else 1
    runs = [("CsvExampleGen", stock, ROWS)]
    runs += [("TableExampleGen", ours, rows) for rows in (ROWS, 10 * ROWS)]
    print("| Component | Rows | File, MiB | Seconds | Peak MiB |\n|---|---:|---:|---:|---:|")
    for name, make, rows in runs:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "trips.csv")
            write_table(path, rows // scale)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak, written = pool.apply(measure, (make, path.parent))
            size = path.stat().st_size / 2**20
            print(
                f"| {name} | {written:,} | {size:,.0f} | {seconds:.1f} | {peak:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
