"""Estimators in the pool, and ours inside `tf.estimator`."""

import json
import logging
import shutil

import numpy as np
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.interop.tf_estimator import api
from adanet_tfx.saved_model import ExportedModel
from tests.engine import toy
from tests.engine.interop.test_keras import ALL_OF_THEM, constant_model, functional, sequential
from tests.engine.test_export import WITHOUT_THE_PACKAGE
from tests.engine.toy import LINE, Linear, Schedule

if not api.AVAILABLE:
    pytest.skip("needs tensorflow-estimator", allow_module_level=True)

stock, v1, columns = tf.estimator, tf.compat.v1, tf.feature_column
DATA = toy.regression()
COLOURS = {"colour": np.array(["red", "blue", "green"] * 40), "size": np.linspace(-1, 1, 120)}
RED = np.where(COLOURS["colour"] == "red", "yes", "no")


def constant_fn(features, labels, mode, params):
    """Learns the mean label. Its predictions are a bare tensor."""
    bias = v1.get_variable("bias", [], initializer=v1.constant_initializer(params["start"]))
    predictions = bias + tf.zeros([tf.shape(features["x"])[0], 1])
    if mode == stock.ModeKeys.PREDICT:
        return stock.EstimatorSpec(mode, predictions)
    loss = tf.reduce_mean(tf.square(bias - tf.cast(labels, tf.float32)))
    step = v1.train.GradientDescentOptimizer(params["rate"]).minimize(
        loss, v1.train.get_global_step()
    )
    return stock.EstimatorSpec(mode, loss=loss, train_op=step, training_hooks=params["hooks"])


def constant(rate=0.25, start=0.0, hooks=(), **options):
    params = {"rate": rate, "start": start, "hooks": hooks}
    return stock.Estimator(constant_fn, params=params, **options)


def labelled(*values, each=32):
    labels = np.repeat(np.float32(values), each)
    return toy.dataset({"x": np.zeros((len(labels), 1), np.float32)}, labels)


def pooled(folder, pool, steps, head=None, **options):
    options = {"max_iterations": 1, **ALL_OF_THEM, **options}
    return adanet.AutoEnsembleEstimator(
        head or adanet.RegressionHead(), pool, steps, model_dir=folder, **options
    )


def example(**values):
    message = tf.train.Example()
    for name, value in values.items():
        feature = message.features.feature[name]
        (feature.bytes_list if isinstance(value[0], bytes) else feature.float_list).value.extend(
            value
        )
    return message.SerializeToString()


def test_canned_estimators_with_vocabularies_restart_and_export_in_one_saved_model(tmp_path):
    vocabulary = tmp_path / "colours.txt"
    vocabulary.write_text("red\nblue\n")

    def pool(config):
        listed = columns.categorical_column_with_vocabulary_list("colour", ["blue", "red"])
        filed = columns.categorical_column_with_vocabulary_file("colour", str(vocabulary), 2)
        dense = [columns.indicator_column(listed), columns.numeric_column("size")]
        common = {"label_vocabulary": ["no", "yes"], "config": config}
        return [
            stock.LinearClassifier([filed], **common),
            stock.DNNClassifier([4], dense, optimizer="Adam", **common),
        ]

    def opened():
        head = stock.BinaryClassHead(label_vocabulary=["no", "yes"])
        return pooled(tmp_path / "model", pool, 40, head)

    data = adanet.from_arrays(COLOURS, RED, batch_size=32)
    trained = opened().train(data)
    vocabulary.unlink()
    linear, dnn = trained.ensemble().members
    assert (linear.name, linear.report.steps, dnn.name) == (
        "t0_LinearClassifier0",
        40,
        "t0_DNNClassifier1",
    )
    assert linear.report.metrics["accuracy"] == 1
    assert dnn.report.parameters == (3 + 1) * 4 + 5
    assert sorted(dnn.report.attributes["layers"]) == [[3, 4], [4, 1]]

    expected = toy.predicted(trained, data, "member_logits")
    np.testing.assert_array_equal(toy.predicted(opened(), data, "member_logits"), expected)

    def receiver_fn():
        """Reads the colours in French, through a table of its own."""
        spec = {"couleur": tf.io.FixedLenFeature([], tf.string)}
        spec["size"] = tf.io.FixedLenFeature([], tf.float32)
        parsed = stock.export.build_parsing_serving_input_receiver_fn(spec)()
        words = tf.lookup.KeyValueTensorInitializer(["rouge", "bleu"], ["red", "blue"])
        colour = tf.lookup.StaticHashTable(words, "").lookup(parsed.features["couleur"])
        return parsed._replace(features=parsed.features | {"colour": colour})

    paths = [
        trained.export_saved_model(tmp_path / "export"),
        opened().export_saved_model(tmp_path / "export", receiver_fn),
    ]
    shutil.rmtree(tmp_path / "model")
    rows = [
        {"colour": COLOURS["colour"][i], "couleur": couleur, "size": COLOURS["size"][i]}
        for i, couleur in enumerate(["rouge", "bleu", "vert"])
    ]
    served = json.loads(toy.python("-c", WITHOUT_THE_PACKAGE, json.dumps(rows), *paths).stdout)
    np.testing.assert_allclose(served, [expected[:3].mean(axis=1)] * 2, atol=1e-5)


