import dataclasses

import numpy as np
import pytest

import adanet_tfx as adanet
from adanet_tfx.data import inputs
from adanet_tfx.ensemble import Ensemble, WeightedSubnetwork
from adanet_tfx.reports import EnsembleReport, IterationReport, MaterializedReport
from adanet_tfx.search_spaces import Tabular
from adanet_tfx.subnetwork import Member, SearchContext, StopSearch
from tests.engine.tabular import tables


def search(head, features, labels, folder, **options):
    options = {"max_iterations": 1, "max_iteration_steps": 80} | options
    estimator = adanet.Estimator(head, options.pop("space", Tabular()), model_dir=folder, **options)
    return estimator.train(adanet.from_arrays(features, labels))


def logits(estimator, features):
    return np.array([row["logits"] for row in estimator.predict(adanet.from_arrays(features))])


def test_a_seed_and_a_step_budget_give_the_same_model_twice(tmp_path):
    features, score = tables.mixed(300)
    first, second = (
        search(adanet.RegressionHead(), features, score, tmp_path / name, max_iterations=2)
        for name in "ab"
    )
    np.testing.assert_array_equal(logits(first, features), logits(second, features))


def test_the_mix_of_families_is_calibrated_and_no_worse_than_its_best_member(tmp_path):
    def table(rows, seed):
        features, score = tables.mixed(rows, seed)
        chance = 1 / (1 + np.exp(2 - 2 * score))
        return features, np.random.default_rng(seed).random(rows) < chance

    estimator = search(adanet.BinaryClassHead(), *table(1500, 0), tmp_path, max_iteration_steps=150)
    report = estimator.report()
    tried = report.iterations[0].subnetworks
    assert {r.hparams["family"] for r in tried} == {"network", "boosted_trees", "extra_trees"}
    assert report.skill.held_out
    assert report.metrics["loss"] <= min(r.metrics["loss"] for r in tried)
    assert estimator.evaluate(adanet.from_arrays(*table(8000, 1)))["calibration_error"] < 0.035


def test_two_hundred_rows_with_a_class_of_one_row_and_a_class_of_none(tmp_path):
    features, score = tables.mixed(200)
    labels = (score > 1).astype(int)
    labels[0] = 2
    estimator = search(adanet.MultiClassHead(4), features, labels, tmp_path)
    new, new_score = tables.mixed(2000, seed=1)
    assert estimator.evaluate(adanet.from_arrays(new, (new_score > 1).astype(int)))["loss"] < 0.55
    # Rare is not impossible: the first such row in production must not cost an infinite loss.
    assert estimator.evaluate(adanet.from_arrays(new, np.full(2000, 3)))["loss"] < 20


def test_a_heavy_tailed_target(tmp_path):
    (features, score), (new, new_score) = tables.mixed(1000), tables.mixed(4000, seed=1)
    estimator = search(adanet.RegressionHead(), features, np.exp(score), tmp_path)
    assert estimator.evaluate(adanet.from_arrays(new, np.exp(new_score)))["r2"] > 0.5


def test_a_budget_too_small_still_gives_a_model(tmp_path):
    features, score = tables.mixed()
    options = {"time_budget": 0.01, "max_iterations": None, "max_iteration_steps": None}
    estimator = search(adanet.RegressionHead(), features, score, tmp_path, **options)
    assert estimator.finished
    assert estimator.evaluate(adanet.from_arrays(*tables.mixed(seed=1)))["r2"] > 0.2


@pytest.mark.parametrize("columns", [["z"], ["colour"]])
def test_a_table_of_one_kind_of_column(columns, tmp_path):
    features, score = tables.mixed()
    features = {name: features[name] for name in columns}
    estimator = search(adanet.RegressionHead(), features, score, tmp_path, max_iteration_steps=30)
    assert all(report.metrics for report in estimator.report().iterations[0].subnetworks)
    assert estimator.report().metrics["r2"] > 0.03


@pytest.fixture(scope="module")
def start():
    """The context of a first iteration on 20,000 rows, with a minute to spend."""
    given = adanet.from_arrays(tables.mixed()[0]).features
    encoder, features = adanet.TableEncoder(), [inputs.describe(*item) for item in given.items()]
    encoder.restore(features, encoder.fit(features, given))
    return SearchContext(
        iteration_number=0,
        previous_ensemble=None,
        iterations=[],
        head=adanet.BinaryClassHead(),
        encoder=encoder,
        rows=20_000,
        seconds_left=60.0,
        lanes=2,
    )


def after_opening(start, winner, losses=(0.5,)):
    """The context after an opening in which all took two seconds, and one family all the weight."""
    reports = [
        MaterializedReport(
            iteration_number=0,
            name=builder.name,
            hparams=builder.hparams,
            attributes={"rounds_grown": 300},
            metrics={"loss": 0.5},
            steps=builder.hparams.get("steps", 40),
            seconds=2.0,
        )
        for builder in Tabular().generate_candidates(start)
    ]
    best = next(report for report in reports if report.hparams["family"] == winner)
    ensemble = Ensemble("", [WeightedSubnetwork(Member(best, None), np.ones(()))], np.zeros(1))
    iterations = [
        IterationReport(
            number=number,
            subnetworks=tuple(reports) if number == 0 else (),
            ensembles=(EnsembleReport(name="", weights={}, metrics={"loss": loss}),),
            best_ensemble_index=0,
            seconds=5.0,
        )
        for number, loss in enumerate(losses)
    ]
    return dataclasses.replace(
        start, iteration_number=len(losses), previous_ensemble=ensemble, iterations=iterations
    )


@pytest.mark.parametrize("winner", ["network", "boosted_trees"])
def test_the_family_that_paid_goes_first_and_gets_most_turns(start, winner):
    builders = Tabular().generate_candidates(after_opening(start, winner))
    families = [builder.hparams["family"] for builder in builders]
    assert families[0] == winner
    assert families.count(winner) >= len(families) / 2
    assert "extra_trees" not in families


def test_stops_when_it_stops_improving(start):
    assert Tabular().generate_candidates(after_opening(start, "network", (0.5, 0.5, 0.5, 0.49)))
    with pytest.raises(StopSearch):
        Tabular().generate_candidates(after_opening(start, "network", (0.6, 0.5, 0.5, 0.5)))


@pytest.mark.parametrize(
    ("space", "families"),
    [
        (Tabular(trees=False), {"network"}),
        (Tabular(networks=False), {"boosted_trees", "extra_trees"}),
    ],
)
def test_families_can_be_turned_off(start, space, families):
    assert {builder.hparams["family"] for builder in space.generate_candidates(start)} == families
