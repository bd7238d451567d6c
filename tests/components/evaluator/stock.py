"""A small network from the engine, and the stock TFMA Evaluator to measure it with."""

import json

import tensorflow_model_analysis as tfma
from tfx.components.evaluator.executor import Executor
from tfx.types import standard_artifacts
from tfx.utils import proto_utils

import adanet_tfx as adanet
from tests.components.evaluator.linear import artifact

IN_PROCESS = [
    "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    "--sdk_container_image=unused",
]


def train_network(folder, head, columns, *, iterations=1):
    """Returns a Model artifact, trained on every column but the label and the weight."""
    inputs = {name: values for name, values in columns.items() if name != head.name}
    features = [
        adanet.Feature(name=name, kind="category" if values.dtype == object else "float")
        for name, values in inputs.items()
        if name != head.weight_column
    ]
    input_fn = adanet.from_arrays(inputs, columns[head.name])
    model = artifact(standard_artifacts.Model, folder)
    estimator = adanet.Estimator(
        head=head,
        subnetwork_generator=adanet.search_spaces.SimpleDNN(
            initial_num_layers=1, learning_rate=1e-2, seed=0
        ),
        encoder=adanet.TableEncoder(features),
        evaluator=adanet.Evaluator(input_fn),
        max_iteration_steps=100,
        max_iterations=iterations,
        force_grow=True,
        export_subnetwork_logits=True,
        model_dir=f"{model.uri}/search",
    )
    estimator.train(input_fn).save_model(f"{model.uri}/Format-Serving")
    return model


def run_tfma(folder, *, examples, model, head, metrics, column=None):
    """Returns each metric's value for each value of `column`, and for all rows under None."""
    spec = tfma.ModelSpec(
        signature_name="serving_default", label_key=head.name, example_weight_key=head.weight_column
    )
    config = tfma.EvalConfig(
        model_specs=[spec],
        metrics_specs=[tfma.MetricsSpec(metrics=metrics)],
        slicing_specs=[tfma.SlicingSpec(feature_keys=keys) for keys in {(), (column,)} - {(None,)}],
    )
    evaluation = artifact(standard_artifacts.ModelEvaluation, folder)
    blessing = artifact(standard_artifacts.ModelBlessing, folder)
    Executor(Executor.Context(beam_pipeline_args=list(IN_PROCESS))).Do(
        {"examples": [examples], "model": [model]},
        {"evaluation": [evaluation], "blessing": [blessing]},
        {"eval_config": proto_utils.proto_to_json(config)},
    )
    return {
        key[0][1] if key else None: {name: v["doubleValue"] for name, v in found[""][""].items()}
        for key, found in tfma.load_eval_result(evaluation.uri).slicing_metrics
    }


def metric(class_name, name, **config):
    return tfma.MetricConfig(class_name=class_name, config=json.dumps({"name": name, **config}))
