"""Writes a SavedModel, with its card."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from etils import epath

from adanet_tfx import files
from adanet_tfx.export import constants, signatures
from adanet_tfx.export.model import Model, ServingInput
from adanet_tfx.interop.tf_estimator import receivers
from adanet_tfx.model_card import CARD_PATH, ModelCard
from adanet_tfx.search.state import SavedIteration
from adanet_tfx.subnetwork.member import with_dependencies

# What the model is to take: by default its raw features; a function is a receiver's.
Serving = ServingInput | Callable[[], Any] | None


def write(path: epath.Path, model: Model, saved: SavedIteration, serving: Serving) -> None:
    root = tf.Module()
    root.model = model
    with contextlib.ExitStack() as scratch, constants.exporting():
        if callable(serving):
            features = model.features
            root.transform, found = scratch.enter_context(receivers.behind(model, serving))
        else:
            serving = serving or ServingInput(features=model.features, transform=dict)
            features = tuple(serving.features)
            root.transform, found = serving.transform, signatures.standard(model, serving)
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(path), found, options)
    card = ModelCard(
        model_id=saved.model_id,
        features=features,
        input_names=signatures.input_names([feature.name for feature in features]),
        heads=model.head.cards(saved.constant_logits),
        members=model.ensemble.describe(),
        parameters=sum(m.report.parameters for m in with_dependencies(model.ensemble.members)),
    )
    files.write_record(path / CARD_PATH, card)


def new_version(base: epath.Path, fill: Callable[[epath.Path], None]) -> str:
    """Has `fill` write a folder, which then appears under `base`, named by the time."""
    version = int(time.time())
    while (base / str(version)).exists():
        version += 1
    staged = base / f"temp-{version}"
    try:
        fill(staged)
        return str(staged.rename(base / str(version)))
    finally:
        staged.rmtree(missing_ok=True)
