"""Keras models in the pool. These tests run on Keras 2 and on Keras 3."""

import sys

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from tests.engine import toy

keras, layers = tf.keras, tf.keras.layers
DATA = toy.binary()
ALL_OF_THEM = {
    "ensemblers": [adanet.MeanEnsembler()],
    "ensemble_strategies": [adanet.ensemble.AllStrategy()],
    "force_grow": True,
}


class Subclassed(keras.Model):
    def __init__(self, width):
        super().__init__()
        self.hidden, self.out = layers.Dense(width, activation="relu"), layers.Dense(1)

    def call(self, x):
        return self.out(self.hidden(x))


class OnDict(Subclassed):
    def call(self, features):
        return super().call(features["x"])


def functional():
    x = keras.Input((4,), name="x")
    model = keras.Model(x, layers.Dense(1)(layers.Dense(16, activation="relu")(x)))
    model.compile(keras.optimizers.RMSprop(0.01))
    return model


def sequential():
    hidden = [layers.Dense(16, activation="relu"), layers.BatchNormalization(), layers.Dropout(0.1)]
    return keras.Sequential([*hidden, layers.Dense(1, activation="sigmoid")])


def three_kinds(folder, **options):
    pool = [sequential(), functional(), Subclassed(8), OnDict(5)]
    return adanet.AutoEnsembleEstimator(
        adanet.BinaryClassHead(), pool, 30, model_dir=folder, **ALL_OF_THEM, **options
    )


def test_every_kind_of_model_trains_restarts_and_exports(tmp_path):
    first = three_kinds(tmp_path, max_iterations=2).train(DATA, steps=40)
    frozen = [toy.variables(member) for member in first.ensemble().members[:4]]
    model = three_kinds(tmp_path, max_iterations=2).train(DATA)

    members = model.ensemble().members
    np.testing.assert_equal([toy.variables(member) for member in members[:4]], frozen)
    assert [member.name for member in members[4:]][::3] == ["t1_Sequential0", "t1_OnDict3"]
    assert [member.report.parameters for member in members[:4]] == [161, 97, 49, 31]
    assert "BatchNormalization" in members[0].report.attributes["keras_layers"]
    assert members[1].report.metrics["auc"] > 0.75
    logits = toy.predicted(model, DATA)
    np.testing.assert_array_equal(toy.predicted(three_kinds(tmp_path), DATA), logits)
    exported = tf.saved_model.load(model.export_saved_model(tmp_path / "export"))
    served = exported.signatures["predict"](x=tf.constant(DATA.features["x"]))
    np.testing.assert_allclose(served["logits"], logits, atol=1e-5)


def alone(folder, candidate, data=DATA, head=None, steps=200, **options):
    head = head or adanet.BinaryClassHead()
    return adanet.AutoEnsembleEstimator(
        head,
        {"model": candidate},
        steps,
        model_dir=folder,
        max_iterations=1,
        **ALL_OF_THEM | options,
    ).train(data)


@pytest.mark.parametrize("last", [lambda: layers.Activation("softmax"), layers.Softmax])
def test_a_prediction_only_model_gives_its_own_probabilities(tmp_path, last):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(3), last()])
    candidate = adanet.AutoEnsembleSubestimator(model, prediction_only=True)
    trained = alone(tmp_path, candidate, head=adanet.MultiClassHead(3))
    probabilities = toy.predicted(trained, DATA, "probabilities")
    np.testing.assert_allclose(probabilities, model(DATA.features["x"]), atol=1e-6)


def test_training_leaves_frozen_layers_and_the_original_as_they_were(tmp_path):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(5, trainable=False), layers.Dense(1)])
    before = model.get_weights()
    (member,) = alone(tmp_path, model, steps=10).ensemble().members

    np.testing.assert_equal(model.get_weights(), before)
    np.testing.assert_equal(toy.variables(member)[2:], before[:2])
    assert not np.allclose(toy.variables(member)[0], before[2])


