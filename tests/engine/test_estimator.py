"""Steps, hooks, input and options."""

import numpy as np
import pytest

import adanet_tfx as adanet
from tests.engine import toy
from tests.engine.toy import LINE, Linear, Schedule

DATA = toy.regression()


class Recorder(adanet.Hook):
    def __init__(self, every_steps=None, stop_at=None):
        self.every_steps, self.stop_at = every_steps, stop_at
        self.seen, self.iterations, self.ended = [], [], 0

    def after_steps(self, progress):
        self.seen.append((progress.name, progress.step))
        if progress.step == self.stop_at:
            progress.request_stop()

    def after_iteration(self, report):
        self.iterations.append(report.number)

    def end(self):
        self.ended += 1


def test_steps_are_relative_and_max_steps_absolute_and_candidates_count_once(tmp_path):
    def opened():
        builders = [Linear("a"), Linear("b", rate=0.01)]
        return toy.estimator(tmp_path, builders, max_iteration_steps=20, max_iterations=3)

    def standing(model):
        results = model.evaluate(DATA)
        return results["iteration"], results["global_step"], model.finished

    assert standing(opened().train(DATA, steps=7)) == (0, 7, False)
    assert standing(opened().train(DATA, steps=13)) == (0, 20, False)
    assert opened().report().iterations[0].subnetworks[0].ended == "it took all its steps"
    assert standing(opened().train(DATA, max_steps=25)) == (1, 25, False)
    assert standing(opened().train(DATA, max_steps=25)) == (1, 25, False)
    assert standing(opened().train(DATA, steps=1000)) == (2, 60, True)
    assert standing(opened().train(DATA)) == (2, 60, True)


def test_training_in_two_calls_equals_training_in_one(tmp_path):
    data = toy.dataset(*toy.points(64), batch_size=64, repeat=True)
    whole, split = (
        toy.estimator(tmp_path / name, [Linear()], max_iteration_steps=30, max_iterations=1)
        for name in ("whole", "split")
    )
    whole.train(data)
    split.train(data, steps=11).train(data)
    np.testing.assert_allclose(toy.predicted(whole, DATA), toy.predicted(split, DATA), atol=1e-6)


def test_a_hook_sees_its_steps_and_can_end_the_call(tmp_path):
    model = toy.estimator(tmp_path, [Linear()], max_iteration_steps=20, max_iterations=2)
    stopper, watcher = Recorder(every_steps=5, stop_at=10), Recorder(every_steps=5)

    assert model.train(DATA, [stopper]).global_step == 10
    assert model.train(DATA, [watcher]).finished
    assert [step for _, step in watcher.seen if step % 5 == 0] == [15, 20, 5, 10, 15, 20]
    assert (stopper.iterations, watcher.iterations) == ([], [0, 1])
    assert (stopper.ended, watcher.ended) == (1, 1)


@pytest.mark.parametrize("chief_only", [False, True])
def test_a_builders_hook_sees_and_stops_its_own_candidate_only(tmp_path, chief_only):
    hook = Recorder(every_steps=3, stop_at=6)
    hook.chief_only = chief_only
    builders = [Linear("watched", hooks=[hook]), Linear("other")]
    model = toy.estimator(tmp_path, builders, max_iteration_steps=20, max_iterations=1).train(DATA)

    assert [report.steps for report in model.report().iterations[0].subnetworks] == [6, 20]
    assert ({name for name, _ in hook.seen}, hook.ended) == ({"t0_watched"}, 1)


def test_early_stopping_ends_each_candidate_and_never_the_search(tmp_path):
    model = toy.estimator(
        tmp_path,
        adanet.search_spaces.SimpleDNN(layer_size=8, learning_rate=0.05),
        max_iteration_steps=10**9,
        max_iterations=4,
        early_stopping=adanet.EarlyStopping(every_steps=20, patience=2),
        evaluator=adanet.Evaluator(toy.regression(seed=1)),
    )
    iterations = model.train(toy.regression(100)).report().iterations
    reports = [r for i in iterations for r in i.subnetworks if r.name != "previous_ensemble"]
    assert len(reports) == 8
    assert all(
        report.ended == f"early stopping kept step {report.steps - 40}" for report in reports
    )


