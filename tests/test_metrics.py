import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn import calibration
from sklearn import metrics as sk

from adanet_tfx import metrics

TASKS = ("binary", "multiclass", "multilabel", "regression")


def rows(task, n=400, seed=0):
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(n, {"binary": 1, "regression": 2}.get(task, 4))).round(1) * 2 + 0.01
    if task == "multiclass":
        targets = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:, None]
    elif task == "regression":
        targets = logits + rng.normal(size=logits.shape)
    else:
        targets = rng.random(logits.shape) < special.expit(logits)
    return logits, targets.astype(np.float32), rng.exponential(size=n)


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_yes_or_no_metrics_match_scikit_learn(task):
    logits, targets, weights = rows(task)
    found = metrics.summarize(task, logits, targets, weights)
    y, p = targets.ravel(), special.expit(logits).ravel()
    weighted = {"sample_weight": weights.repeat(logits.shape[1])}
    expected = {
        "loss": sk.log_loss(y, p, **weighted),
        "accuracy": sk.accuracy_score(y, p > 0.5, **weighted),
        "auc": sk.roc_auc_score(y, p, **weighted),
        "pr_auc": sk.average_precision_score(y, p, **weighted),
        "precision": sk.precision_score(y, p > 0.5, **weighted),
        "recall": sk.recall_score(y, p > 0.5, **weighted),
        "f1": sk.f1_score(y, p > 0.5, **weighted),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_multiclass_metrics_match_scikit_learn():
    logits, targets, weights = rows("multiclass")
    found = metrics.summarize("multiclass", logits, targets, weights)
    y, chosen = targets[:, 0], logits.argmax(axis=1)
    expected = {
        "loss": sk.log_loss(y, special.softmax(logits, axis=1), sample_weight=weights),
        "accuracy": sk.accuracy_score(y, chosen, sample_weight=weights),
        "balanced_accuracy": sk.balanced_accuracy_score(y, chosen, sample_weight=weights),
        "macro_f1": sk.f1_score(y, chosen, average="macro", sample_weight=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_regression_metrics_match_scikit_learn():
    logits, targets, weights = rows("regression")
    mse = sk.mean_squared_error(targets, logits, sample_weight=weights)
    assert metrics.summarize("regression", logits, targets, weights) == pytest.approx(
        {
            "loss": mse,
            "rmse": mse**0.5,
            "mae": sk.mean_absolute_error(targets, logits, sample_weight=weights),
            "r2": sk.r2_score(
                targets, logits, sample_weight=weights, multioutput="variance_weighted"
            ),
        }
    )


def test_calibration_error_is_the_weighted_gap_of_the_reliability_curve():
    logits, targets, _ = rows("binary")
    p = special.expit(logits[:, 0])
    observed, expected = calibration.calibration_curve(targets[:, 0], p, n_bins=10)
    gap = np.average(abs(observed - expected), weights=np.histogram(p, 10, (0, 1))[0])
    found = metrics.summarize("binary", logits, targets, np.ones(len(p)))
    assert found["calibration_error"] == pytest.approx(gap)


@settings(max_examples=30)
@given(st.sampled_from(TASKS), st.integers(0, 60), st.integers(0, 1000))
def test_totals_of_batches_and_groups_add_up_to_each_groups_metrics(task, cut, seed):
    logits, targets, weights = rows(task, 60, seed)
    groups = np.arange(60) % 3
    first, second = (
        metrics.totals(
            task,
            logits[part],
            targets[part],
            weights[part],
            thresholds=np.unique(logits),
            groups=groups[part],
            n_groups=3,
        )
        for part in (slice(cut), slice(cut, None))
    )
    merged = metrics.finish(task, {name: first[name] + second[name] for name in first})
    assert tuple(merged) == metrics.names(task)
    for group in range(3):
        alone = metrics.summarize(task, *(a[groups == group] for a in (logits, targets, weights)))
        assert metrics.defined(merged, group) == pytest.approx(alone)


@pytest.mark.filterwarnings("error")
def test_undefined_metrics_are_left_out():
    one_class = metrics.summarize("binary", -np.ones((5, 1)), np.zeros((5, 1)), np.ones(5))
    assert one_class.keys() == {"loss", "accuracy", "calibration_error"}
    flat = metrics.summarize("regression", np.zeros((7, 1)), np.full((7, 1), 0.1), np.ones(7))
    assert "r2" not in flat
    for task in TASKS:
        logits, targets, weights = rows(task)
        assert metrics.summarize(task, logits[:0], targets[:0], weights[:0]) == {}
        assert "loss" not in metrics.summarize(task, logits * np.nan, targets, weights)


def test_extreme_logits_have_exact_losses():
    assert metrics.row_losses("binary", np.array([[900.0]]), np.array([[0.0]])) == [900]
    assert metrics.row_losses("multiclass", np.array([[900.0, 0]]), np.array([[1.0]])) == [900]
