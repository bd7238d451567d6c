"""A SavedModel's signatures, and the names of their inputs."""

import keyword
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.export import parsing
from adanet_tfx.export.model import Model, ServingInput, Tensors
from adanet_tfx.features import Feature

Specs = Mapping[str, tf.TensorSpec]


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


def standard(model: Model, serving_input: ServingInput) -> dict[str, Any]:
    """Returns the signatures for `tf.Example`s and for raw tensors, and those asked for."""
    features, specs = serving_input.features, raw_specs(serving_input.features)

    # The members are traced once, and each signature calls that trace for the part it returns.
    @tf.function(autograph=False, input_signature=[list(specs.values())])
    def traced(columns: Sequence[tf.Tensor]) -> dict[str, Tensors]:
        return model.served(serving_input.transform(dict(zip(specs, columns, strict=True))))

    def forward(raw: Tensors) -> Any:
        return traced([raw[name] for name in specs])

    # Where nothing reads the marker of a missing integer, it would be taken for a number.
    strict = serving_input.transform is dict and model.passes_through

    def from_examples(inputs: Tensors) -> Tensors:
        raw = parsing.parse(inputs["examples"], features, require_integers=strict)
        predictions: Tensors = forward(raw)[saved_model.RAW_SIGNATURE]
        # TFMA finds the class of a text label in this output.
        count = tf.size(inputs["examples"])
        return predictions | {
            f"{part.prefix}all_classes": tf.tile([part.head.classes], [count, 1])
            for part in model.head.parts
            if part.head.classes
        }

    serialized = {"examples": tf.TensorSpec([None], tf.string)}
    groups = traced.get_concrete_function().structured_outputs
    return {
        **{group: of_group(forward, group, specs) for group in groups},
        saved_model.EXAMPLES_SIGNATURE: of(from_examples, serialized),
    }


def of_group(forward: Callable[[Tensors], Mapping[str, Tensors]], group: str, specs: Specs) -> Any:
    """Returns a signature for one of the groups of outputs that `forward` has."""
    return of(lambda inputs: forward(inputs)[group], specs)


def of(function: Callable[[Tensors], Any], specs: Specs) -> Any:
    names = input_names(specs)

    def signature(**inputs: tf.Tensor) -> Any:
        return function({given: inputs[name] for given, name in names.items()})

    named = {name: tf.TensorSpec.from_spec(specs[given], name) for given, name in names.items()}
    return tf.function(signature, autograph=False).get_concrete_function(**named)


def graph(model: Model) -> tf.Graph:
    return of(model.__call__, raw_specs(model.features)).graph
