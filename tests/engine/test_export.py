"""The SavedModel."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import adanet_tfx as adanet
from adanet_tfx.saved_model import ExportedModel
from adanet_tfx.search_spaces import SimpleDNN, Tabular
from tests.engine import toy

DATA = toy.regression()

WITHOUT_THE_PACKAGE = """
import json, sys
for name in "adanet_tfx", "lightgbm", "sklearn":
    sys.modules[name] = None
import tensorflow as tf

def example(row):
    message = tf.train.Example()
    for name, value in row.items():
        feature = message.features.feature[name]
        if isinstance(value, str):
            feature.bytes_list.value.append(value.encode())
        else:
            values = feature.float_list if isinstance(value, float) else feature.int64_list
            values.value.append(value)
    return message.SerializeToString()

examples = tf.constant([example(row) for row in json.loads(sys.argv[1])])
signatures = [tf.saved_model.load(path).signatures["serving_default"] for path in sys.argv[2:]]
print(json.dumps([s(examples=examples)["logits"].numpy().tolist() for s in signatures]))
"""


@pytest.fixture(scope="module")
def frame():
    """As pandas makes it: float64, int64 and object columns, with awkward names."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({
        "Unit price": rng.normal(size=400),
        "class": rng.integers(5, size=400),
        "A": rng.normal(size=400),
        "a": rng.integers(2, size=400).astype(bool),
        "colour": rng.choice(["red", "grün"], size=400),
    })  # fmt: skip
    label = table["Unit price"] + (table["class"] == 2) + table["a"] * (table["colour"] == "red")
    return table, label + 0.2 * rng.normal(size=400)


@pytest.fixture(scope="module")
def plain(frame, tmp_path_factory):
    data = adanet.from_arrays(frame[0].drop(columns="colour"), frame[1])
    folder = tmp_path_factory.mktemp("plain")
    model = toy.estimator(folder, SimpleDNN(layer_size=4), max_iteration_steps=5, max_iterations=1)
    return model.train(data), model.export_saved_model(folder / "export")


def test_it_serves_examples_in_a_process_without_this_package(frame, plain, tmp_path):
    data = adanet.from_arrays(*frame)
    mixed = toy.estimator(tmp_path, Tabular(), max_iteration_steps=60, max_iterations=2).train(data)
    # Trees and networks were both tried, and their mix is no worse than the best of them.
    reports = [report for i in mixed.report().iterations for report in i.subnetworks]
    assert {"trees" in r.attributes for r in reports if r.attributes} == {True, False}
    assert mixed.report().metrics["loss"] <= 1.001 * min(r.metrics["loss"] for r in reports)

    rows = frame[0].astype({"a": int}).head(5).to_json(orient="records")
    paths = plain[1], mixed.export_saved_model(tmp_path / "export")
    served = json.loads(toy.python("-c", WITHOUT_THE_PACKAGE, rows, *paths).stdout)
    for model, logits in zip((plain[0], mixed), served, strict=True):
        np.testing.assert_allclose(logits, toy.predicted(model, data)[:5], atol=1e-4)


def test_raw_tensors_keep_their_types_and_get_usable_names(frame, plain):
    model, exported = plain[0], ExportedModel(plain[1])
    columns = {name: frame[0][name].to_numpy() for name in exported.card.input_names}
    assert exported.card.input_names == {
        "Unit price": "Unit_price",
        "class": "class_",
        "A": "A",
        "a": "a_",
    }
    np.testing.assert_allclose(
        exported.predict(columns)["logits"],
        toy.predicted(model, adanet.from_arrays(columns)),
        atol=1e-6,
    )


def test_a_missing_integer_is_an_error_where_the_model_cannot_read_its_marker(plain):
    with pytest.raises(tf.errors.InvalidArgumentError, match="is required"):
        ExportedModel(plain[1]).predict_examples([b""])


def test_optional_signatures_give_the_winners_members(tmp_path):
    model = toy.estimator(
        tmp_path,
        SimpleDNN(layer_size=3, initial_num_layers=1),
        max_iteration_steps=5,
        max_iterations=2,
        force_grow=True,
        ensemblers=[adanet.MeanEnsembler(add_mean_last_layer_predictions=True)],
        export_subnetwork_logits=True,
        export_subnetwork_last_layer=True,
    ).train(DATA)
    loaded = tf.saved_model.load(model.export_saved_model(tmp_path / "export"))
    x = tf.constant(DATA.features["x"])

    members = model.ensemble().members
    layers = loaded.signatures["subnetwork_last_layer"](x=x)
    logits = loaded.signatures["subnetwork_logits"](x=x)["member_logits"]
    assert layers.keys() == {member.name for member in members}
    for j, member in enumerate(members):
        np.testing.assert_allclose(
            member.subnetwork.layers[-1](layers[member.name]) * DATA.labels.std()
            + DATA.labels.mean(),
            logits[:, j],
            atol=1e-4,
        )
    mean = np.mean(list(layers.values()), axis=0)
    np.testing.assert_allclose(
        loaded.signatures["predict"](x=x)["mean_last_layer"], mean, atol=1e-6
    )
    np.testing.assert_allclose(toy.predicted(model, DATA, "mean_last_layer"), mean, atol=1e-6)
    stored = tf.train.list_variables(f"{model.export_saved_model(tmp_path)}/variables/variables")
    assert sum(np.prod(shape) for _, shape in stored if shape) == sum(
        m.report.parameters for m in members
    )


def test_a_serving_input_puts_its_transform_in_the_model_and_versions_never_collide(tmp_path):
    model = toy.estimator(tmp_path, toy.Schedule([toy.LINE]), ensemblers=[adanet.MeanEnsembler()])
    serving = adanet.ServingInput(
        features=[adanet.Feature(name="text", kind="category")],
        transform=lambda raw: {"x": tf.strings.to_number(raw["text"])[:, None] * tf.ones(4)},
    )
    model.train(DATA)
    paths = [model.export_saved_model(tmp_path / "export", serving_input=serving) for _ in range(2)]

    assert sorted(map(str, (tmp_path / "export").iterdir())) == paths
    assert ExportedModel(paths[0]).predict({"text": ["2.5"]})["predictions"].tolist() == [[2.5]]
    assert set(tf.saved_model.load(paths[1]).signatures) == {"serving_default", "predict"}


def test_only_large_weights_are_read_from_variables_when_serving(tmp_path):
    space = SimpleDNN(layer_size=300, initial_num_layers=2)
    replay = adanet.replay.Config([0])
    model = toy.estimator(
        tmp_path, space, max_iteration_steps=5, max_iterations=1, replay_config=replay
    ).train(DATA)
    path = model.export_saved_model(tmp_path / "export")
    loaded = tf.saved_model.load(path)
    assert [tuple(v.shape) for v in loaded.signatures["predict"].variables] == [(300, 300)]
    served = ExportedModel(path).predict(DATA.features)["logits"]
    np.testing.assert_allclose(served, toy.predicted(model, DATA), atol=1e-5)
