"""The winning ensemble as a SavedModel that needs nothing but TensorFlow."""

import keyword
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.data.encoder import Encoder
from adanet_tfx.ensemble.base import Ensemble, last_layer
from adanet_tfx.features import STORAGE, Feature
from adanet_tfx.search.settings import Settings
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

    def __init__(self, ensemble: Ensemble, settings: Settings) -> None:
        super().__init__(name="adanet")
        self._ensemble, self._encoder, self._settings = ensemble, settings.encoder, settings
        self._subnetworks = [member.subnetwork for member in with_dependencies(ensemble.members)]
        self.head, self.passes_through = settings.head, type(settings.encoder) is Encoder

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._encoder.features or ()

    def __call__(self, raw: Mapping[str, tf.Tensor]) -> Tensors:
        return self.predictions(self.members(raw))

    def members(self, raw: Mapping[str, tf.Tensor]) -> dict[str, Outputs]:
        typed = {f.name: tf.cast(raw[f.name], f.raw_dtype) for f in self.features}
        return run_members(self._ensemble.members, self._encoder(typed), typed)

    def predictions(self, outputs: Mapping[str, Outputs]) -> Tensors:
        found = self.head.predictions(self._ensemble.logits(outputs))
        for ensembler in self._settings.ensemblers:
            found |= ensembler.predictions([outputs[m.name] for m in self._ensemble.members])
        return found

    def explain(self, outputs: Mapping[str, Outputs]) -> Tensors:
        """Returns the logits, and the parts that they are made of."""
        return {
            "logits": self._ensemble.logits(outputs),
            "member_logits": tf.stack([outputs[m.name].logits for m in self._ensemble.members], 1),
            "contributions": tf.stack(self._ensemble.contributions(outputs), axis=1),
        }

    def served(self, raw: Mapping[str, tf.Tensor]) -> dict[str, Tensors]:
        """Returns the outputs of `predict`, and of each further signature that was asked for."""
        outputs = self.members(raw)
        found = {saved_model.RAW_SIGNATURE: self.predictions(outputs)}
        if self._settings.export_subnetwork_logits:
            found[saved_model.MEMBERS_SIGNATURE] = self.explain(outputs)
        if self._settings.export_subnetwork_last_layer:
            names = [member.name for member in self._ensemble.members]
            found[LAST_LAYER_SIGNATURE] = {name: last_layer(outputs[name]) for name in names}
        return found


def raw_specs(features: Sequence[Feature]) -> dict[str, tf.TensorSpec]:
    return {f.name: tf.TensorSpec([None, *f.shape], f.raw_dtype) for f in features}


def input_names(inputs: Collection[str]) -> dict[str, str]:
    """Returns a signature's name for each input: its own, made an identifier where it is not."""
    # TensorFlow tells them apart in lower case.
    owners = {given.lower(): given for given in reversed(list(inputs)) if _is_usable(given)}
    names = {}
    for given in inputs:
        name = re.sub(r"[^A-Za-z0-9]", "_", given)
        name = name if name[:1].isalpha() else f"arg_{name}"
        while not _is_usable(name) or owners.setdefault(name.lower(), given) != given:
            name += "_"
        names[given] = name
    return names


def _is_usable(name: str) -> bool:
    reserved = keyword.iskeyword(name) or name == "self"
    return bool(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)) and not reserved


def write(path: str, model: Model, serving_input: ServingInput) -> None:
    """Saves `model` with signatures for `tf.Example`s and raw tensors, and those asked for."""
    features, specs = serving_input.features, raw_specs(serving_input.features)

    # The members are traced once, and each signature calls that trace for the part it returns.
    @tf.function(autograph=False, input_signature=[list(specs.values())])
    def forward(columns: Sequence[tf.Tensor]) -> dict[str, Tensors]:
        return model.served(serving_input.transform(dict(zip(specs, columns, strict=True))))

    # Where nothing reads the marker of a missing integer, it would be taken for a number.
    strict = serving_input.transform is dict and model.passes_through

    def from_examples(examples: tf.Tensor) -> Tensors:
        parsed = tf.io.parse_example(examples, {f.name: _parse_spec(f, strict) for f in features})
        columns = [tf.cast(_one_per_row(parsed[f.name], f), f.raw_dtype) for f in features]
        predictions: Tensors = forward(columns)[saved_model.RAW_SIGNATURE]
        # TFMA finds the class of a text label in this output.
        return predictions | {
            f"{part.prefix}all_classes": tf.tile([part.head.classes], [tf.size(examples), 1])
            for part in model.head.parts
            if part.head.classes
        }

    found = signatures(lambda raw: forward([raw[name] for name in specs]), specs)
    serialized = {"examples": tf.TensorSpec([None], tf.string)}
    found[saved_model.EXAMPLES_SIGNATURE] = _signature(
        lambda inputs: from_examples(**inputs), serialized
    )
    save(path, found, model, serving_input.transform)


def signatures(
    forward: Callable[[Tensors], Mapping[str, Tensors]], specs: Mapping[str, tf.TensorSpec]
) -> dict[str, Any]:
    """Returns a signature for each group of outputs that `forward` has."""
    groups = _signature(forward, specs).structured_outputs
    return {
        group: _signature(lambda inputs, group=group: forward(inputs)[group], specs)
        for group in groups
    }


def graph(model: Model) -> tf.Graph:
    return _signature(model.__call__, raw_specs(model.features)).graph


def save(path: str, signatures: Mapping[str, Any], model: Model, transform: Any) -> None:
    root = tf.Module()
    root.model, root.transform = model, transform
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, path, dict(signatures), options)


def _signature(function: Callable[..., Any], specs: Mapping[str, tf.TensorSpec]) -> Any:
    names = input_names(specs)

    def signature(**inputs: tf.Tensor) -> Any:
        return function({given: inputs[name] for given, name in names.items()})

    named = {name: tf.TensorSpec.from_spec(specs[given], name) for given, name in names.items()}
    return tf.function(signature, autograph=False).get_concrete_function(**named)


def _parse_spec(feature: Feature, strict: bool) -> Any:
    stored, missing = STORAGE[feature.kind]
    if strict and feature.kind == "integer":
        return tf.io.FixedLenFeature(feature.shape, tf.as_dtype(stored))
    # CsvExampleGen writes a blank cell as an empty list, which FixedLenFeature refuses.
    return tf.io.FixedLenSequenceFeature(feature.shape, tf.as_dtype(stored), True, missing)


def _one_per_row(parsed: tf.Tensor, feature: Feature) -> tf.Tensor:
    if parsed.shape.rank == 1 + len(feature.shape):
        return parsed
    padding = [[0, 0], [0, 1 - tf.shape(parsed)[1]], *[[0, 0]] * len(feature.shape)]
    marker = tf.constant(STORAGE[feature.kind][1], parsed.dtype)
    return tf.reshape(tf.pad(parsed, padding, constant_values=marker), [-1, *feature.shape])
