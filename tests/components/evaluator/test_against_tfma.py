"""Our figures beside the stock Evaluator's, for the engine's own exports and text labels."""

import numpy as np
import pytest

import adanet_tfx as adanet
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import churn_rows
from tests.components.evaluator.stock import metric, run_tfma, train_network


def labelled(task, n, seed):
    rows = churn_rows(n, seed)
    signal = rows["a"] + np.random.default_rng(seed).normal(size=n).astype(np.float32)
    if task == "multiclass":
        rows["churn"] = np.array([b"low", b"mid", b"top"], object)[np.digitize(signal, [-1, 1])]
    return rows | {"churn": signal} if task == "regression" else rows


SHARED = {"name": "churn", "weight_column": "weight"}
CASES = {
    "binary": (
        adanet.BinaryClassHead(label_vocabulary=["no", "yes"], **SHARED),
        [
            metric("BinaryCrossEntropy", "loss"),
            metric("BinaryAccuracy", "accuracy"),
            metric("Precision", "precision"),
            metric("Recall", "recall"),
            metric("AUC", "auc", num_thresholds=10_000),
        ],
    ),
    "multiclass": (
        adanet.MultiClassHead(3, label_vocabulary=["low", "mid", "top"], **SHARED),
        [
            metric("SparseCategoricalCrossentropy", "loss"),
            metric("SparseCategoricalAccuracy", "accuracy"),
        ],
    ),
    "regression": (
        adanet.RegressionHead(**SHARED),
        [metric("MeanSquaredError", "loss"), metric("MeanAbsoluteError", "mae")],
    ),
}


@pytest.mark.parametrize("task", CASES)
def test_figures_agree_with_the_stock_evaluator(task, tmp_path):
    head, metrics = CASES[task]
    inputs = {
        "model": train_network(tmp_path, head, labelled(task, 1000, seed=1)),
        "examples": write_examples(tmp_path, labelled(task, 400, seed=2)),
    }
    evaluation = run_evaluator(tmp_path, **inputs, options={"slices": ["city"]}).evaluation
    ours = {None: evaluation.metrics} | {s.value: s.metrics for s in evaluation.heads[0].slices}
    stock = run_tfma(tmp_path, **inputs, head=head, metrics=metrics, column="city")
    assert evaluation.blessed
    assert stock.keys() == ours.keys() == {None, "Lima", "Oslo", "Rome"}
    for city, figures in stock.items():
        assert len(figures) == len(metrics)
        for name in figures:
            bound = 1e-5 if name != "auc" else 1e-3 if city else 1e-4
            assert ours[city][name] == pytest.approx(figures[name], abs=bound), (city, name)
