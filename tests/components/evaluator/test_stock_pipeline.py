"""Our Trainer and Evaluator among stock components, with a label that only Transform numbers."""

import glob

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
import tensorflow_transform as tft
from sklearn import metrics as sk
from tensorflow_serving.apis import prediction_log_pb2
from tfx import v1 as tfx

from adanet_tfx import files, saved_model
from adanet_tfx.components import AdaNetEvaluator, AdaNetTrainer
from adanet_tfx.components.adanet_trainer.options import SearchOptions
from adanet_tfx.components.evaluator.evaluation import FILE_NAME, Evaluation
from adanet_tfx.components.evaluator.options import EvaluatorOptions
from tests.components.evaluator.linear import churn_rows
from tests.components.evaluator.stock import IN_PROCESS


def preprocessing_fn(raw):
    return {
        "difference": tft.scale_to_z_score(2 * raw["a"] - raw["b"]),
        "city": tft.compute_and_apply_vocabulary(raw["city"]),
        "churn": tft.compute_and_apply_vocabulary(raw["churn"]),
    }


def define(folder):
    examples = tfx.components.CsvExampleGen(input_base=f"{folder}/data")
    raw = examples.outputs["examples"]
    statistics = tfx.components.StatisticsGen(examples=raw)
    schema = tfx.components.SchemaGen(statistics=statistics.outputs["statistics"])
    transform = tfx.components.Transform(
        examples=raw,
        schema=schema.outputs["schema"],
        preprocessing_fn=f"{__name__}.preprocessing_fn",
        materialize=False,
        disable_statistics=True,
    )
    trainer = AdaNetTrainer(
        examples=raw,
        schema=schema.outputs["schema"],
        transform_graph=transform.outputs["transform_graph"],
        label="churn",
        time_budget=None,
        search=SearchOptions(max_iterations=1, max_iteration_steps=50, networks=False),
    )
    blessed = tfx.dsl.Resolver(
        strategy_class=tfx.dsl.experimental.LatestBlessedModelStrategy,
        model=tfx.dsl.Channel(type=tfx.types.standard_artifacts.Model),
        model_blessing=tfx.dsl.Channel(type=tfx.types.standard_artifacts.ModelBlessing),
    )
    evaluator = AdaNetEvaluator(
        examples=raw,
        model=trainer.outputs["model"],
        reports=trainer.outputs["reports"],
        baseline_model=blessed.outputs["model"],
        options=EvaluatorOptions(slices=["city"]),
    )
    judged = {"model": trainer.outputs["model"], "model_blessing": evaluator.outputs["blessing"]}
    serving = tfx.proto.PushDestination.Filesystem(base_directory=f"{folder}/serving")
    pusher = tfx.components.Pusher(
        **judged, push_destination=tfx.proto.PushDestination(filesystem=serving)
    )
    inferrer = tfx.components.BulkInferrer(
        **judged, examples=raw, data_spec=tfx.proto.DataSpec(example_splits=["eval"])
    )
    steps = [examples, statistics, schema, transform, trainer, blessed, evaluator, pusher, inferrer]
    return tfx.dsl.Pipeline(
        pipeline_name="stock",
        pipeline_root=f"{folder}/root",
        components=steps,
        enable_cache=True,
        metadata_connection_config=tfx.orchestration.metadata.sqlite_metadata_connection_config(
            f"{folder}/metadata.sqlite"
        ),
        beam_pipeline_args=list(IN_PROCESS),
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds two runs. The second finds the first one's model blessed."""
    folder = tmp_path_factory.mktemp("stock")
    table = pd.DataFrame(churn_rows(900)).drop(columns="weight")
    for name in ("churn", "city"):
        table[name] = table[name].str.decode("ascii")
    table.loc[::7, "c"] = None
    (folder / "data").mkdir()
    table.to_csv(folder / "data" / "churn.csv", index=False)
    for _ in range(2):
        tfx.orchestration.LocalDagRunner().run(define(folder))
    return folder


def evaluations(folder):
    paths = (folder / "root" / "AdaNetEvaluator" / "evaluation").iterdir()
    in_order = sorted(paths, key=lambda path: int(path.name))
    return [files.read_record(path / FILE_NAME, Evaluation) for path in in_order]


def test_the_stock_pusher_pushes_and_the_stock_resolver_finds_the_baseline(folder):
    first, second = evaluations(folder)
    assert first.blessed
    assert (first.baseline_id, second.baseline_id) == (None, first.model_id)
    pushed = {saved_model.read_card(str(path)).model_id for path in (folder / "serving").iterdir()}
    assert pushed == {first.model_id}


def test_the_figures_equal_a_count_of_the_bulk_inferrers_predictions(folder):
    results = min(glob.glob(f"{folder}/root/BulkInferrer/inference_result/*"))
    labels, classes, probabilities = [], [], []
    for record in tf.data.TFRecordDataset(glob.glob(f"{results}/*"), "GZIP").as_numpy_iterator():
        log = prediction_log_pb2.PredictionLog.FromString(record).predict_log
        example = tf.train.Example.FromString(log.request.inputs["examples"].string_val[0])
        labels += example.features.feature["churn"].bytes_list.value
        classes += log.response.outputs["classes"].string_val
        probabilities += tf.make_ndarray(log.response.outputs["logistic"]).ravel().tolist()
    evaluation = evaluations(folder)[0]
    assert evaluation.rows == len(labels)
    assert evaluation.metrics["accuracy"] == pytest.approx(np.mean(np.array(labels) == classes))
    assert evaluation.metrics["accuracy"] > 0.7
    loss = sk.log_loss(np.array(labels) == b"yes", probabilities)
    assert evaluation.metrics["loss"] == pytest.approx(loss, abs=1e-5)
