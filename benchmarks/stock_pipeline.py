"""A pipeline of stock TFX components for the taxi trips, for `whole_pipeline` to time.

It is given every advantage that ours has: the in-process Beam runner, a 10% eval split, and no
`module_file` to build and install.
"""

import sys
import time

import tensorflow as tf
import tensorflow_model_analysis as tfma
import tensorflow_transform as tft
from tfx import v1 as tfx
from tfx_bsl.public import tfxio

from adanet_tfx.pipelines import InProcessBeamDagRunner
from benchmarks.taxi import LABEL

MODULE = "benchmarks.stock_pipeline"
VOCABULARY = 100


def preprocessing_fn(inputs):
    outputs = {}
    for name, column in inputs.items():
        is_text = column.dtype == tf.string
        if isinstance(column, tf.SparseTensor):
            column = tft.sparse_tensor_to_dense_with_shape(column, [None, 1], "" if is_text else 0)
        if name == LABEL:
            outputs[name] = column
        elif is_text:
            outputs[name] = tft.compute_and_apply_vocabulary(
                column, top_k=VOCABULARY, num_oov_buckets=1
            )
        else:
            outputs[name] = tft.scale_to_z_score(tf.cast(column, tf.float32))
    return outputs


class StopAfter(tf.keras.callbacks.Callback):
    def __init__(self, seconds):
        super().__init__()
        self.deadline = time.monotonic() + seconds

    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = time.monotonic() > self.deadline


def run_fn(fn_args):
    graph, layers = tft.TFTransformOutput(fn_args.transform_output), tf.keras.layers
    specs = graph.transformed_feature_spec()
    inputs = {n: layers.Input([1], name=n, dtype=s.dtype) for n, s in specs.items() if n != LABEL}
    hidden = layers.concatenate([
        x if x.dtype.is_floating else layers.Flatten()(layers.Embedding(VOCABULARY + 1, 8)(x))
        for x in inputs.values()
    ])  # fmt: skip
    for _ in range(2):
        hidden = layers.Dense(128, activation="relu")(hidden)
    model = tf.keras.Model(inputs, layers.Dense(1, activation="sigmoid")(hidden))
    model.compile("adam", "binary_crossentropy")
    dataset = fn_args.data_accessor.tf_dataset_factory(
        fn_args.train_files,
        tfxio.TensorFlowDatasetOptions(batch_size=256, label_key=LABEL),
        graph.transformed_metadata.schema,
    )
    stop = StopAfter(fn_args.custom_config["seconds"])
    model.fit(dataset, steps_per_epoch=10**6, callbacks=[stop], verbose=0)

    model.transform = graph.transform_features_layer()
    raw = {name: spec for name, spec in graph.raw_feature_spec().items() if name != LABEL}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="examples")])
    def serve(examples):
        return {"outputs": model(model.transform(tf.io.parse_example(examples, raw)))}

    model.save(fn_args.serving_model_dir, signatures={"serving_default": serve})


def main(data, root, seconds):
    proto, steps = tfx.proto, tfx.components
    splits = [
        proto.SplitConfig.Split(name="train", hash_buckets=9),
        proto.SplitConfig.Split(name="eval", hash_buckets=1),
    ]
    source = steps.CsvExampleGen(
        data, output_config=proto.Output(split_config=proto.SplitConfig(splits=splits))
    )
    examples = source.outputs["examples"]
    statistics = steps.StatisticsGen(examples)
    inferred = steps.SchemaGen(statistics.outputs["statistics"])
    schema = inferred.outputs["schema"]
    validator = steps.ExampleValidator(statistics.outputs["statistics"], schema)
    transform = steps.Transform(examples, schema, preprocessing_fn=f"{MODULE}.preprocessing_fn")
    trainer = steps.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        run_fn=f"{MODULE}.run_fn",
        custom_config={"seconds": float(seconds)},
    )
    above_chance = tfma.MetricThreshold(
        value_threshold=tfma.GenericValueThreshold(lower_bound={"value": 0.5})
    )
    # A slice with one class has no AUC.
    overall = tfma.PerSliceMetricThreshold(
        slicing_specs=[tfma.SlicingSpec()], threshold=above_chance
    )
    metrics = [
        tfma.MetricConfig(class_name="AUC", per_slice_thresholds=[overall]),
        tfma.MetricConfig(class_name="BinaryAccuracy"),
        tfma.MetricConfig(class_name="BinaryCrossentropy"),
    ]
    evaluator = steps.Evaluator(
        examples,
        trainer.outputs["model"],
        eval_config=tfma.EvalConfig(
            model_specs=[tfma.ModelSpec(signature_name="serving_default", label_key=LABEL)],
            slicing_specs=[tfma.SlicingSpec(), tfma.SlicingSpec(feature_keys=["payment_type"])],
            metrics_specs=[tfma.MetricsSpec(metrics=metrics)],
        ),
    )
    serving = proto.PushDestination.Filesystem(base_directory=f"{root}/serving")
    pusher = steps.Pusher(
        trainer.outputs["model"],
        evaluator.outputs["blessing"],
        push_destination=proto.PushDestination(filesystem=serving),
    )
    store = tfx.orchestration.metadata.sqlite_metadata_connection_config(f"{root}/metadata.sqlite")
    components = [source, statistics, inferred, validator, transform, trainer, evaluator, pusher]
    InProcessBeamDagRunner().run(tfx.dsl.Pipeline("stock", root, store, components))


if __name__ == "__main__":
    main(*sys.argv[1:])
