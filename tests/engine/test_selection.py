"""Which candidates there are, which one wins, and what is said of each."""

import json
import math

import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics as reference

import adanet_tfx as adanet
from adanet_tfx.ensemble import AllStrategy, GrowStrategy, SoloStrategy
from adanet_tfx.search.judging import NoCandidateError
from adanet_tfx.search.selection import select
from tests.engine import toy
from tests.engine.toy import LINE, NOISE, PRODUCT, Formula, Schedule

DATA = toy.regression()
X, Y = DATA.features["x"], DATA.labels


@pytest.mark.parametrize(
    ("scores", "options", "winner"),
    [
        ([2, 1, 1], {}, 1),
        ([1, 1 - 1e-9], {}, 0),
        ([math.nan, 3, 2], {}, 2),
        ([1, 3, 2], {"objective": "maximize"}, 1),
        ([1, 3, 2], {"exclude_first": True}, 2),
        ([1, math.nan], {"exclude_first": True}, 0),
        ([math.nan, -math.inf], {}, None),
    ],
)
def test_select(scores, options, winner):
    assert select(scores, **options) == winner


@pytest.mark.parametrize("evaluator", [None, adanet.Evaluator(DATA, "r2", "maximize")])
def test_of_ten_candidates_everything_comes_from_the_best(tmp_path, evaluator):
    errors = [5, 4, 6, 0.5, 2, 3, 1, 7, 8, 9]
    ten = [Formula(f"c{i}", lambda x, e=e: x[:, 0] + e) for i, e in enumerate(errors)]
    model = toy.estimator(
        tmp_path, ten, ensemblers=[adanet.MeanEnsembler()], max_iterations=1, evaluator=evaluator
    )
    labelled = adanet.from_arrays({"x": X}, X[:, 0]) if evaluator is None else DATA
    results = model.train(labelled).evaluate(adanet.from_arrays({"x": X}, X[:, 0]))

    assert results["best_ensemble_index_0"] == 3
    assert results["architecture/adanet/ensembles"] == "| c3 |"
    assert (results["loss"], results["mae"]) == pytest.approx((0.25, 0.5))
    assert results["iteration"] == 0
    np.testing.assert_allclose(toy.predicted(model, DATA)[:, 0], X[:, 0] + 0.5)
    exported = tf.saved_model.load(model.export_saved_model(tmp_path / "export"))
    served = exported.signatures["predict"](x=tf.constant(X))["predictions"]
    np.testing.assert_allclose(served[:, 0], X[:, 0] + 0.5)


def test_candidates_are_the_incumbent_then_each_ensembler_on_each_group(tmp_path):
    model = toy.estimator(
        tmp_path,
        Schedule([LINE], [PRODUCT, NOISE]),
        ensemblers=[adanet.MeanEnsembler(), adanet.ComplexityRegularizedEnsembler(name="l1")],
        ensemble_strategies=[GrowStrategy(), SoloStrategy(), AllStrategy()],
    )
    last = model.train(DATA).report().iterations[1]

    groups = {
        "product_grow": ["t0_line", "t1_product"],
        "noise_grow": ["t0_line", "t1_noise"],
        "product_solo": ["t1_product"],
        "noise_solo": ["t1_noise"],
        "all": ["t0_line", "t1_product", "t1_noise"],
    }
    assert [(e.name, list(e.weights)) for e in last.ensembles] == [
        ("previous_ensemble", ["t0_line"]),
        *((f"t1_{g}_{e}", members) for e in ("mean", "l1") for g, members in groups.items()),
    ]
    terms = np.column_stack([X[:, 0], X[:, 1] * X[:, 2], X[:, 3]])
    assert last.best.name == "t1_all_l1"
    assert list(last.best.weights.values()) == pytest.approx(
        np.linalg.lstsq(terms, Y, rcond=None)[0], abs=1e-4
    )


def test_the_objective_counts_the_penalty_once_and_says_why_a_member_is_pruned(tmp_path):
    model = toy.estimator(tmp_path, Schedule([LINE], [PRODUCT]), adanet_lambda=1, adanet_beta=0.1)
    first, second = model.train(DATA).report().iterations

    (weight,) = toy.weights(model).values()
    loss = np.mean((Y - weight * X[:, 0]) ** 2)
    assert weight == pytest.approx((np.mean(Y * X[:, 0]) - 0.05) / np.mean(X[:, 0] ** 2), abs=1e-5)
    assert first.best.metrics["adanet_loss"] == pytest.approx(loss + 0.1 * weight)
    assert model.evaluate(DATA)["loss"] == pytest.approx(loss)
    assert second.best_ensemble_index == 0
    assert "weight came out as zero" in second.subnetworks[1].reason
    assert model.evaluate(DATA)["iteration"] == 1