def constant_model(loss=None, **dense):
    model = keras.Sequential([layers.Dense(1, kernel_initializer="zeros", **dense)])
    model.compile(keras.optimizers.Adam(0.05), loss)
    return model


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({}, 2),
        ({"loss": "mae"}, 1),
        ({"loss": keras.losses.MeanAbsoluteError()}, 1),
        ({"bias_regularizer": keras.regularizers.L2(3.0)}, 0.5),
    ],
)
def test_its_own_loss_and_regularizers_are_minimised(tmp_path, options, best):
    data = toy.dataset({"x": np.zeros((4, 1))}, np.array([1.0, 1, 1, 5]), repeat=True)
    evaluator = adanet.Evaluator(data, steps=1)
    trained = alone(
        tmp_path, constant_model(**options), data, adanet.RegressionHead(), evaluator=evaluator
    )
    assert next(trained.predict(data))["predictions"] == pytest.approx(best, abs=0.05)


def test_a_classifier_compiled_with_a_one_hot_loss_trains_with_xla(tmp_path, monkeypatch):
    monkeypatch.setattr("adanet_tfx.training.loop._XLA_COMPILING", 0)
    model = keras.Sequential([layers.Dropout(0.05), layers.Dense(3, activation="softmax")])
    model.compile(keras.optimizers.Adam(0.02), "categorical_crossentropy")
    data = adanet.from_arrays(DATA.features, DATA.features["x"][:, :3].argmax(axis=1))
    trained = alone(tmp_path, model, data, adanet.MultiClassHead(3), steps=1000)
    assert trained.evaluate(data)["accuracy"] > 0.95


def test_a_bagged_model_trains_on_its_own_input_until_that_runs_out(tmp_path):
    features = {"x": np.zeros((400, 1), np.float32)}
    bag = toy.dataset(features, np.full(400, -1.0), batch_size=4)
    pool = {
        "bagged": adanet.AutoEnsembleSubestimator(constant_model(), bag),
        "main": constant_model,
    }
    data = adanet.from_arrays(features, np.ones(400))
    model = adanet.AutoEnsembleEstimator(
        adanet.RegressionHead(), pool, 150, model_dir=tmp_path, max_iterations=1, **ALL_OF_THEM
    ).train(data)

    assert [member.report.steps for member in model.ensemble().members] == [100, 150]
    assert toy.predicted(model, data, "member_logits")[0, :, 0] == pytest.approx([-1, 1], abs=0.05)


def test_named_inputs_get_raw_text_and_outputs_go_to_heads_by_name(tmp_path):
    colour, size = keras.Input((1,), name="colour", dtype="string"), keras.Input((1,), name="size")
    hot = layers.StringLookup(vocabulary=["red", "blue"], output_mode="one_hot")(colour)
    both = layers.Concatenate()([layers.Rescaling(1.0)(hot), size])
    outputs = {"red": layers.Dense(1, activation="sigmoid")(both), "double": layers.Dense(1)(both)}
    network = keras.Model({"size": size, "colour": colour}, outputs)
    network.compile(keras.optimizers.Adam(0.1))
    features = {"colour": np.array(["red", "blue"] * 20), "size": np.linspace(-1, 1, 40)}
    labels = {"double": 2 * features["size"], "red": features["colour"] == "red"}
    head = adanet.MultiHead(
        [adanet.RegressionHead(name="double"), adanet.BinaryClassHead(name="red")]
    )
    model = alone(tmp_path, network, adanet.from_arrays(features, labels), head)

    exported = tf.saved_model.load(model.export_saved_model(tmp_path / "export"))
    served = exported.signatures["predict"](
        colour=tf.constant(["red", "blue"]), size=tf.constant([0.5, -0.25], tf.float64)
    )
    assert served["red/class_ids"].numpy().tolist() == [[1], [0]]
    np.testing.assert_allclose(served["double/predictions"], [[1], [-0.5]], atol=0.01)


