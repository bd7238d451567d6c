"""Prints the path of the Chicago taxi trips that ship in the TFX wheel."""

import importlib.resources

print(
    importlib.resources.files("tfx")
    / "examples/chicago_taxi_pipeline/data/big_tipper_label/data.csv"
)