def test_force_grow_keeps_a_newcomer_that_would_be_pruned(tmp_path):
    model = toy.estimator(tmp_path, Schedule([LINE], [PRODUCT]), adanet_lambda=1, force_grow=True)
    assert toy.weights(model.train(DATA)) == {"t0_line": pytest.approx(1, abs=0.3), "t1_product": 0}


def test_an_incumbents_win_does_not_end_the_search_or_shift_the_indices(tmp_path):
    model = toy.estimator(tmp_path, Schedule([LINE], [NOISE], [NOISE, PRODUCT]), adanet_beta=0.5)
    results = model.train(DATA).evaluate(DATA)
    assert [results[f"best_ensemble_index_{t}"] for t in range(3)] == [0, 0, 2]
    assert results["architecture/adanet/ensembles"] == "| line | product |"


def test_the_evaluators_rows_decide_and_its_steps_limit_them(tmp_path):
    labels = np.where(np.arange(len(X)) < 64, X[:, 3], Y)
    for steps, winner in (2, "t0_noise"), (None, "t0_line"):
        evaluator = adanet.Evaluator(toy.dataset({"x": X}, labels), steps=steps)
        model = toy.estimator(tmp_path / winner, Schedule([LINE, NOISE]), evaluator=evaluator)
        assert list(toy.weights(model.train(DATA))) == [winner]


@pytest.mark.parametrize(
    "weights", [[0.5, 0.3, 0.2], {"line": 0.5, "t1_product": 0.3, "noise": 0.2}]
)
def test_weights_fixed_by_hand_rebuild_the_output_from_member_logits(tmp_path, weights):
    ensembler = adanet.ComplexityRegularizedEnsembler(mixture_weights=weights)
    model = toy.estimator(
        tmp_path, Schedule([LINE], [PRODUCT], [NOISE]), ensemblers=[ensembler], force_grow=True
    ).train(DATA)

    members = toy.predicted(model, DATA, "member_logits")[:, :, 0]
    np.testing.assert_allclose(members, np.column_stack([X[:, 0], X[:, 1] * X[:, 2], X[:, 3]]))
    np.testing.assert_allclose(
        toy.predicted(model, DATA)[:, 0], members @ [0.5, 0.3, 0.2], atol=1e-6
    )
    stored = json.loads((tmp_path / "architecture.json").read_text())
    assert [member["weight"] for member in stored["members"]] == pytest.approx([0.5, 0.3, 0.2])


def test_selection_by_a_metric_of_the_users_own(tmp_path):
    precision = tf.keras.metrics.Precision()

    def metric_fn(labels, predictions):
        precision.update_state(labels, predictions["logistic"][:, 0])
        matthews = reference.matthews_corrcoef(labels, predictions["class_ids"][:, 0])
        return {"matthews": matthews, "keras_precision": precision}

    def truth(x):
        return x[:, 0] + 2 * x[:, 1] * x[:, 2]

    # The timid one ranks the rows perfectly, and has the worse log loss.
    candidates = [
        Formula("bold", lambda x: truth(x) + x[:, 3]),
        Formula("timid", lambda x: truth(x) / 99),
    ]
    data = toy.binary()
    model = toy.estimator(
        tmp_path,
        Schedule(candidates),
        head=adanet.BinaryClassHead(),
        ensemblers=[adanet.MeanEnsembler()],
        metric_fn=metric_fn,
        evaluator=adanet.Evaluator(data, "matthews", "maximize"),
    ).train(data)

    (iteration,) = model.report().iterations
    assert iteration.ensembles[0].metrics["loss"] < iteration.ensembles[1].metrics["loss"]
    assert list(toy.weights(model)) == ["t0_timid"]
    for builder, *reports in zip(
        candidates, iteration.subnetworks, iteration.ensembles, strict=True
    ):
        said, actual = builder.function(X) > 0, data.labels == 1
        for report in reports:
            assert report.metrics["matthews"] == pytest.approx(np.corrcoef(said, actual)[0, 1])
            assert report.metrics["keras_precision"] == pytest.approx(actual[said].mean())
    assert model.evaluate(data)["matthews"] == iteration.best.metrics["matthews"]