def test_logits_fn_and_last_layer_fn_choose_among_the_outputs(tmp_path):
    x = keras.Input((4,))
    hidden = layers.Dense(6, activation="tanh")(x)
    model = alone(
        tmp_path,
        keras.Model(x, {"score": layers.Dense(1)(hidden), "hidden": hidden}),
        steps=5,
        logits_fn=lambda estimator_spec: estimator_spec.predictions["score"],
        last_layer_fn=lambda estimator_spec: estimator_spec.predictions["hidden"],
        ensemblers=[adanet.ComplexityRegularizedEnsembler(mixture_weight_type="matrix")],
    )
    assert model.ensemble().weighted_subnetworks[0].weight.shape == (6, 1)


def test_a_pool_can_depend_on_the_iteration_and_replicated_members_stay_frozen(tmp_path):
    def pool(iteration_number):
        return {f"round{iteration_number}": sequential()}

    model = adanet.AutoEnsembleEstimator(
        adanet.BinaryClassHead(), pool, 5, model_dir=tmp_path, max_iterations=2, **ALL_OF_THEM
    )
    old, new = model.train(DATA).ensemble().members
    assert (old.name, new.name) == ("t0_round0", "t1_round1")

    before, features = toy.variables(old), {"x": tf.constant(DATA.features["x"])}
    dropped = old.subnetwork(adanet.subnetwork.Inputs(features, {}, seed=tf.constant([1, 2])))
    assert not np.allclose(dropped.logits, toy.predicted(model, DATA, "member_logits")[:, 0])
    np.testing.assert_equal(toy.variables(old), before)


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ("resnet", "must be a Keras model or a tf.estimator.Estimator"),
        (keras.Sequential([keras.Input((9,)), layers.Dense(1)]), "Given one matrix"),
        (keras.Sequential([layers.Dense(2)]), "gives logits of shape"),
        (constant_model(["mae"]), "loss for several outputs"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(tmp_path, candidate, message):
    with pytest.raises(adanet.InputError, match=message):
        alone(tmp_path, candidate)


class Layered(adanet.subnetwork.Builder):
    """Unnamed Keras layers, of which the first is frozen."""

    name = "layered"

    def build_subnetwork(self, context):
        class Network(adanet.Subnetwork):
            def __call__(self, inputs):
                hidden = self.fixed(inputs.features["x"])
                return adanet.subnetwork.Outputs(self.rest(hidden, training=inputs.training))

        optimizer = keras.optimizers.Adam(0.05)
        network = Network(training=adanet.subnetwork.Training(optimizer=optimizer))
        network.fixed = layers.Dense(4, kernel_initializer="identity")
        network.fixed.build((None, 4))
        network.fixed.trainable = False
        network.rest = keras.Sequential([layers.Dense(8, "relu"), layers.Dense(1)])
        return network


def layered(folder, rounds):
    options = {"max_iteration_steps": 30, "max_iterations": rounds, **ALL_OF_THEM}
    return toy.estimator(folder, [Layered()], head=adanet.BinaryClassHead(), **options)


def test_a_subnetwork_of_keras_layers_resumes_in_a_new_process(tmp_path):
    before = toy.predicted(layered(tmp_path, 2).train(DATA), DATA, "member_logits")
    toy.python("-m", "tests.engine.interop.test_keras", tmp_path)
    model = layered(tmp_path, 3)

    assert model.finished
    np.testing.assert_array_equal(toy.predicted(model, DATA, "member_logits")[:, :2], before)
    for member in model.ensemble().members:
        assert member.report.parameters == 20 + 40 + 9
        assert member.report.metrics["auc"] > 0.8
        np.testing.assert_array_equal(member.subnetwork.fixed.kernel.numpy(), np.eye(4))
    exported = tf.saved_model.load(model.export_saved_model(tmp_path / "export"))
    served = exported.signatures["predict"](x=tf.constant(DATA.features["x"]))
    np.testing.assert_allclose(served["logits"], toy.predicted(model, DATA), atol=1e-5)


if __name__ == "__main__":
    layered(sys.argv[1], 3).train(DATA)
