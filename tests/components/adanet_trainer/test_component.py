"""The Trainer between stock components, step by step as in a notebook."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from tfx import v1 as tfx
from tfx.orchestration.experimental.interactive.interactive_context import InteractiveContext

from adanet_tfx import saved_model
from adanet_tfx.components import AdaNetEvaluator, AdaNetTrainer, SearchOptions, examples
from adanet_tfx.features import dense_arrays
from adanet_tfx.pipelines import beam_args
from tests.pipelines.customers import QUICK_SEARCH, customers

PREPROCESSING = """
import tensorflow as tf
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    return {
        "z": tft.scale_to_z_score(inputs["charge"]),
        "months": tf.cast(inputs["tenure"], tf.float32) * 2,
        "plan": tft.compute_and_apply_vocabulary(inputs["plan"]),
        "Churn": tft.compute_and_apply_vocabulary(inputs["Churn"]),
        "leak": tf.cast(inputs["Churn"] == "Yes", tf.float32),
    }
"""
QUICK = {"label": "Churn", "time_budget": None}


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "data").mkdir()
    customers().to_csv(folder / "data/rows.csv", index=False)
    context = InteractiveContext(
        pipeline_root=str(folder / "root"), beam_pipeline_args=beam_args.defaults_for([])
    )

    def run(component):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("builtins.__IPYTHON__", True, raising=False)  # else `run` does nothing
            context.run(component)
        return component.outputs

    rows = run(tfx.components.CsvExampleGen(str(folder / "data")))["examples"]
    statistics = run(tfx.components.StatisticsGen(rows))["statistics"]
    schema = run(tfx.components.SchemaGen(statistics))["schema"]
    return SimpleNamespace(run=run, folder=folder, examples=rows, schema=schema)


def folder_of(channel):
    return Path(channel.get()[0].uri)


def auc(notebook, model):
    """Scores raw eval rows through both signatures, which must agree."""
    model = saved_model.ExportedModel(str(folder_of(model) / "Format-Serving"))
    (serialized,) = examples.read_serialized(examples.split_files(notebook.examples.get(), "eval"))
    batch = examples.decode(serialized)
    scores = model.predict_examples(serialized)["logistic"]
    raw = model.predict(dense_arrays(batch, model.card.features))["logistic"]
    np.testing.assert_array_equal(raw, scores)
    return roc_auc_score([cell == [b"Yes"] for cell in batch["Churn"].to_pylist()], scores)


def test_a_transform_graph_is_embedded_and_the_label_keeps_its_spelling(notebook):
    (notebook.folder / "preprocessing.py").write_text(PREPROCESSING)
    transform = tfx.components.Transform(
        notebook.examples,
        notebook.schema,
        preprocessing_fn="adanet_tfx.pipelines.nodes.transform.preprocessing_fn",
        custom_config={"module": str(notebook.folder / "preprocessing.py")},
        disable_statistics=True,
    )
    transformed = notebook.run(transform)
    trained = notebook.run(
        AdaNetTrainer(
            examples=transformed["transformed_examples"],
            transform_graph=transformed["transform_graph"],
            search=SearchOptions(**QUICK_SEARCH),
            **QUICK,
        )
    )
    assert 0.8 < auc(notebook, trained["model"]) < 0.99
    judged = notebook.run(
        AdaNetEvaluator(
            examples=notebook.examples, model=trained["model"], reports=trained["reports"]
        )
    )
    evaluation = json.loads((folder_of(judged["evaluation"]) / "evaluation.json").read_text())
    assert evaluation["blessed"]
    assert evaluation["heads"][0]["classes"] == ["No", "Yes"]
    assert evaluation["metrics"]["auc"] == pytest.approx(auc(notebook, trained["model"]), abs=2e-3)


def test_run_fn_works_in_the_stock_trainer(notebook):
    trainer = tfx.components.Trainer(
        examples=notebook.examples,
        schema=notebook.schema,
        run_fn="adanet_tfx.components.adanet_trainer.run_fn.run_fn",
        custom_config=QUICK | {"search": QUICK_SEARCH},
    )
    assert auc(notebook, notebook.run(trainer)["model"]) > 0.8


def test_a_users_module_can_replace_run_fn(notebook):
    module = notebook.folder / "training.py"
    module.write_text(
        "import pathlib\n"
        "def run_fn(fn_args):\n"
        "    (folder := pathlib.Path(fn_args.serving_model_dir)).mkdir()\n"
        "    seen = fn_args.custom_config['label'] + fn_args.train_files[0]\n"
        "    (folder / 'seen').write_text(seen)\n"
    )
    search = SearchOptions(module=str(module))
    trainer = AdaNetTrainer(
        examples=notebook.examples, schema=notebook.schema, label="Churn", search=search
    )
    seen = (folder_of(notebook.run(trainer)["model"]) / "Format-Serving/seen").read_text()
    assert seen == f"Churn{folder_of(notebook.examples)}/Split-train/*"


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "label="), ({"label": "Churn", "time_budget": None}, "max_iterations")],
)
def test_bad_options_fail_when_the_pipeline_is_defined(notebook, options, message):
    with pytest.raises(ValueError, match=message):
        AdaNetTrainer(examples=notebook.examples, schema=notebook.schema, **options)