def test_metrics_are_exact_over_uneven_batches_with_example_weights(tmp_path):
    labels, w = Y > 0, np.random.default_rng(0).uniform(0, 3, len(Y))
    data = toy.dataset({"x": X, "w": w}, labels, batch_size=133)
    head = adanet.BinaryClassHead(weight_column="w")
    model = toy.estimator(tmp_path, Schedule([LINE]), head=head).train(data)

    results, p = model.evaluate(data), toy.predicted(model, data, "logistic")[:, 0]
    assert results["loss"] == pytest.approx(reference.log_loss(labels, p, sample_weight=w))
    assert results["auc"] == pytest.approx(reference.roc_auc_score(labels, p, sample_weight=w))
    assert results["accuracy"] == pytest.approx(np.average((p > 0.5) == labels, weights=w))
    first = model.evaluate(data, steps=1)["loss"]
    assert first == pytest.approx(reference.log_loss(labels[:133], p[:133], sample_weight=w[:133]))


def test_the_next_generator_call_is_handed_every_report(tmp_path):
    contexts = {}

    class Watching(Schedule):
        def generate_candidates(self, context):
            contexts[context.iteration_number] = context
            return super().generate_candidates(context)

    other = toy.regression(seed=1)
    toy.estimator(
        tmp_path,
        Watching([LINE, NOISE], [PRODUCT]),
        report_materializer=adanet.ReportMaterializer(other),
    ).train(DATA)

    reports = contexts[2].all_reports
    assert [(r.iteration_number, r.name, r.included_in_final_ensemble) for r in reports] == [
        (0, "line", True),
        (0, "noise", False),
        (1, "previous_ensemble", False),
        (1, "product", True),
    ]
    assert all(report.metrics["adanet_loss"] > 0 and report.reason for report in reports)
    assert [r.name for r in contexts[2].previous_ensemble_reports] == ["line", "product"]
    line, weight = other.features["x"][:, 0], contexts[1].previous_ensemble.describe()[0].weight
    assert reports[0].metrics["loss"] == pytest.approx(np.mean((other.labels - line) ** 2))
    assert reports[2].metrics["loss"] == pytest.approx(np.mean((other.labels - weight * line) ** 2))


def test_hparams_may_be_numpy_scalars(tmp_path):
    class Drawn(Formula):
        hparams = {"width": np.int64(3), "rate": np.float32(0.5)}  # noqa: RUF012

    toy.estimator(tmp_path, Schedule([Drawn("a", LINE.function)])).train(DATA)
    (member,) = toy.estimator(tmp_path, [LINE]).report().members
    assert member.hparams == {"width": 3, "rate": 0.5}


def test_a_diverged_candidate_loses_with_its_reason_and_the_search_goes_on(tmp_path):
    wild, infinite = toy.Linear("wild", rate=1e30), Formula("infinite", lambda x: x[:, 0] / 0)
    generator = Schedule([wild, LINE], [infinite], [PRODUCT])
    model = toy.estimator(tmp_path, generator, max_iteration_steps=20, force_grow=True).train(DATA)

    first, second, _ = model.report().iterations
    assert first.subnetworks[0].reason.startswith("Diverged")
    assert "its loss was" in first.subnetworks[0].reason
    assert "not finite" in second.subnetworks[1].reason
    assert list(toy.weights(model)) == ["t0_line", "t2_product"]
    with pytest.raises(NoCandidateError, match="t0_wild: its loss was"):
        toy.estimator(tmp_path / "none", [wild], max_iteration_steps=20).train(DATA)


@pytest.mark.parametrize(
    ("builders", "options", "message"),
    [
        ([], {}, "no builders"),
        ([LINE, LINE], {}, '2 builders are named "line"'),
        ([LINE], {"ensemble_strategies": [AllStrategy()] * 2}, "2 ensembles are named"),
        ([LINE], {"evaluator": adanet.Evaluator(DATA, "rsme")}, 'Did you mean "rmse"'),
        ([LINE], {"head": adanet.RegressionHead(2)}, "its head expects 2"),
        ([Formula("wide", lambda x: x)], {}, 'Builder "wide" gives logits of shape'),
    ],
)
def test_a_search_that_cannot_work_says_why(tmp_path, builders, options, message):
    with pytest.raises(ValueError, match=message):
        toy.estimator(tmp_path, builders, max_iterations=1, **options).train(DATA)