def test_custom_bagged_fixed_and_diverging_estimators_share_a_pool_with_keras(tmp_path):
    trained = constant(model_dir=tmp_path / "trained").train(labelled(7, each=640))
    pool = {
        "bagged": adanet.AutoEnsembleSubestimator(constant(), labelled(-1, each=480)),
        "diverging": constant(rate=1e9),
        "hooked": constant(hooks=[stock.StopAtStepHook(last_step=1)]),
        "keras": constant_model(),
        "pretrained": adanet.AutoEnsembleSubestimator(trained, prediction_only=True),
        "untrained": adanet.AutoEnsembleSubestimator(constant(start=3), prediction_only=True),
    }
    data = adanet.from_arrays({"x": np.zeros((8, 1), np.float32)}, np.ones(8))
    model = pooled(tmp_path / "model", pool, 100).train(data)

    assert [member.report.steps for member in model.ensemble().members] == [15, 1, 100, 0, 0]
    logits = toy.predicted(model, data, "member_logits")[0, :, 0]
    assert logits == pytest.approx([-1, 0.5, 1, 7, 3], abs=0.01)
    assert model.report().iterations[0].subnetworks[1].reason.startswith("Diverged")
    assert trained.get_variable_value("global_step") == 20


def test_keras_models_train_while_canned_estimators_make_tf1_layers(tmp_path):
    dnn = stock.DNNRegressor([4], [columns.numeric_column("x", 4)], dropout=0.1, batch_norm=True)
    model = pooled(tmp_path, [dnn, sequential(), functional()], 5, max_iterations=2).train(DATA)
    exported = ExportedModel(model.export_saved_model(tmp_path / "export"))
    assert len(exported.card.members) == 6
    served = exported.predict(DATA.features)["logits"]
    np.testing.assert_allclose(served, toy.predicted(model, DATA), atol=1e-5)


def test_an_estimator_resumes_within_an_iteration_and_carries_on_through_the_input(tmp_path):
    data = labelled(*range(8))

    def opened():
        return pooled(tmp_path, {"mean": constant()}, 4, max_iterations=2)

    def after(*labels):
        return sum(label / 2 ** (len(labels) - i) for i, label in enumerate(labels))

    assert toy.predicted(opened().train(data, steps=2), data)[0] == pytest.approx(after(0, 1))
    logits = toy.predicted(opened().train(data), data, "member_logits")[0, :, 0]
    assert logits == pytest.approx([after(0, 1, 2, 3), after(4, 5, 6, 7)])


def test_a_multi_head_estimator_gives_each_head_its_logits(tmp_path):
    head = stock.MultiHead(
        [stock.RegressionHead(name="a"), stock.MultiClassHead(3, name="b")], [1, 2]
    )
    linear = stock.LinearEstimator(head, [columns.numeric_column("x", 4)])
    x = DATA.features["x"]
    data = adanet.from_arrays({"x": x}, {"a": x[:, 3], "b": x[:, :3].argmax(axis=1)})
    results = pooled(tmp_path, [linear], 100, head).train(data).evaluate(data)
    assert results["a/r2"] > 0.99
    assert results["b/accuracy"] > 0.9
    assert results["average_loss"] == pytest.approx(results["a/loss"] + 2 * results["b/loss"])


