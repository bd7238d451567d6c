"""The winning ensemble as a SavedModel that needs nothing but TensorFlow."""

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.data.encoder import Encoder
from adanet_tfx.ensemble.base import Ensemble, last_layer
from adanet_tfx.features import STORAGE, Feature
from adanet_tfx.heads import Head
from adanet_tfx.subnetwork.base import Outputs, run_members, with_dependencies

Tensors = dict[str, tf.Tensor]

LAST_LAYER_SIGNATURE = "subnetwork_last_layer"


@dataclass(frozen=True, kw_only=True)
class ServingInput:
    """What the exported model takes, where that is not what it was trained on.

    Attributes:
        transform: Maps a dense tensor for each of `features` to the features of training. If it
            holds variables or tables, it must be a trackable object such as a `tf.Module`.
    """

    features: Sequence[Feature]
    transform: Callable[[Tensors], Mapping[str, tf.Tensor]]


class Model(tf.Module):
    """Raw features in, predictions out: the encoder, the members, their weights and the head."""

    def __init__(self, ensemble: Ensemble, encoder: Encoder, head: Head) -> None:
        super().__init__(name="adanet")
        self._ensemble, self._encoder, self._head = ensemble, encoder, head
        self._subnetworks = [member.subnetwork for member in with_dependencies(ensemble.members)]

    def members(self, raw: Mapping[str, tf.Tensor]) -> dict[str, Outputs]:
        features = self._encoder.features or ()
        typed = {f.name: tf.cast(raw[f.name], f.raw_dtype) for f in features}
        return run_members(self._ensemble.members, self._encoder(typed), typed)

    def __call__(self, raw: Mapping[str, tf.Tensor]) -> Tensors:
        return self._head.predictions(self._ensemble.logits(self.members(raw)))

    def explain(self, raw: Mapping[str, tf.Tensor], last_layers: bool = False) -> Tensors:
        """Returns the logits, and the parts that they are made of."""
        outputs = self.members(raw)
        own = [outputs[member.name] for member in self._ensemble.members]
        parts = {
            "logits": self._ensemble.logits(outputs),
            "member_logits": tf.stack([output.logits for output in own], axis=1),
            "contributions": tf.stack(self._ensemble.contributions(outputs), axis=1),
        }
        names = [member.name for member in self._ensemble.members] if last_layers else []
        return parts | {name: last_layer(outputs[name]) for name in names}


def raw_specs(features: Sequence[Feature]) -> dict[str, tf.TensorSpec]:
    return {f.name: tf.TensorSpec([None, *f.shape], f.raw_dtype) for f in features}


def input_names(features: Sequence[Feature]) -> dict[str, str]:
    """Returns a signature's name for each feature: its own, made an identifier where it is not."""
    taken = {feature.name for feature in features if _is_usable(feature.name)}
    names = {}
    for feature in features:
        name = feature.name
        if not _is_usable(name):
            name = re.sub(r"[^A-Za-z0-9]", "_", name)
            name = name if name[:1].isalpha() else f"arg_{name}"
            while name in taken or not _is_usable(name):
                name += "_"
            taken.add(name)
        names[feature.name] = name
    return names


def _is_usable(name: str) -> bool:
    reserved = keyword.iskeyword(name) or name == "self"
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and not reserved


def write(
    path: str,
    model: Model,
    head: Head,
    serving_input: ServingInput,
    *,
    member_logits: bool,
    last_layers: bool,
) -> None:
    """Saves `model` with a signature for `tf.Example`s, one for raw tensors, and those asked for."""
    features = serving_input.features
    names, specs = input_names(features), raw_specs(features)

    # The members are traced once, and each signature calls that trace for the part it returns.
    @tf.function(autograph=False, input_signature=[[specs[f.name] for f in features]])
    def forward(columns: Sequence[tf.Tensor]) -> Tensors:
        raw = {f.name: column for f, column in zip(features, columns, strict=True)}
        return model.explain(serving_input.transform(raw), last_layers)

    def from_examples(examples: tf.Tensor) -> Tensors:
        parsed = tf.io.parse_example(examples, {f.name: _parse_spec(f) for f in features})
        columns = [tf.cast(parsed[f.name], f.raw_dtype) for f in features]
        return head.predictions(forward(columns)["logits"])

    def from_raw(choose: Callable[[Tensors], Tensors]) -> Any:
        def signature(**inputs: tf.Tensor) -> Tensors:
            return choose(forward([inputs[names[f.name]] for f in features]))

        named = {names[k]: tf.TensorSpec.from_spec(spec, names[k]) for k, spec in specs.items()}
        return tf.function(signature, autograph=False).get_concrete_function(**named)

    parts = ("logits", "member_logits", "contributions")
    serialized = tf.TensorSpec([None], tf.string, "examples")
    signatures = {
        saved_model.EXAMPLES_SIGNATURE: tf.function(
            from_examples, autograph=False
        ).get_concrete_function(serialized),
        saved_model.RAW_SIGNATURE: from_raw(lambda all_: head.predictions(all_["logits"])),
    }
    if member_logits:
        signatures[saved_model.MEMBERS_SIGNATURE] = from_raw(
            lambda all_: {k: all_[k] for k in parts}
        )
    if last_layers:
        signatures[LAST_LAYER_SIGNATURE] = from_raw(
            lambda all_: {name: value for name, value in all_.items() if name not in parts}
        )
    root = tf.Module()
    root.model, root.transform = model, serving_input.transform
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, path, signatures, options)


def _parse_spec(feature: Feature) -> Any:
    stored, missing = STORAGE[feature.kind]
    default = np.full(feature.shape, missing, object if stored == "string" else stored)
    return tf.io.FixedLenFeature(feature.shape, tf.as_dtype(stored), default)
