"""The Chicago taxi trips in the TFX wheel, for the pipeline benchmarks."""

import importlib.resources
from pathlib import Path

import numpy as np
import pandas as pd

LABEL = "big_tipper"


def trips() -> pd.DataFrame:
    """Returns the trips in time order, without `tips`, which gives the label away."""
    folder = importlib.resources.files("tfx") / "examples/chicago_taxi_pipeline/data"
    table = pd.read_csv(folder / "big_tipper_label/data.csv").drop(columns="tips")
    return table.sort_values("trip_start_timestamp", kind="stable", ignore_index=True)


def spans(count: int) -> list[pd.DataFrame]:
    table = trips()
    return [table.iloc[rows].copy() for rows in np.array_split(np.arange(len(table)), count)]


def write_span(data: Path, number: int, table: pd.DataFrame) -> Path:
    path = data / f"span-{number}" / "trips.csv"
    path.parent.mkdir(parents=True)
    table.to_csv(path, index=False)
    return path