def test_train_and_evaluate_runs_the_stock_exporters(tmp_path, caplog):
    config = stock.RunConfig(
        str(tmp_path), tf_random_seed=5, save_checkpoints_steps=15, log_step_count_steps=10
    )
    model = adanet.Estimator(
        stock.RegressionHead(), adanet.subnetwork.SimpleGenerator([Linear()]), 20, config=config
    )
    (tmp_path / "note.txt").write_text("hello")
    parsing = stock.export.build_parsing_serving_input_receiver_fn(
        {"x": tf.io.FixedLenFeature([4], tf.float32)}
    )
    steps, modes = [], set()

    class Watcher(stock.Exporter):
        name = "watcher"

        def export(self, estimator, export_path, checkpoint_path, eval_result, is_the_final_export):
            steps.append((eval_result["global_step"], is_the_final_export))

    def input_fn(mode, config):
        modes.add((mode, config.tf_random_seed))
        return toy.dataset(*toy.points(), repeat=mode == stock.ModeKeys.TRAIN)()

    exporters = [
        stock.LatestExporter("latest", parsing, exports_to_keep=2),
        stock.BestExporter("best", parsing),
        stock.FinalExporter("final", parsing, {"docs/note.txt": str(tmp_path / "note.txt")}),
        Watcher(),
    ]
    with caplog.at_level(logging.INFO, "adanet_tfx"):
        results, paths = stock.train_and_evaluate(
            model,
            stock.TrainSpec(input_fn, max_steps=40),
            stock.EvalSpec(input_fn, exporters=exporters, throttle_secs=0),
        )

    assert steps == [(15, False), (20, False), (30, False), (40, True)]
    assert modes == {("train", 5), ("eval", 5)}
    assert (results["iteration"], model.settings.seed) == (1, 5)
    assert "t1_linear: step 10, loss" in caplog.text
    assert len(list((tmp_path / "export/latest").iterdir())) == 2
    assert list((tmp_path / "export/best").iterdir())
    (final,) = (tmp_path / "export/final").iterdir()
    assert (str(final), (final / "assets.extra/docs/note.txt").read_text()) == (paths[2], "hello")
    signatures = tf.saved_model.load(paths[2]).signatures
    examples = tf.constant([example(x=row) for row in DATA.features["x"]])
    served = signatures["serving_default"](examples=examples)["predictions"].numpy()
    assert results["average_loss"] == pytest.approx(np.mean((served[:, 0] - DATA.labels) ** 2))
    np.testing.assert_array_equal(signatures["regression"](inputs=examples)["outputs"], served)


