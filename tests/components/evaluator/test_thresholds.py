import pydantic
import pytest

from adanet_tfx.components.evaluator.evaluation import Estimate, HeadEvaluation, SliceEvaluation
from adanet_tfx.components.evaluator.options import EvaluatorOptions, Threshold
from adanet_tfx.components.evaluator.thresholds import check_threshold
from adanet_tfx.errors import InputError


def plan(value, rows, metrics, baseline):
    return SliceEvaluation(
        column="plan", value=value, rows=rows, metrics=metrics, baseline_metrics=baseline, loss=None
    )


HEAD = HeadEvaluation(
    name="churn",
    task="binary",
    classes=("no", "yes"),
    metrics={"auc": Estimate(value=0.8), "loss": Estimate(value=0.5)},
    baseline_metrics={"auc": 0.82, "loss": 0.4},
    changes={},
    constant_metrics={},
    slices=(
        plan("basic", 500, {"auc": 0.85, "loss": 0.4}, {"auc": 0.8}),
        plan("family", 100, {"auc": 0.7, "loss": 0.6}, {"auc": 0.78}),
        plan("free", 100, {"loss": 0.1}, {}),
        plan("trial", 5, {"auc": 0.2, "loss": 2.0}, {"auc": 0.9}),
    ),
)


@pytest.mark.parametrize(
    ("threshold", "passed", "reason"),
    [
        ({"min": 0.8}, True, "auc is 0.8, within"),
        ({"min": 0.81}, False, "below the minimum of 0.81"),
        ({"max_drop": 0.03}, True, "within"),
        ({"max_drop": 0.01}, False, "baseline's 0.82"),
        ({"metric": "loss", "max": 0.45}, False, "above the maximum"),
        ({"metric": "loss", "max_relative_drop": 0.26}, True, "within"),
        ({"metric": "loss", "max_relative_drop": 0.24}, False, "24%"),
        ({"metric": "precision", "min": 0}, False, "undefined"),
        ({"slice": "plan", "min": 0.7}, True, "all 2 slices"),
        ({"slice": "plan", "max_drop": 0.05}, False, 'where plan is "family"'),
        ({"slice": "plan", "min": 0.7, "min_rows": 5}, False, '"trial"'),
        ({"slice": "plan", "min": 0, "min_rows": 900}, False, "Lower min_rows"),
        ({"slice": "plan", "value": "basic", "max_drop": -0.04}, True, '"basic" is 0.85'),
        ({"slice": "plan", "value": "basic", "max_drop": -0.06}, False, "baseline's 0.8"),
        ({"slice": "plan", "value": "trial", "min": 0.5}, False, "is 0.2"),
        ({"slice": "plan", "value": "free", "min": 0}, False, "undefined"),
        ({"slice": "plan", "value": "famly", "min": 0}, False, 'Did you mean "family"'),
    ],
)
def test_thresholds(threshold, passed, reason):
    check = check_threshold(Threshold(**{"metric": "auc"} | threshold), [HEAD])
    assert check.passed == passed
    assert reason in check.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": [{"metric": "acuracy", "min": 0.5}]}, 'Did you mean "accuracy"'),
        ({"thresholds": [{"metric": "auc"}]}, "needs min, max"),
        ({"thresholds": [{"metric": "auc", "min": 1, "max": 0}]}, "min above its max"),
        ({"thresholds": [{"metric": "auc", "min": float("nan")}]}, "finite"),
        ({"thresholds": [{"metric": "auc", "min": 0, "value": "x"}]}, "needs a slice"),
        ({"slices": ["plan", "plan"]}, "listed twice"),
        ({"significance": 0.95}, "less than 0.5"),
    ],
)
def test_mistakes_fail_when_the_options_are_written(options, message):
    with pytest.raises(pydantic.ValidationError, match=message):
        EvaluatorOptions(**options)


def test_names_are_checked_as_soon_as_the_data_is_known():
    options = EvaluatorOptions(thresholds=[{"metric": "auc", "min": 0.5, "slice": "pln"}])
    with pytest.raises(InputError, match='Did you mean "plan"'):
        options.check(columns=["plan", "tenure"])
    with pytest.raises(InputError, match="not one of loss, rmse"):
        options.check(tasks=["regression"])