def test_input_carries_on_across_iterations_so_sorted_data_is_all_seen(tmp_path):
    labels = np.repeat([-1.0, 1.0], 320)
    data = toy.dataset({"x": np.zeros((640, 1))}, labels)
    model = toy.estimator(
        tmp_path, [Linear()], max_iteration_steps=10, max_iterations=2, force_grow=True,
        ensemblers=[adanet.MeanEnsembler()],
    )  # fmt: skip
    first, second = (m.subnetwork.bias.numpy()[0] for m in model.train(data).ensemble().members)
    assert first < -0.3
    assert second == pytest.approx(-first)


def test_an_input_that_runs_out_ends_the_call_with_a_usable_model(tmp_path):
    data = toy.dataset(*toy.points(100))
    model = toy.estimator(tmp_path, [Linear()], max_iteration_steps=6, max_iterations=1)
    assert (model.train(data).evaluate(data)["global_step"], model.finished) == (4, False)
    assert (model.train(data).evaluate(data)["global_step"], model.finished) == (6, True)


def test_a_time_budget_ends_a_search_with_no_other_limit(tmp_path):
    model = toy.estimator(tmp_path, [Linear()], time_budget=0.5).train(DATA)
    assert model.finished
    assert model.report().iterations[0].subnetworks[0].ended == "its time ran out"


def test_predict_gives_a_dict_for_each_row_and_needs_no_labels(tmp_path):
    head = adanet.BinaryClassHead(label_vocabulary=["no", "yes"])
    features, y = toy.points()
    model = toy.estimator(tmp_path, Schedule([LINE]), head=head)
    model.train(adanet.from_arrays(features, np.where(y > 0, "yes", "no")))

    rows = list(model.predict(adanet.from_arrays({"x": [[3.0, 0, 0, 0], [-3.0, 0, 0, 0]]})))
    assert [row["classes"][0] for row in rows] == [b"yes", b"no"]
    assert rows[0].keys() == {"logits", "logistic", "probabilities", "class_ids", "classes"}
    assert next(model.predict(DATA, "logistic")).keys() == {"logistic"}
    with pytest.raises(ValueError, match="No output is named"):
        next(model.predict(DATA, ["scores"]))
    with pytest.raises(ValueError, match='no feature "x"'):
        next(model.predict(adanet.from_arrays({"z": [1.0]})))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_debug_names_the_feature_or_label_that_is_not_finite(tmp_path, bad):
    features, y = toy.points()
    spoilt = np.where(np.arange(len(y)) == 300, bad, y)
    cases = {'Feature "z"': (features | {"z": spoilt}, y), 'Label "label"': (features, spoilt)}
    for i, (name, arrays) in enumerate(cases.items()):
        model = toy.estimator(tmp_path / str(i), [Linear()], max_iteration_steps=20, debug=True)
        with pytest.raises(ValueError, match=f"{name} holds NaN or Inf"):
            model.train(toy.dataset(*arrays))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_iteration_steps": 0}, "max_iteration_steps must be positive"),
        ({"max_iterations": -1}, "max_iterations must be positive"),
        ({"force_grwo": True}, 'Did you mean "force_grow"'),
        ({"adanet_loss_decay": 0.9}, "not by moving averages"),
        ({"ensemblers": []}, "cannot be empty"),
        ({"ensemblers": [adanet.MeanEnsembler()], "use_bias": True}, "use_bias"),
        ({"metric_fn": lambda logits: {}}, "logits"),
        ({"warm_start_from": "elsewhere"}, "needs an evaluator"),
        ({"head": "binary"}, "head"),
    ],
)
def test_bad_options_are_refused_at_once(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        toy.estimator(tmp_path, [LINE], **options)


def test_misuse_is_refused_and_writes_nothing(tmp_path):
    model = toy.estimator(tmp_path, [LINE])
    calls = {
        "not both": lambda: model.train(DATA, steps=1, max_steps=1),
        "must be positive": lambda: model.train(DATA, steps=0),
        "not an adanet_tfx.Hook": lambda: model.train(DATA, [object()]),
        "must return a tf.data.Dataset": lambda: model.train(toy.points),
        "holds no trained model": lambda: model.evaluate(DATA),
        "Call train": lambda: model.export_saved_model(tmp_path / "export"),
        "must be a Generator": lambda: toy.estimator(tmp_path, None),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_a_folder_of_another_search_is_refused(tmp_path):
    toy.estimator(tmp_path, Schedule([LINE])).train(DATA)
    with pytest.raises(ValueError, match="holds a search for"):
        toy.estimator(tmp_path, [LINE], head=adanet.BinaryClassHead()).evaluate(DATA)
    with pytest.raises(ValueError, match='has a member "t0_line"'):
        toy.estimator(tmp_path, [toy.NOISE]).evaluate(DATA)
