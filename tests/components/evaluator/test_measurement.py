"""The executor's figures, against scikit-learn and SciPy on the same rows."""

import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from adanet_tfx.components import examples
from adanet_tfx.components.evaluator import measurement
from adanet_tfx.components.evaluator.measurement import measure_batch
from adanet_tfx.components.evaluator.slicing import Slicer
from adanet_tfx.components.evaluator.tally import MODEL, Tally
from adanet_tfx.components.evaluator.uncertainty import assign_buckets
from adanet_tfx.model_card import HeadCard
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import CHURN, Linear, churn_rows

WEIGHTED = replace(CHURN, weight_column="weight", constant_logits=(0.1,))
MEMBERS = {
    "t0_a": (0.5, [[4], [0], [0]]),
    "t1_b": (0.3, [[0], [-3], [0]]),
    "t2_noise": (0.2, [[0], [0], [2]]),
}
ENSEMBLE = Linear(MEMBERS, heads=(WEIGHTED,))
# The same label, with its classes the other way round.
FLIPPED = Linear.of(-1, 0, 0, heads=(replace(CHURN, classes=("yes", "no")),))
ROWS = churn_rows(3000)
ROWS["city"][::50] = b""
Y, WEIGHTS = ROWS["churn"] == b"yes", ROWS["weight"].astype(float)
P = special.expit(ENSEMBLE.explain(ROWS)["logits"][:, 0].astype(float))


def log_loss(logits, rows=slice(None)):
    p = special.expit(np.float64(logits))
    return sk.log_loss(Y[rows], p[rows], sample_weight=WEIGHTS[rows])


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weighted")
    parts = [{k: v[part] for k, v in ROWS.items()} for part in (slice(40), slice(40, None))]
    return run_evaluator(
        folder,
        examples=write_examples(folder, *parts),
        model=ENSEMBLE.export(folder),
        baseline_model=FLIPPED.export(folder),
        options={"slices": ["city", {"column": "a", "edges": [1, -0.5]}]},
    )


def test_overall_metrics_match_scikit_learn(outcome):
    weighted = {"sample_weight": WEIGHTS}
    expected = {
        "loss": sk.log_loss(Y, P, **weighted),
        "accuracy": sk.accuracy_score(Y, P > 0.5, **weighted),
        "auc": sk.roc_auc_score(Y, P, **weighted),
        "f1": sk.f1_score(Y, P > 0.5, **weighted),
    }
    found, head = outcome.evaluation.metrics, outcome.evaluation.heads[0]
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert found["pr_auc"] == pytest.approx(sk.average_precision_score(Y, P, **weighted), abs=1e-4)
    np.testing.assert_allclose(head.confusion, sk.confusion_matrix(Y, P > 0.5, **weighted))
    assert head.constant_metrics["loss"] == pytest.approx(log_loss(np.full(3000, 0.1)))
    assert outcome.evaluation.rows == 3000
    assert sorted(os.listdir(outcome.folder)) == ["evaluation.json", "report.html"]


def test_the_baseline_is_measured_with_its_own_classes_and_the_models_weights(outcome):
    assert outcome.evaluation.baseline_metrics["loss"] == pytest.approx(log_loss(ROWS["a"]))


def test_slices_match_scikit_learn(outcome):
    a, city = ROWS["a"], ROWS["city"]
    expected = {
        **{name: city == name.encode() for name in ("Lima", "Oslo", "Rome")},
        "(missing)": city == b"",
        "< -0.5": a < -0.5,
        "-0.5 to 1": (a >= -0.5) & (a < 1),
        ">= 1": a >= 1,
    }
    slices = outcome.evaluation.heads[0].slices
    assert [one.value for one in slices] == list(expected)
    for one, rows in zip(slices, expected.values(), strict=True):
        assert one.rows == rows.sum()
        assert one.metrics["loss"] == pytest.approx(log_loss(special.logit(P), rows))
        assert one.baseline_metrics["loss"] == pytest.approx(log_loss(a, rows))
        auc = sk.roc_auc_score(Y[rows], P[rows], sample_weight=WEIGHTS[rows])
        assert one.metrics["auc"] == pytest.approx(auc, abs=2e-3)


def test_members_are_measured_alone_and_left_out(outcome):
    a, b, c = (ROWS[name] for name in "abc")
    first, _, noise = outcome.evaluation.members
    assert first.alone["loss"] == pytest.approx(log_loss(4 * a))
    assert first.without["loss"] == pytest.approx(log_loss(0.6 * -3 * b + 0.4 * 2 * c))
    assert first.worth.value == pytest.approx(first.without["loss"] - log_loss(special.logit(P)))
    assert noise.worth.value < 0 < first.worth.low


def test_importance_ranks_the_features_as_the_label_depends_on_them(outcome):
    importance = outcome.evaluation.importance
    assert list(importance) == ["a", "b", "c"]
    assert abs(importance["c"]) < 0.03 < importance["b"]


