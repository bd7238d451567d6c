"""Replaying a search, and starting from its result."""

import shutil

import numpy as np
import pytest

import adanet_tfx as adanet
from adanet_tfx.replay import Config
from adanet_tfx.search_spaces import SimpleDNN
from tests.engine import toy
from tests.engine.toy import LINE, NOISE, PRODUCT, Formula, Schedule

DATA = toy.regression()


def trained(model):
    return [
        [report.name for report in iteration.subnetworks if report.name != "previous_ensemble"]
        for iteration in model.report().iterations
    ]


def test_indices_force_winners_train_only_those_and_then_the_search_goes_on(tmp_path):
    model = toy.estimator(
        tmp_path, [LINE, NOISE, PRODUCT], max_iterations=4, replay_config=Config([1, 0, 1])
    ).train(DATA)
    assert trained(model) == [["noise"], [], ["line"], ["line", "noise", "product"]]
    assert list(toy.weights(model)) == ["t0_noise", "t2_line", "t3_product"]


def test_the_indices_that_evaluate_reports_give_the_same_model(tmp_path):
    space = SimpleDNN(layer_size=4, learning_rate=0.03)
    options = {"max_iteration_steps": 30, "max_iterations": 2}
    first = toy.estimator(tmp_path / "first", space, **options).train(DATA)
    indices = [first.evaluate(DATA)[f"best_ensemble_index_{t}"] for t in range(2)]
    again = toy.estimator(tmp_path / "again", space, replay_config=Config(indices), **options)

    np.testing.assert_allclose(
        toy.predicted(again.train(DATA), DATA), toy.predicted(first, DATA), atol=1e-6
    )
    assert list(map(len, trained(again))) == [1, 1]


def test_an_index_out_of_range_is_refused(tmp_path):
    with pytest.raises(ValueError, match="picks candidate 1 in iteration 0, which has 1"):
        toy.estimator(tmp_path, [LINE], replay_config=Config([1])).train(DATA)


def test_a_report_replays_its_members_only_with_new_weights(tmp_path):
    rough = Formula("rough", lambda x: x[:, 0] + 2 * x[:, 1] * x[:, 2] + x[:, 3], complexity=100)
    options = {"adanet_lambda": 1e-3, "max_iterations": 4}
    first = toy.estimator(tmp_path / "first", [rough, LINE, PRODUCT], **options).train(DATA)
    assert list(toy.weights(first)) == ["t1_product", "t2_line"]

    doubled = adanet.from_arrays(DATA.features, 2 * DATA.labels)
    replay = Config.of(first.report())
    again = toy.estimator(
        tmp_path / "again", [rough, LINE, PRODUCT], replay_config=replay, **options
    )
    assert trained(again.train(doubled)) == [["product"], ["line"]]
    assert toy.weights(again) == pytest.approx({"t0_product": 4, "t1_line": 2}, abs=0.03)
    assert again.finished


def test_a_replayed_network_keeps_its_settings_whatever_the_space_now_says(tmp_path):
    options = {"max_iteration_steps": 5, "max_iterations": 1}
    first = toy.estimator(
        tmp_path / "first", SimpleDNN(layer_size=3, initial_num_layers=2), **options
    )
    report = first.train(DATA).report()
    again = toy.estimator(
        tmp_path / "again", SimpleDNN(), replay_config=Config.of(report), **options
    )
    assert again.train(DATA).report().members[0].attributes == report.members[0].attributes


def test_a_generator_that_cannot_remake_a_member_searches_instead(tmp_path, caplog):
    space = Schedule([NOISE], [LINE])
    options = {"ensemble_strategies": [adanet.ensemble.SoloStrategy()], "max_iterations": 2}
    first = toy.estimator(tmp_path / "first", space, **options).train(DATA)
    replay = Config.of(first.report())
    again = toy.estimator(tmp_path / "again", space, replay_config=replay, **options).train(DATA)

    assert "does not propose ['line']" in caplog.text
    assert toy.weights(again) == toy.weights(first)


def test_a_warm_start_keeps_the_members_frozen_and_can_just_reweight_them(tmp_path):
    first = toy.estimator(tmp_path / "first", Schedule([toy.Linear()]), max_iteration_steps=20)
    frozen = toy.variables(first.train(DATA).ensemble().members[0])
    tripled = adanet.from_arrays(DATA.features, 3 * DATA.labels)

    def heir():
        return toy.estimator(
            tmp_path / "heir",
            Schedule([toy.Linear()], [Formula("nan", lambda x: x[:, 0] * np.nan)]),
            warm_start_from=str(tmp_path / "first"),
            evaluator=adanet.Evaluator(tripled),
        )

    weight = toy.weights(first)["t0_linear"]
    assert toy.weights(heir().train(tripled)) == {"t0_linear": pytest.approx(3 * weight, rel=1e-4)}
    shutil.rmtree(tmp_path / "first")
    np.testing.assert_equal(toy.variables(heir().ensemble().members[0]), frozen)


def test_many_generations_of_warm_starts_stay_bounded(tmp_path):
    """The label drifts, so each generation's newcomer displaces an old member."""

    class Drifting(adanet.subnetwork.Generator):
        def generate_candidates(self, context):
            return [Formula("wave", lambda x, t=context.iteration_number: wave(x, t))]

    def wave(x, t):
        return np.float32(1 + t % 2) * (x[:, t % 4] * x[:, (t // 4) % 4] + 0.1 * t * x[:, 0] ** 3)

    sizes, parent = [], None
    for t in range(16):
        x = DATA.features["x"]
        data = adanet.from_arrays(
            {"x": x}, sum(wave(x, t - k) / (k + 1) for k in range(min(t + 1, 4)))
        )
        folder = tmp_path / str(t)
        model = toy.estimator(
            folder,
            Drifting(),
            max_iterations=1,
            ensemblers=[adanet.ComplexityRegularizedEnsembler(max_members=3)],
            evaluator=adanet.Evaluator(data),
            warm_start_from=parent and str(parent),
            enable_ensemble_summaries=False,
        ).train(data)
        if parent:
            shutil.rmtree(parent)
        assert model.evaluate(data)["iteration"] == t
        assert model.evaluate(data)["r2"] > 0.9
        assert len(model.ensemble().members) <= 3
        sizes.append(len(list((folder / "iterations").rglob("*.npz"))))
        parent = folder
    assert max(sizes[8:]) <= 1.25 * max(sizes[:8])
