"""Every public head, ensembler and search space, through training, XLA, restart and SavedModel."""

import dataclasses
import inspect

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.ensemble import AllStrategy, Ensembler, GrowStrategy, SoloStrategy, Strategy
from adanet_tfx.heads import Head
from adanet_tfx.saved_model import ExportedModel
from adanet_tfx.search_spaces import SimpleDNN, Tabular
from adanet_tfx.subnetwork import Builder, Generator, SimpleGenerator
from tests.engine import toy

X = toy.points(240)[0]["x"]
CLASSES = X[:, :3].argmax(axis=1)
HEADS = {
    "binary": (adanet.BinaryClassHead(), X[:, 0] > 0),
    "multiclass": (adanet.MultiClassHead(3), CLASSES),
    "multilabel": (adanet.MultiLabelHead(2), X[:, :2] > 0),
    "regression": (adanet.RegressionHead(), 1e4 + 100 * X[:, 0]),
    "vector": (adanet.RegressionHead(2), X[:, :2]),
    "multihead": (
        adanet.MultiHead([adanet.RegressionHead(name="a"), adanet.MultiClassHead(3, name="b")]),
        {"a": X[:, 3], "b": CLASSES},
    ),
}
ENSEMBLERS = {"mean": adanet.MeanEnsembler()} | {
    kind.value: adanet.ComplexityRegularizedEnsembler(
        mixture_weight_type=kind, use_bias=True, adanet_beta=1e-3
    )
    for kind in adanet.MixtureWeightType
}


def network(**options):
    return SimpleDNN(layer_size=8, initial_num_layers=1, learning_rate=0.03, **options)


def keras_model():
    model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
    model.compile(tf.keras.optimizers.Adam(0.05))
    return model


SPACES = {
    "fixed": SimpleGenerator([toy.Linear()]),
    "dropout": network(dropout=0.1),
    "cross_connections": network(cross_connections=True),
    "boosting": network(boosting=True),
    "distillation": network(distillation=0.5),
    "keras": adanet.CandidatePool([keras_model]),
    "trees": Tabular(networks=False),
    "networks": Tabular(trees=False),
}
# Each value appears at least once, and several heads meet every kind of weight.
CASES = [
    ("binary", "vector", "keras", GrowStrategy()),
    ("multiclass", "matrix", "cross_connections", AllStrategy()),
    ("multilabel", "scalar", "distillation", GrowStrategy()),
    ("regression", "scalar", "boosting", GrowStrategy()),
    ("vector", "mean", "dropout", SoloStrategy()),
    ("multihead", "matrix", "fixed", GrowStrategy()),
    ("multihead", "vector", "fixed", GrowStrategy()),
    ("multiclass", "scalar", "trees", AllStrategy()),
    ("multihead", "scalar", "networks", AllStrategy()),
]


class Compiled(Generator):
    """A search space whose gradient steps must all go through XLA."""

    def __init__(self, space):
        self.space, self.cross_validated, self.defaults = (
            space,
            space.cross_validated,
            space.defaults,
        )

    def generate_candidates(self, context):
        return [CompiledBuilder(builder) for builder in self.space.generate_candidates(context)[:1]]

    def restore_builder(self, report, context):
        return self.space.restore_builder(report, context)


class CompiledBuilder(Builder):
    def __init__(self, builder):
        self.builder, self.name = builder, builder.name

    @property
    def hparams(self):
        return self.builder.hparams

    def build_subnetwork(self, context):
        subnetwork = self.builder.build_subnetwork(context)
        subnetwork.training = dataclasses.replace(subnetwork.training, jit_compile=True)
        return subnetwork


@pytest.mark.parametrize(("head", "ensembler", "space", "strategy"), CASES)
def test_it_trains_restarts_and_exports(tmp_path, head, ensembler, space, strategy):
    head, labels = HEADS[head]
    data = adanet.from_arrays({"x": X}, labels, batch_size=32)

    def opened(max_iterations):
        return toy.estimator(
            tmp_path,
            Compiled(SPACES[space]),
            head=head,
            ensemblers=[ENSEMBLERS[ensembler]],
            ensemble_strategies=[strategy],
            max_iteration_steps=40,
            max_iterations=max_iterations,
            force_grow=True,
            export_subnetwork_logits=True,
            enable_ensemble_summaries=False,
        )

    first = opened(1).train(data)
    model = opened(2).train(data)
    report = model.report()
    assert [iteration.number for iteration in report.iterations] == [0, 1]
    assert report.iterations[0] == first.report().iterations[0]
    assert report.iterations[1].ensembles[0].metrics == pytest.approx(first.report().metrics, 1e-5)
    assert report.skill.loss < 0.7 * report.skill.constant_loss

    restarted = opened(2)
    assert restarted.evaluate(data) == model.evaluate(data)
    (expected,) = model.predict(data, yield_single_examples=False)
    exported = ExportedModel(restarted.export_saved_model(tmp_path / "export"))
    served = exported.predict({"x": X})
    assert served.keys() == expected.keys()
    for name in (name for name in served if "class" not in name):
        np.testing.assert_allclose(served[name], expected[name], rtol=1e-4, atol=1e-5)
    parts = exported.explain({"x": X})
    rebuilt = parts["contributions"].sum(axis=1) + model.ensemble().bias
    np.testing.assert_allclose(rebuilt, parts["logits"], rtol=1e-4, atol=1e-4)


def test_every_public_class_is_listed():
    modules = (adanet, adanet.ensemble, adanet.search_spaces, adanet.subnetwork)
    public = {
        value
        for module in modules
        for name in module.__all__
        if inspect.isclass(value := getattr(module, name))
        and issubclass(value, Head | Ensembler | Strategy | Generator | Builder)
        and not inspect.isabstract(value)
    }
    listed = {
        type(part)
        for head, ensembler, space, strategy in CASES
        for part in (HEADS[head][0], ENSEMBLERS[ensembler], SPACES[space], strategy)
    }
    assert public == listed
    assert [set(column) for column in zip(*CASES, strict=True)][:3] == [
        HEADS.keys(),
        ENSEMBLERS.keys(),
        SPACES.keys(),
    ]
