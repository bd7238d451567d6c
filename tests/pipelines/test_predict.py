"""`predict` on a pushed model, against its signatures and the Evaluator."""

import csv
import io
import json
import pathlib
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss

from adanet_tfx import pipelines
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.predict import predict
from tests.pipelines import customers

FEATURES = ["tenure", "monthly_charge", "plan", "signup"]


@pytest.fixture(scope="module")
def table():
    table = customers.customers().rename(columns={"charge": "monthly_charge"})
    minutes = np.random.default_rng(1).integers(0, 10**6, len(table))
    late = pd.to_timedelta(minutes + 500_000 * (table.Churn == "Yes"), "m")
    table["signup"] = (pd.Timestamp("2021-01-01") + late).where(table.index % 11 > 0)
    table.loc[::13, "plan"] = None
    return table.assign(customer_id=[f"C{i}" for i in table.index])


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    """Holds a run on a European export, and a copy of its model that stands alone."""
    folder = tmp_path_factory.mktemp("predict")
    table.to_csv(folder / "data", sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", index=False)
    pipelines.run(customers.config(folder))
    shutil.copytree(folder / "root/serving/1", folder / "model")
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return tf.saved_model.load(str(folder / "model"))


@pytest.fixture
def predicted(folder, tmp_path):
    def predicted(text, **options):
        (tmp_path / "in.csv").write_text(text)
        output = tmp_path / "out.csv"
        predict(str(folder / "model"), str(tmp_path / "in.csv"), output=str(output), **options)
        return pd.read_csv(output)

    return predicted


def iso(dates):
    return dates.dt.strftime("%Y-%m-%dT%H:%M:%S").fillna("")


def example(row):
    message = tf.train.Example()
    for name, value in row.items():
        if isinstance(value, str) and value:
            message.features.feature[name].bytes_list.value.append(value.encode())
        elif not pd.isna(value) and value != "":
            message.features.feature[name].float_list.value.append(value)
    return message.SerializeToString()


def test_predict_and_both_signatures_agree(table, folder, model, predicted):
    ours = predicted((folder / "data").read_text())
    assert list(ours) == ["prediction", "probability_No", "probability_Yes"]
    raw = table[FEATURES].assign(signup=iso(table.signup), plan=table.plan.fillna(""))
    raw = raw.astype({"tenure": np.float32, "monthly_charge": np.float32})
    examples = tf.constant([example(row) for row in raw.to_dict("records")])
    for outputs in (
        model.signatures["predict"](**{name: tf.constant(raw[name]) for name in raw}),
        model.signatures["serving_default"](examples=examples),
    ):
        np.testing.assert_allclose(ours.iloc[:, 1:], outputs["probabilities"], atol=1e-6)
        assert list(ours.prediction) == [
            value.decode() for value in outputs["classes"].numpy().flat
        ]
    undated = predicted(table.assign(signup="").to_csv())
    assert not np.allclose(undated.probability_Yes, ours.probability_Yes)


def test_the_loss_of_predicts_output_is_the_evaluators(table, folder, predicted):
    files = [str(path) for path in folder.glob("root/data/spans/*/eval-*")]
    held_out = {
        (
            row["tenure"].float_list.value[0],
            *row["signup"].bytes_list.value[:1],
            *row["monthly_charge"].float_list.value,
        )
        for record in tf.data.TFRecordDataset(files, "GZIP").as_numpy_iterator()
        for row in [tf.train.Example.FromString(record).features.feature]
    }
    keys = zip(
        table.tenure, iso(table.signup), table.monthly_charge.astype(np.float32), strict=True
    )
    rows = table[[(t, *[s.encode()] * bool(s), *[c] * (c == c)) in held_out for t, s, c in keys]]
    (run,) = pipelines.Root(str(folder / "root")).runs()
    assert len(rows) == run.rows["eval"]
    loss = log_loss(rows.Churn, predicted(rows.to_csv()).probability_Yes)
    assert loss == pytest.approx(run.metrics["loss"], rel=1e-5)


def test_the_documented_request_fits_the_signature(model, predicted):
    page = pathlib.Path(__file__).parents[2] / "docs" / "serving.md"
    body = json.loads(re.search(r"```json\n(.*?)```", page.read_text(), re.DOTALL)[1])
    signature, rows = model.signatures[body["signature_name"]], pd.DataFrame(body["instances"])
    specs = signature.structured_input_signature[1]
    outputs = signature(**{name: tf.constant(list(rows[name]), specs[name].dtype) for name in rows})
    ours = predicted(rows.to_csv())
    np.testing.assert_allclose(ours.probability_Yes, outputs["logistic"][:, 0], atol=1e-6)


def test_one_raw_row_is_read_as_in_training(predicted):
    plain = predicted("tenure,monthly_charge,plan,signup\n3,1234,unseen,2023-12-01\n")
    messy = predicted("Signup;note;PLAN;Monthly Charge;tenure\n01/12/2023;x;unseen;1.234;3\n")
    assert len(plain) == 1
    assert plain.equals(messy)


def test_kept_columns_stay_text_in_a_spreadsheet(folder, tmp_path, capsys):
    ids = ["00501", "=1+1", "@cmd", "-5", "-5+cmd", "a,b"]
    rows = pd.DataFrame({"=id": ids} | dict.fromkeys(FEATURES, ""))
    rows.to_csv(tmp_path / "in.csv")
    assert predict(str(folder / "model"), str(tmp_path / "in.csv"), keep=["=id"]) == 6
    first = [row[0] for row in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert first == ["'=id", "00501", "'=1+1", "'@cmd", "-5", "'-5+cmd", "a,b"]


def test_rows_keep_their_order_across_blocks(table, predicted):
    many = pd.concat([table] * 12)
    output = predicted(many.to_csv(), keep=["customer_id"])
    assert list(output.customer_id) == list(many.customer_id)
    assert (output.groupby("customer_id").probability_Yes.std() < 1e-6).all()
    assert predicted(",".join(FEATURES) + "\n").empty


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tenure,monthly_charge,signup\n1,2,\n", 'has no column "plan"'),
        ("tenure,monthly_charge,plan,signup\n1,2,,\nlong,2,,\n", 'line 3: column "tenure"'),
    ],
)
def test_bad_input_leaves_the_last_output_alone(predicted, tmp_path, text, message):
    (tmp_path / "out.csv").write_text("yesterday")
    with pytest.raises(InputError, match=message):
        predicted(text)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "yesterday"


def test_the_data_is_never_overwritten(folder):
    with pytest.raises(InputError, match="is also the data"):
        predict(str(folder / "model"), str(folder / "data"), output=str(folder / "data"))