def test_intervals_are_paired(outcome):
    head = outcome.evaluation.heads[0]
    logits, before = special.logit(P), ROWS["a"]
    differences = np.logaddexp(0, logits) - np.logaddexp(0, before) - Y * (logits - before)
    bootstrap = stats.bootstrap(
        (differences, WEIGHTS),
        lambda d, w, axis: (d * w).sum(axis) / w.sum(axis),
        paired=True,
        n_resamples=300,
        method="percentile",
        random_state=0,
    )
    change = head.changes["loss"]
    assert change.value == pytest.approx(np.average(differences, weights=WEIGHTS), abs=1e-6)
    assert change.high - change.low == pytest.approx(4 * bootstrap.standard_error, rel=0.25)


def tally_of(model, rows, seed=0, slicers=()):
    buckets = assign_buckets(len(rows["a"]), seed=(seed,))
    return measure_batch({MODEL: model}, rows, buckets, slicers, recent=True)


def test_intervals_cover_the_truth_95_times_in_100():
    model = Linear.of(1, -1, 1)
    truth = tally_of(model, churn_rows(200_000, seed=999)).metrics(MODEL, model.card)
    covered = dict.fromkeys(("loss", "auc", "accuracy"), 0)
    for seed in range(200):
        figures = tally_of(model, churn_rows(300, seed), seed).jackknives(MODEL, CHURN)
        for name in covered:
            estimate = figures[name].estimate()
            covered[name] += estimate.low <= truth[name] <= estimate.high
    assert all(180 <= count <= 198 for count in covered.values()), covered


def test_a_tally_does_not_grow_with_the_rows():
    total, sizes = Tally(), []
    for seed in range(6):
        total.merge(tally_of(ENSEMBLE, churn_rows(2000, seed), seed, [Slicer(column="city")]))
        sizes.append(len(pickle.dumps(total)))
    assert total.counts["rows"] == 12_000
    assert sizes[-1] == pytest.approx(sizes[1], rel=1e-3)


def test_each_head_of_several_is_measured_and_their_losses_add(tmp_path):
    rng = np.random.default_rng(0)
    x = np.stack([ROWS[name][:600] for name in "abc"], 1)
    coefficients = rng.normal(size=(3, 6))
    logits = x @ coefficients
    grade = (logits[:, :3] + rng.gumbel(size=(600, 3))).argmax(axis=1)
    price = np.float32(logits[:, 3] + rng.normal(size=600))
    tags = np.float32(rng.random((600, 2)) < special.expit(logits[:, 4:]))
    heads = (
        HeadCard(name="grade", task="multiclass", logits_dimension=3, classes=("7", "8", "10")),
        HeadCard(name="price", task="regression", logits_dimension=1, loss_weight=0.5),
        HeadCard(name="tags", task="multilabel", logits_dimension=2),
    )
    rows = {name: ROWS[name][:600] for name in "abc"}
    rows |= {"grade": np.array([7, 8, 10])[grade], "price": price, "tags": tags}
    evaluation = run_evaluator(
        tmp_path,
        examples=write_examples(tmp_path, rows),
        model=Linear.of(*coefficients, heads=heads, explains=False).export(tmp_path),
        options={"thresholds": [{"metric": "accuracy", "head": "grade", "min": 0.99}]},
    ).evaluation
    expected = {
        "grade/loss": sk.log_loss(grade, special.softmax(logits[:, :3], axis=1)),
        "grade/accuracy": sk.accuracy_score(grade, logits[:, :3].argmax(axis=1)),
        "price/loss": sk.mean_squared_error(price, logits[:, 3]),
        "price/r2": sk.r2_score(price, logits[:, 3]),
        "tags/loss": sk.log_loss(tags.ravel(), special.expit(logits[:, 4:]).ravel()),
    }
    expected["loss"] = expected["grade/loss"] + expected["price/loss"] / 2 + expected["tags/loss"]
    assert {name: evaluation.metrics[name] for name in expected} == pytest.approx(
        expected, abs=1e-5
    )
    assert [check.name for check in evaluation.checks if not check.passed] == ["accuracy"]
    assert evaluation.reason.startswith('accuracy for "grade" is 0.')
    assert {one.column for one in evaluation.heads[1].slices} == {"a", "b", "c"}
    assert evaluation.members[0].worth is None


def test_worker_processes_reach_the_same_figures(outcome, tmp_path):
    parts = [{k: v[part] for k, v in ROWS.items()} for part in (slice(40), slice(40, None))]
    evaluation = run_evaluator(
        tmp_path,
        examples=write_examples(tmp_path, *parts),
        model=ENSEMBLE.export(tmp_path),
        beam_args=["--direct_running_mode=multi_processing", "--sdk_container_image=unused"],
    ).evaluation
    assert evaluation.heads[0].metrics == outcome.evaluation.heads[0].metrics


def test_a_file_in_parts_counts_each_row_once(outcome, tmp_path, monkeypatch):
    monkeypatch.setattr(measurement, "PART_BYTES", 30_000)
    monkeypatch.setattr(examples, "BATCH_ROWS", 400)
    rows = write_examples(tmp_path, ROWS)
    assert os.path.getsize(f"{rows.uri}/Split-eval/0.gz") > 2 * measurement.PART_BYTES
    evaluation = run_evaluator(tmp_path, examples=rows, model=ENSEMBLE.export(tmp_path)).evaluation
    assert evaluation.rows == 3000
    assert evaluation.metrics == pytest.approx(outcome.evaluation.metrics)
