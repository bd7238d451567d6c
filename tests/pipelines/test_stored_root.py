"""Roots that releases wrote, made by `make_stored_root`, must stay usable."""

import shutil

import pandas as pd
import pytest

from adanet_tfx import pipelines
from adanet_tfx.pipelines.cli import main
from tests.pipelines import customers
from tests.pipelines.make_stored_root import FOLDER


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.iterdir()))
def test_a_stored_root_predicts_and_serves_as_baseline(name, tmp_path):
    shutil.unpack_archive(FOLDER / name, tmp_path)
    root, rows, output = tmp_path / "root", tmp_path / "data/span-1/rows.csv", tmp_path / "now.csv"
    assert main(["predict", "--root", str(root), "--data", str(rows), "--output", str(output)]) == 0
    then = pd.read_csv(tmp_path / "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv(output), then, atol=1e-5)
    assert pipelines.run(customers.config(tmp_path)).status == "unchanged"

    customers.add_span(tmp_path, 2)
    grow = customers.QUICK_SEARCH | {"retrain": "grow"}  # which opens every stored member
    run = pipelines.run(customers.config(tmp_path, search=grow))
    assert (run.status, run.mode, run.baseline) == ("pushed", "grow", 1)
    assert run.baseline_metrics["loss"] > 0