def test_a_listener_can_stop_training(tmp_path):
    class Stopper(stock.CheckpointSaverListener):
        def after_save(self, session, step):
            return step >= 10

    model = toy.estimator(tmp_path, [Linear()], max_iteration_steps=5)
    assert model.train(DATA, saving_listeners=[Stopper()]).global_step == 10


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Trained on a float64 column, which no `tf.Example` can hold."""
    x = np.linspace(-1, 1, 50)
    model = toy.estimator(
        tmp_path_factory.mktemp("model"),
        [Linear()],
        head=stock.BinaryClassHead(label_vocabulary=["no", "yes"]),
        max_iteration_steps=10,
        max_iterations=1,
        adanet_beta=0.05,
    )
    model.train(adanet.from_arrays({"x": x}, np.where(x > 0, "yes", "no")))
    return model, toy.predicted(model, adanet.from_arrays({"x": [0.5, -0.25]}), "probabilities")


def test_a_parsing_receiver_serves_a_float64_model_to_classify_calls(classifier, tmp_path):
    model, expected = classifier
    spec = columns.make_parse_example_spec([columns.numeric_column("x")])
    path = model.export_saved_model(
        tmp_path, stock.export.build_parsing_serving_input_receiver_fn(spec)
    )
    signatures = tf.saved_model.load(path).signatures
    examples = tf.constant([example(x=[0.5]), example(x=[-0.25])])

    assert set(signatures) == {"serving_default", "predict", "classification", "regression"}
    np.testing.assert_allclose(signatures["predict"](examples=examples)["probabilities"], expected)
    classified = signatures["classification"](inputs=examples)
    np.testing.assert_allclose(classified["scores"], expected)
    assert classified["classes"].numpy().tolist() == [[b"no", b"yes"]] * 2


def test_a_receiver_brings_its_own_computation_and_tables(classifier, tmp_path):
    def receiver_fn():
        level, sign = v1.placeholder(tf.string, [None]), v1.placeholder(tf.float32, [None])
        levels = tf.lookup.KeyValueTensorInitializer(["high", "low"], [0.5, 0.25])
        x = tf.lookup.StaticHashTable(levels, 0.0).lookup(level) * sign
        return stock.export.ServingInputReceiver({"x": x}, {"Level": level, "sign": sign})

    model, expected = classifier
    signature = tf.saved_model.load(model.export_saved_model(tmp_path, receiver_fn)).signatures[
        "serving_default"
    ]
    served = signature(Level=tf.constant(["high", "low"]), sign=tf.constant([1.0, -1]))
    np.testing.assert_allclose(served["probabilities"], expected)


def test_calls_that_cannot_be_honoured_are_refused_by_name(classifier, tmp_path):
    model = classifier[0]

    def receiver(name, alternatives=None):
        x = v1.placeholder(tf.float32, [None])
        return stock.export.ServingInputReceiver({name: x}, x, alternatives and {"other": x})

    calls = {
        "StepCounterHook": lambda: model.train(DATA, [stock.StepCounterHook()]),
        "FinalOpsHook": lambda: model.evaluate(DATA, hooks=[stock.FinalOpsHook([])]),
        "checkpoint_path": lambda: model.predict(DATA, checkpoint_path="model.ckpt-5"),
        "as_text": lambda: model.export_saved_model(tmp_path, as_text=True),
        '"x" as a dense': lambda: model.export_saved_model(tmp_path, lambda: receiver("z")),
        "alternatives": lambda: model.export_saved_model(tmp_path, lambda: receiver("x", True)),
        "get_variable_value": lambda: model.get_variable_value("bias"),
        "export_all": lambda: model.experimental_export_all_saved_models(tmp_path, {}),
        "metric_fn": lambda: stock.add_metrics(model, lambda labels: {}).train(DATA),
    }
    for name, call in calls.items():
        with pytest.raises(adanet.InputError, match=name):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"head": stock.PoissonRegressionHead()}, "PoissonRegressionHead"),
        ({"head": stock.RegressionHead(loss_fn=lambda labels, logits: 0)}, "loss_fn"),
        ({"head": stock.RegressionHead(loss_reduction="sum")}, "loss_reduction"),
        ({"head": stock.BinaryClassHead(thresholds=[0.3])}, "thresholds"),
        ({"head": stock.MultiLabelHead(2, label_vocabulary=["a", "b"])}, "label_vocabulary"),
        ({"config": stock.RunConfig(session_config=v1.ConfigProto())}, "session_config"),
        ({"config": stock.RunConfig(keep_checkpoint_max=20)}, "keep_checkpoint_max"),
        (
            {"config": stock.RunConfig(eval_distribute=tf.distribute.get_strategy())},
            "eval_distribute",
        ),
        ({"config": stock.RunConfig(model_dir="elsewhere")}, "RunConfig.model_dir"),
        ({"config": stock.RunConfig(tf_random_seed=1), "seed": 2}, "tf_random_seed"),
        ({"config": {}}, "must be a tf.estimator.RunConfig"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused_by_name(tmp_path, options, name):
    with pytest.raises(adanet.InputError, match=name):
        toy.estimator(tmp_path, [LINE], **options)


def test_a_candidate_that_belongs_to_a_cluster_is_refused(tmp_path, monkeypatch):
    cluster = {"chief": ["localhost:1"], "worker": ["localhost:2"]}
    with monkeypatch.context() as patch:
        patch.setenv(
            "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "chief", "index": 0}})
        )
        candidate = stock.Estimator(lambda features, labels, mode: None, str(tmp_path / "own"))
    model = toy.estimator(tmp_path, adanet.CandidatePool([candidate]), max_iteration_steps=1)
    with pytest.raises(adanet.InputError, match="Use Keras candidates, or one worker"):
        model.train(toy.regression())


def test_a_run_config_with_a_cluster_is_refused(tmp_path, monkeypatch):
    cluster = {"chief": ["localhost:1"], "ps": ["localhost:2"]}
    with monkeypatch.context() as patch:
        patch.setenv(
            "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": "ps", "index": 0}})
        )
        config = stock.RunConfig()
    with pytest.raises(adanet.InputError, match="cluster"):
        toy.estimator(tmp_path, [LINE], config=config)


@pytest.mark.parametrize(
    ("head", "labels"),
    [
        (stock.BinaryClassHead(weight_column=columns.numeric_column("w")), DATA.labels > 0),
        (stock.MultiClassHead(3, weight_column="w"), np.digitize(DATA.labels, [-1, 1])),
        (stock.MultiLabelHead(2, weight_column="w"), DATA.features["x"][:, :2] > 0),
        (stock.RegressionHead(2, weight_column="w"), DATA.features["x"][:, :2] ** 2),
    ],
)
def test_a_standard_head_keeps_its_meaning(tmp_path, head, labels):
    features = DATA.features | {"w": np.linspace(0, 2, 400, dtype=np.float32)[:, None]}
    labels = labels.astype(np.float32 if labels.dtype == np.float32 else np.int64).reshape(400, -1)
    data = adanet.from_arrays(features, labels)
    model = toy.estimator(tmp_path, Schedule([Linear()]), head=head, max_iteration_steps=5).train(
        data
    )

    logits, metrics = tf.constant(toy.predicted(model, data)), head.metrics()
    head.update_metrics(metrics, features, logits, labels)
    results = model.evaluate(data)
    for name in {"average_loss", "accuracy"} & metrics.keys():
        assert results[name] == pytest.approx(float(metrics[name].result()), rel=1e-5)
