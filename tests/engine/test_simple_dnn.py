"""SimpleDNN, and the three ways in which a newcomer can use the frozen members."""

import itertools
import json

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.search_spaces import SimpleDNN
from adanet_tfx.subnetwork import Inputs, Outputs
from tests.engine import toy

DATA = toy.regression()
X, Y = DATA.features["x"], DATA.labels


class After(SimpleDNN):
    """Starts from a member whose output is known, then proposes one network."""

    def generate_candidates(self, context):
        if context.iteration_number == 0:
            return [toy.Formula("first", lambda x: x[:, 0] + 3 * x[:, 3])]
        fresh = type(context)(**vars(context) | {"previous_ensemble": None})
        return super().generate_candidates(fresh)[:1]


def newcomers_slopes(folder, **options):
    """Returns a linear newcomer's slopes, after a member with the slopes (1, 0, 0, 3)."""
    model = toy.estimator(
        folder,
        After(learning_rate=0.02, **options),
        max_iteration_steps=400,
        max_iterations=2,
        force_grow=True,
        ensemblers=[adanet.ComplexityRegularizedEnsembler(mixture_weights=[1, 1])],
    ).train(adanet.from_arrays({"x": X}, X @ [1, 2, 0, 0]))
    newcomer = model.ensemble().members[1].subnetwork
    logits = newcomer(Inputs({"x": tf.eye(5, 4)}, {})).logits.numpy()[:, 0]
    return logits[:4] - logits[4]


@pytest.mark.parametrize(
    ("options", "slopes"),
    [
        ({}, [1, 2, 0, 0]),
        ({"boosting": True}, [0, 2, 0, -3]),
        ({"distillation": 1.0}, [1, 1, 0, 1.5]),
    ],
)
def test_a_newcomer_learns_the_label_the_residual_or_the_teacher_too(tmp_path, options, slopes):
    assert newcomers_slopes(tmp_path, **options) == pytest.approx(slopes, abs=0.05)


def test_cross_connections_read_old_hidden_units_and_leave_them_fixed(tmp_path):
    model = toy.estimator(
        tmp_path,
        SimpleDNN(layer_size=8, initial_num_layers=1, learning_rate=0.01, cross_connections=True),
        max_iteration_steps=50,
        max_iterations=2,
        force_grow=True,
        ensemblers=[adanet.MeanEnsembler()],
    )
    before = toy.variables(model.train(DATA, steps=50).ensemble().members[0])
    old, new = model.train(DATA).ensemble().members

    np.testing.assert_equal(toy.variables(old), before)
    assert new.report.attributes["layers"][1][0] == 16
    features = {"x": tf.constant(X)}
    frozen = old.subnetwork(Inputs(features, {}))
    muted = Outputs(frozen.logits, hidden=tuple(0 * layer for layer in frozen.hidden))
    with_old, without = (new.subnetwork(Inputs(features, {old.name: o})) for o in (frozen, muted))
    assert np.abs(with_old.logits - without.logits).mean() > 0.05
    np.testing.assert_allclose(
        toy.predicted(model, DATA, "member_logits")[:, 1], with_old.logits, atol=1e-5
    )


def test_frozen_members_drop_units_only_if_replicated_in_training(tmp_path):
    def second_member(name, replicate):
        model = toy.estimator(
            tmp_path / name,
            SimpleDNN(layer_size=8, initial_num_layers=1, dropout=0.5, boosting=True),
            max_iteration_steps=10,
            max_iterations=2,
            force_grow=True,
            replicate_ensemble_in_training=replicate,
            ensemblers=[adanet.MeanEnsembler()],
        ).train(DATA)
        np.testing.assert_array_equal(toy.predicted(model, DATA), toy.predicted(model, DATA))
        return toy.predicted(model, DATA, "member_logits").transpose(1, 0, 2)

    plain, replicated = second_member("plain", False), second_member("replicated", True)
    np.testing.assert_array_equal(plain[0], replicated[0])
    assert not np.allclose(plain[1], replicated[1], atol=1e-4)


def test_with_no_penalty_the_ensemble_grows_and_a_plain_file_describes_it(tmp_path):
    model = toy.estimator(
        tmp_path,
        SimpleDNN(layer_size=6, learning_rate=0.02),
        max_iteration_steps=60,
        max_iterations=3,
    )
    iterations = model.train(DATA).report().iterations
    losses = [iteration.best.metrics["loss"] for iteration in iterations]
    assert losses[0] > losses[1] > losses[2]
    assert [report.name for report in iterations[0].subnetworks] == ["linear", "1_layer_dnn"]

    stored = json.loads((tmp_path / "architecture.json").read_text())
    assert len(stored["members"]) == 3
    for member in stored["members"]:
        widths = [4, *[6] * member["hparams"]["num_layers"], 1]
        layers = [list(pair) for pair in itertools.pairwise(widths)]
        assert member["attributes"]["layers"] == layers
        assert member["parameters"] == sum((m + 1) * n for m, n in layers)
        assert member["complexity"] == pytest.approx(np.sqrt(len(layers) - 1))
    weights = [member["mixture_weights"] for member in stored["members"]]
    rebuilt = toy.predicted(model, DATA, "member_logits")[:, :, 0] @ weights + stored["bias"]
    np.testing.assert_allclose(rebuilt, toy.predicted(model, DATA)[:, 0], atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"layer_size": 0}, {"initial_num_layers": -1}, {"boosting": True, "distillation": 1}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=r"needs|cannot both"):
        SimpleDNN(**options)
