"""Runs an exported model from NumPy."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from adanet_tfx import files
from adanet_tfx.model_card import CARD_PATH, ModelCard

EXAMPLES_SIGNATURE = "serving_default"
RAW_SIGNATURE = "predict"
MEMBERS_SIGNATURE = "subnetwork_logits"

Arrays = dict[str, NDArray[Any]]


def read_card(path: str) -> ModelCard:
    return files.read_record(os.path.join(path, CARD_PATH), ModelCard)


class ExportedModel:
    """A SavedModel written by `Estimator.export_saved_model`."""

    def __init__(self, path: str) -> None:
        self.card = read_card(path)
        self._model = tf.saved_model.load(path)

    def predict(self, features: Mapping[str, NDArray[Any]]) -> Arrays:
        """Returns the head's outputs for one array per feature, as `dense_arrays` gives them."""
        return self._call(RAW_SIGNATURE, self._inputs(features))

    def predict_examples(self, serialized: Sequence[bytes]) -> Arrays:
        return self._call(EXAMPLES_SIGNATURE, {"examples": tf.constant(serialized, tf.string)})

    def explain(self, features: Mapping[str, NDArray[Any]]) -> Arrays:
        """Returns `logits` [rows, C], and `member_logits` and `contributions` [rows, members, C].

        The logits are a bias plus the sum of the contributions. The model must have been exported
        with `export_subnetwork_logits`.
        """
        return self._call(MEMBERS_SIGNATURE, self._inputs(features))

    def _inputs(self, features: Mapping[str, NDArray[Any]]) -> dict[str, tf.Tensor]:
        return {key: tf.constant(features[name]) for name, key in self.card.input_names.items()}

    def _call(self, signature: str, inputs: Mapping[str, tf.Tensor]) -> Arrays:
        outputs = self._model.signatures[signature](**inputs)
        return {name: value.numpy() for name, value in outputs.items()}
