"""What can be seen of the TPU path without a TPU."""

import re

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.data import rows
from adanet_tfx.training.loop import Loop
from tests.engine import toy

SPACES = {
    "dnn": adanet.search_spaces.SimpleDNN(initial_num_layers=1, dropout=0.1),
    "connected": adanet.search_spaces.SimpleDNN(cross_connections=True, boosting=True),
    "distilled": adanet.search_spaces.SimpleDNN(distillation=0.5),
    "tabular": adanet.search_spaces.Tabular(trees=False),
}


def table(count=200):
    """Numbers with gaps, and text of few values and of enough to be embedded."""
    rng = np.random.default_rng(0)
    features = {
        "number": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
        "few": rng.choice(["a", "b", ""], count),
        "many": (np.arange(count) % 50).astype(str),
    }
    return adanet.from_arrays(features, rng.integers(3, size=count), batch_size=32)


@pytest.fixture
def compiled_steps(monkeypatch):
    """The HLO of each candidate's step, which is what a TPU core would be given."""
    found, run = {}, Loop.run

    def compile_and_run(loop, block, *args, **kwargs):
        if loop not in found:
            batch = rows.apply(lambda batches: batches[0], block)
            assert not rows.has_text(batch)
            step = tf.function(loop.step, jit_compile=True, autograph=False)
            found[loop] = step.experimental_get_compiler_ir(batch, *map(tf.constant, (0, 0.0)))()
        return run(loop, block, *args, **kwargs)

    monkeypatch.setattr(Loop, "run", compile_and_run)
    return found


def search(folder, space, **options):
    return adanet.TPUEstimator(
        adanet.MultiClassHead(3),
        space,
        encoder=adanet.TableEncoder(),
        max_iteration_steps=2,
        use_tpu=False,
        model_dir=folder,
        **options,
    ).train(table())


@pytest.mark.parametrize("space", SPACES)
def test_each_step_compiles_with_static_shapes_and_no_host_ops(tmp_path, compiled_steps, space):
    search(tmp_path, SPACES[space], max_iterations=4 if space == "tabular" else 2, force_grow=True)
    assert len(compiled_steps) >= 2
    for hlo in compiled_steps.values():
        assert " dot(" in hlo
        assert not re.search(r"\[[\d,]*<=| (send|recv|infeed|outfeed)\(", hlo)


@pytest.mark.parametrize("space", ["dnn", "tabular"])
def test_bfloat16_is_for_the_steps_products_only(tmp_path, compiled_steps, space):
    model = search(tmp_path, SPACES[space], max_iterations=1, precision="bfloat16")
    assert all(re.search(r"= bf16\S+ dot\(", hlo) for hlo in compiled_steps.values())
    for member in model.ensemble().members:
        assert {variable.dtype for variable in member.subnetwork.variables} == {tf.float32}


def test_bfloat16_learns_as_well(tmp_path):
    losses = [
        toy.estimator(tmp_path / p, SPACES["dnn"], max_iteration_steps=150, precision=p)
        .train(toy.regression(), steps=150)
        .report()
        .metrics["loss"]
        for p in ("float32", "bfloat16")
    ]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.02)


def test_without_a_tpu_it_fails_rather_than_use_the_cpu(tmp_path):
    if tf.config.list_physical_devices("TPU"):
        pytest.skip("This machine has a TPU.")
    with pytest.raises(adanet.InputError, match="A TPU was asked for"):
        adanet.TPUEstimator(adanet.RegressionHead(), SPACES["dnn"], 10, model_dir=tmp_path)


def test_batch_sizes_reach_input_fns_and_the_host_runs_between_loops(tmp_path):
    sizes, steps = set(), []

    def input_fn(params):
        sizes.add(params["batch_size"])
        return toy.dataset(*toy.points(params["rows"]), params["batch_size"])()

    class Watch(adanet.Hook):
        def after_steps(self, progress):
            steps.append(progress.step)

    model = adanet.TPUEstimator(
        adanet.RegressionHead(),
        adanet.subnetwork.SimpleGenerator([toy.Linear()]),
        max_iteration_steps=100,
        evaluator=adanet.Evaluator(input_fn),
        use_tpu=False,
        iterations_per_loop=5,
        train_batch_size=16,
        eval_batch_size=50,
        params={"rows": 200},
        model_dir=tmp_path,
    ).train(input_fn, hooks=[Watch()])
    assert steps == [5, 10, 13]
    assert not model.report().skill.held_out
    assert len(list(model.predict(input_fn))) == 200
    assert sizes == {16, 50}
    with pytest.raises(adanet.InputError, match="input_fn must take params"):
        model.train(toy.dataset(*toy.points()))


def test_the_auto_ensemble_form_trains_and_exports(tmp_path):
    network = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model = adanet.AutoEnsembleTPUEstimator(
        adanet.RegressionHead(),
        {"linear": network},
        max_iteration_steps=10,
        max_iterations=1,
        use_tpu=False,
        train_batch_size=8,
        model_dir=tmp_path,
    ).train(toy.regression())
    serve = tf.saved_model.load(model.export_saved_model(tmp_path / "export")).signatures["predict"]
    served = serve(x=tf.constant(toy.points()[0]["x"]))["logits"]
    np.testing.assert_allclose(served, toy.predicted(model, toy.regression()), atol=1e-5)
