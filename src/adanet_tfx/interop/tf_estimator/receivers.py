"""Exports behind a `serving_input_receiver_fn`."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.export import signatures
from adanet_tfx.export.model import Model, Tensors
from adanet_tfx.features import Feature
from adanet_tfx.heads import Head
from adanet_tfx.interop.tf_estimator import api
from adanet_tfx.interop.tf_estimator.graphs import SIGNATURE, LoadedGraph

v1 = tf.compat.v1


@contextlib.contextmanager
def behind(model: Model, receiver_fn: Callable[[], Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yields the receiver's graph, and the signatures of a stock Estimator, all on its tensors.

    The graph's assets last as long as the block.
    """
    api.require("serving_input_receiver_fn")
    with tempfile.TemporaryDirectory() as scratch:
        folder = os.path.join(scratch, "receiver")
        specs = _save_receiver(receiver_fn, model.features, folder)
        receive = LoadedGraph(folder)

        @tf.function(autograph=False)
        def forward(inputs: Tensors) -> dict[str, Tensors]:
            columns = receive({str(i): inputs[name] for i, name in enumerate(specs)})
            return model.served({f.name: columns[str(i)] for i, f in enumerate(model.features)})

        found = _each_group(forward, specs)
        found[SIGNATURE] = found[saved_model.RAW_SIGNATURE]
        (name, spec), *others = specs.items()
        if not others and spec.dtype == tf.string and spec.shape.rank == 1:
            found |= _each_group(
                lambda given: _typed(
                    model.head, forward({name: given["inputs"]})[saved_model.RAW_SIGNATURE]
                ),
                {"inputs": spec},
            )
        yield receive, found


def _each_group(forward: Callable[[Tensors], Any], specs: signatures.Specs) -> dict[str, Any]:
    groups = signatures.of(forward, specs).structured_outputs
    return {group: signatures.of_group(forward, group, specs) for group in groups}


def _typed(head: Head, predictions: Tensors) -> dict[str, Tensors]:
    """Returns the outputs of TensorFlow Serving's Classify and Regress calls."""
    found = {}
    for part in head.parts:
        if (scores := predictions.get(f"{part.prefix}probabilities")) is not None:
            classes = part.head.classes or list(map(str, range(part.head.logits_dimension)))
            names = tf.broadcast_to(tf.constant(classes), tf.shape(scores))
            found[f"{part.prefix}classification"] = {"classes": names, "scores": scores}
        for key in ("logistic", "predictions"):
            if part.prefix + key in predictions:
                found[f"{part.prefix}regression"] = {"outputs": predictions[part.prefix + key]}
    return found


def _save_receiver(
    receiver_fn: Callable[[], Any], features: Sequence[Feature], path: str
) -> dict[str, tf.TensorSpec]:
    """Saves the graph from the receiver's tensors to `features`, both numbered in their order."""
    with tf.Graph().as_default(), v1.Session() as session:
        receiver = receiver_fn()
        if not isinstance(getattr(receiver, "features", None), Mapping):
            raise InputError(
                "serving_input_receiver_fn must return a ServingInputReceiver with a dict of "
                f"features; got {type(receiver).__name__}."
            )
        if receiver.receiver_tensors_alternatives:
            raise InputError(
                "receiver_tensors_alternatives cannot be honoured. Export once for each."
            )
        inputs = {
            name: _dense(receiver.receiver_tensors, name) for name in receiver.receiver_tensors
        }
        outputs = [
            # A parsed column is [rows, 1] float32 or int64, whatever the model was trained on.
            tf.cast(tf.reshape(_dense(receiver.features, f.name), [-1, *f.shape]), f.raw_dtype)
            for f in features
        ]
        signature = v1.saved_model.predict_signature_def(
            *({str(i): t for i, t in enumerate(side)} for side in (inputs.values(), outputs))
        )
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(path)
        builder.add_meta_graph_and_variables(
            session,
            [tf.saved_model.SERVING],
            {SIGNATURE: signature},
            assets_collection=v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
        )
        builder.save()
    return {name: tf.TensorSpec(tensor.shape, tensor.dtype) for name, tensor in inputs.items()}


def _dense(tensors: Mapping[str, Any], name: str) -> tf.Tensor:
    if not isinstance(tensors.get(name), tf.Tensor):
        hint = "" if name in tensors else did_you_mean(name, tensors)
        raise InputError(f'The serving input receiver must give "{name}" as a dense tensor.{hint}')
    return tensors[name]
