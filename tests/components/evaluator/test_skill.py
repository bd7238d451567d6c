"""The test against a constant prediction: its level, and its power where rows are few."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from adanet_tfx import metrics
from adanet_tfx.components.evaluator.measurement import measure_batch
from adanet_tfx.components.evaluator.probes import Ranking
from adanet_tfx.components.evaluator.skill import check_skill
from adanet_tfx.components.evaluator.tally import MODEL
from adanet_tfx.components.evaluator.uncertainty import assign_buckets
from adanet_tfx.model_card import HeadCard
from tests.components.evaluator.linear import CHURN, Linear, churn_rows


def check(model, rows, search=None, ranking=None):
    buckets = assign_buckets(len(rows["a"]), seed=(0,))
    tally = measure_batch({MODEL: model}, rows, buckets, (), recent=True)
    return check_skill(model.card, tally, search, ranking, level=0.01)


def search_on(model, rows, **options):
    """What a search would report of `model` with `rows` as its selection rows."""
    head, logits = model.heads[0], model.explain(rows)["logits"]
    targets = (rows["churn"] == b"yes" if head is CHURN else rows["price"])[:, None]
    loss = metrics.row_losses(head.task, logits, targets)
    constant = metrics.row_losses(head.task, 0 * logits + (head.constant_logits or 0), targets)
    return model.search(
        rows=len(loss),
        loss=loss.mean(),
        constant_loss=constant.mean(),
        standard_error=stats.sem(constant - loss),
        **options,
    )


def noise(n, seed, bias=0.0):
    return churn_rows(n, seed, coefficients=(0, 0, 0), bias=bias)


def test_real_skill_on_enough_rows_needs_no_reports():
    verdict = check(Linear.of(2, -1, 0), churn_rows(300))
    assert verdict.passed
    assert "one-sided, at the 1% level" in verdict.reason


def test_a_model_with_no_skill_passes_no_more_often_than_the_level():
    timid = Linear.of(0.01, 0, 0)  # The hardest case: so near the constant that it costs nothing.
    assert sum(check(timid, noise(200, seed)).passed for seed in range(400)) <= 8


def test_leaning_the_way_that_the_eval_labels_happen_to_is_not_skill():
    rows = noise(80, 0, bias=-30) | {"c": np.ones(80, np.float32)}
    assert set(rows["churn"]) == {b"no"}
    leaning = Linear.of(0.01, 0, -4.5, heads=(replace(CHURN, constant_logits=(-4.0,)),))
    assert not check(leaning, rows).passed


def test_held_out_rows_vouch_for_a_small_eval_split():
    truth = (0.9, -0.5, 0)  # An AUC near 0.74.
    model, alone, vouched = Linear.of(*truth), [], []
    for seed in range(60):
        rows = churn_rows(80, seed, coefficients=truth)
        search = search_on(model, churn_rows(720, 1000 + seed, coefficients=truth), tried=60)
        alone.append(check(model, rows))
        vouched.append(check(model, rows, search))
    assert sum(verdict.passed for verdict in alone) < 35
    assert sum(verdict.passed for verdict in vouched) >= 58
    assert any("too few" in v.reason and "720 held-out training rows" in v.reason for v in vouched)


def test_the_winner_of_a_search_on_shuffled_labels_is_rejected():
    passes = 0
    for seed in range(200):
        rng, selection = np.random.default_rng(seed), noise(200, 1000 + seed)
        x = np.stack([selection[name] for name in "abc"], 1)
        directions = rng.normal(size=(30, 3))
        # The best of 30 candidates, with the weight that suits the selection rows best.
        residuals = (selection["churn"] == b"yes") - 0.5
        slopes = residuals @ x @ directions.T / (np.square(x @ directions.T).sum(axis=0) / 4)
        best = np.argmax(slopes * (residuals @ x @ directions.T))
        model = Linear.of(*slopes[best] * directions[best])
        search = search_on(model, selection, tried=30)
        assert search.skill.loss < search.skill.constant_loss
        passes += check(model, noise(22, seed), search).passed
    assert passes <= 4


def test_eval_rows_that_contradict_the_search_overrule_it():
    model = Linear.of(2, -1, 0)
    verdict = check(model, noise(80, 0), search_on(model, churn_rows(720)))
    assert not verdict.passed
    assert "contradicts" in verdict.reason


def test_many_eval_rows_with_no_gain_contradict_even_a_modest_claim():
    model = Linear.of(0.01, 0, 0)
    search = model.search(rows=9000, loss=0.66, constant_loss=0.69, standard_error=0.003)
    assert not check(model, noise(5000, 0), search).passed


def test_rows_that_the_model_trained_on_vouch_for_nothing():
    model = Linear.of(2, -1, 0)
    rows, selection = churn_rows(8), churn_rows(720, 1)
    assert check(model, rows, search_on(model, selection)).passed
    assert not check(model, rows, search_on(model, selection, held_out=False)).passed


@pytest.mark.parametrize(("shuffled", "least", "most"), [(False, 36, 40), (True, 0, 2)])
def test_ranks_decide_where_a_heavy_tail_drowns_the_mean(shuffled, least, most):
    def prices(n, seed):
        rng = np.random.default_rng(seed)
        rows = churn_rows(n, seed)
        price = np.exp(1.5 * rows["a"] + rng.normal(size=n))
        rows["a"] = np.exp(1.5 * np.minimum(rows["a"], 2))
        return rows | {"price": np.float32(rng.permutation(price) if shuffled else price)}

    head = HeadCard(name="price", task="regression", logits_dimension=1, constant_logits=(5.1,))
    model, with_ranks, without = Linear.of(1.6, 0, 0, heads=(head,)), 0, 0
    for seed in range(40):
        rows, search = prices(40, seed), search_on(model, prices(360, 1000 + seed))
        correlation, p_value = stats.spearmanr(rows["a"], rows["price"], alternative="greater")
        ranking = Ranking(rows=40, correlation=correlation, p_value=p_value)
        with_ranks += check(model, rows, search, ranking).passed
        without += check(model, rows, search).passed
    assert least <= with_ranks <= most
    assert shuffled or without < with_ranks


def test_a_rare_class_that_the_eval_rows_lack_is_vouched_for():
    def rare(n, seed):
        rows = churn_rows(n, seed, coefficients=(2, 0, 0), bias=-5.5)
        return rows | {"c": np.ones(n, np.float32)}

    base = (float(special.logit(0.021)),)
    model = Linear.of(2, 0, -5.5, heads=(replace(CHURN, constant_logits=base),))
    rows = next(r for seed in range(99) if b"yes" not in (r := rare(100, seed))["churn"])
    search = model.search(rows=900, loss=0.068, constant_loss=0.102, standard_error=0.011)
    assert not check(model, rows).passed
    assert check(model, rows, search).passed
