"""Verdicts, from artifacts in to artifacts out."""

import os
import pathlib
from dataclasses import replace

import numpy as np
import pytest

from adanet_tfx.errors import InputError
from adanet_tfx.model_card import CARD_PATH, HeadCard
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import CHURN, Linear, churn_rows

ROWS = churn_rows(600)
GOOD = Linear.of(2, -1, 0)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Evaluates GOOD on ROWS, unless told otherwise."""
    folder = tmp_path_factory.mktemp("artifacts")
    defaults = {"examples": write_examples(folder, ROWS), "model": GOOD.export(folder)}

    def run(rows=None, **inputs):
        if rows is not None:
            inputs["examples"] = write_examples(folder, rows)
        inputs = {k: v.export(folder) if isinstance(v, Linear) else v for k, v in inputs.items()}
        return run_evaluator(folder, **defaults | inputs)

    return run


def failed(outcome):
    return [check.name for check in outcome.evaluation.checks if not check.passed]


def test_a_first_model_with_no_configuration_gets_an_explicit_blessing(run):
    outcome = run()
    blessing, reason = outcome.blessing, outcome.evaluation.reason
    assert "beats the constant" in reason
    assert os.listdir(blessing.uri) == ["BLESSED"]
    assert pathlib.Path(blessing.uri, "BLESSED").read_text() == reason
    assert blessing.get_int_custom_property("blessed") == 1
    assert blessing.get_int_custom_property("is_anchor") == 1
    assert blessing.get_string_custom_property("reason") == reason
    assert blessing.get_int_custom_property("current_model_id") > 0


def test_a_relative_threshold_with_no_baseline_still_gives_a_verdict(run):
    outcome = run(options={"thresholds": [{"metric": "auc", "max_drop": 0}]})
    assert outcome.evaluation.blessed
    assert "no baseline" in outcome.evaluation.checks[-1].reason


def test_shuffled_labels_are_rejected_and_the_flattering_search_is_flagged(run):
    rows = ROWS | {"churn": np.random.default_rng(0).permutation(ROWS["churn"])}
    search = GOOD.search(rows=5000, loss=0.44, constant_loss=0.69, standard_error=0.01)
    outcome = run(rows, search=search)
    assert failed(outcome) == ["skill"]
    assert os.listdir(outcome.blessing.uri) == ["NOT_BLESSED"]
    assert outcome.blessing.get_int_custom_property("blessed") == 0
    assert "much better on the selection rows" in outcome.evaluation.warnings[0]


def test_an_equal_model_replaces_its_baseline_but_not_the_anchor(run):
    search = GOOD.search(rows=5000, loss=0.44, constant_loss=0.69, standard_error=0.01)
    evaluation = run(baseline_model=Linear.of(2, -1, 0), search=search).evaluation
    assert evaluation.blessed
    assert not evaluation.is_anchor
    assert evaluation.warnings == ()


def test_a_slightly_worse_model_is_rejected_unless_tolerated(run):
    worse = Linear.of(2, -1, 0.3)
    outcome = run(model=worse, baseline_model=GOOD)
    assert failed(outcome) == ["baseline"]
    assert outcome.evaluation.heads[0].changes["loss"].low < 0  # Within chance, and still refused.
    assert run(model=worse, baseline_model=GOOD, options={"tolerance": 0.05}).evaluation.blessed


def test_a_model_that_has_drifted_from_the_anchor_is_rejected(run):
    drifted = Linear.of(2, -1, 1.2)
    assert failed(run(model=drifted, baseline_model=drifted, anchor_model=GOOD)) == ["anchor"]


def test_a_clear_gain_passes_even_if_it_trails_the_anchor(run):
    models = {"model": Linear.of(2, -1, 1.2), "baseline_model": Linear.of(2, -1, 3)}
    evaluation = run(**models, anchor_model=GOOD).evaluation
    assert evaluation.blessed
    assert not evaluation.is_anchor


GRADES = HeadCard(name="churn", task="multiclass", logits_dimension=3, classes=("no", "x", "y"))


@pytest.mark.parametrize(
    ("baseline", "message"),
    [
        (Linear.of(2, 0, 0, features=("a", "b", "old")), 'needs the feature "old"'),
        (Linear.of(2, 0, 0, features=("a", "b", "city")), 'takes "city" as float'),
        (Linear.of(*np.eye(3), heads=(GRADES,)), 'does not know the class "yes"'),
        (Linear.of(2, 0, 0, heads=(replace(CHURN, name="left"),)), 'does not predict "churn"'),
        (Linear.of(np.nan, 0, 0), "not finite on 600 eval rows"),
    ],
)
def test_a_baseline_that_does_not_fit_never_passes_silently(run, baseline, message):
    outcome = run(baseline_model=baseline, options={"replace_baseline": "an-older-one"})
    assert failed(outcome) == ["baseline"]
    assert message in outcome.evaluation.reason
    assert f'replace_baseline: "{baseline.model_id}"' in outcome.evaluation.reason


def test_replace_baseline_starts_afresh(run):
    old = Linear.of(2, 0, 0, features=("a", "b", "old"))
    evaluation = run(baseline_model=old, options={"replace_baseline": old.model_id}).evaluation
    assert evaluation.blessed
    assert evaluation.is_anchor
    assert old.model_id in evaluation.warnings[0]


def test_a_baseline_from_elsewhere_is_named_as_such(run, tmp_path):
    foreign = GOOD.export(tmp_path)
    os.remove(f"{foreign.uri}/Format-Serving/{CARD_PATH}")
    assert "did not export it" in run(baseline_model=foreign).evaluation.reason


def with_cells(column, value, count):
    cells = ROWS[column].copy()
    cells[:count] = value
    return ROWS | {column: cells}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"rows": {"a": []}}, "The eval split is empty"),
        ({"rows": with_cells("a", np.nan, 1)}, "not finite on 1 eval rows"),
        ({"rows": with_cells("churn", b"maybe", 90)}, "90 of 600 eval rows have a label"),
        ({"model": Linear.of(2, -1, 0, serving_offset=0.5)}, "serving signature disagrees"),
    ],
)
def test_what_cannot_be_measured_never_passes(run, inputs, message):
    outcome = run(**inputs)
    assert failed(outcome) == ["predictions"]
    assert message in outcome.evaluation.reason
    assert "Not blessed" in pathlib.Path(outcome.folder, "report.html").read_text()


def test_a_few_unknown_or_missing_labels_are_left_out_and_counted(run):
    rows = with_cells("churn", b"", 5)
    rows["churn"][:2] = b"maybe"
    evaluation = run(rows).evaluation
    assert evaluation.blessed
    assert np.sum(evaluation.heads[0].confusion) == 595
    unknown, missing = evaluation.warnings
    assert "leave out 2 eval rows whose label" in unknown
    assert "leave out 3 eval rows with no label" in missing


def test_limits_bound_members_parameters_and_latency(run):
    limits = {"max_members": 1, "max_parameters": 2, "max_latency_ms": 1e-9}
    assert failed(run(options=limits)) == ["parameters", "latency"]


OTHER_SEARCH = Linear.of(1, 1, 1).search(rows=9, loss=1, constant_loss=2, standard_error=1)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"search": OTHER_SEARCH}, "The reports describe model"),
        ({"options": {"slices": ["citty"]}}, 'Did you mean "city"'),
        ({"options": {"slices": [{"column": "city", "edges": [1]}]}}, "does not hold numbers"),
        ({"options": {"thresholds": [{"metric": "rmse", "max": 1}]}}, 'metric "rmse"'),
        ({"options": {"thresholds": [{"metric": "auc", "min": 0, "head": "chum"}]}}, '"churn"'),
        ({"rows": {name: ROWS[name] for name in "abc"}}, 'needs the column "churn"'),
        ({"rows": ROWS | {"a": ROWS["city"]}}, 'takes "a" as float'),
        ({"rows": churn_rows(2500), "options": {"slices": ["a"]}}, "more than 2,000 slices"),
    ],
)
def test_bad_input_is_named(run, inputs, message):
    with pytest.raises(InputError, match=message):
        run(**inputs)
