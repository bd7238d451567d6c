"""The winning ensemble as one module, from raw features to predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.data.encoder import Encoder
from adanet_tfx.ensemble.base import Ensemble, last_layer
from adanet_tfx.features import Feature
from adanet_tfx.search.settings import Settings
from adanet_tfx.subnetwork.base import Outputs
from adanet_tfx.subnetwork.member import run_members, with_dependencies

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
        self.ensemble, self._encoder, self._settings = ensemble, settings.encoder, settings
        self._subnetworks = [member.subnetwork for member in with_dependencies(ensemble.members)]
        self.head, self.passes_through = settings.head, type(settings.encoder) is Encoder

    @property
    def features(self) -> tuple[Feature, ...]:
        return self._encoder.features or ()

    def __call__(self, raw: Mapping[str, tf.Tensor]) -> Tensors:
        return self.predictions(self.members(raw))

    def members(self, raw: Mapping[str, tf.Tensor]) -> dict[str, Outputs]:
        typed = {f.name: tf.cast(raw[f.name], f.raw_dtype) for f in self.features}
        return run_members(self.ensemble.members, self._encoder(typed), typed)

    def predictions(self, outputs: Mapping[str, Outputs]) -> Tensors:
        found = self.head.predictions(self.ensemble.logits(outputs))
        for ensembler in self._settings.ensemblers:
            found |= ensembler.predictions([outputs[m.name] for m in self.ensemble.members])
        return found

    def explain(self, outputs: Mapping[str, Outputs]) -> Tensors:
        """Returns the logits, and the parts that they are made of."""
        return {
            "logits": self.ensemble.logits(outputs),
            "member_logits": tf.stack([outputs[m.name].logits for m in self.ensemble.members], 1),
            "contributions": tf.stack(self.ensemble.contributions(outputs), axis=1),
        }

    def served(self, raw: Mapping[str, tf.Tensor]) -> dict[str, Tensors]:
        """Returns the outputs of `predict`, and of each further signature that was asked for."""
        outputs = self.members(raw)
        found = {saved_model.RAW_SIGNATURE: self.predictions(outputs)}
        if self._settings.export_subnetwork_logits:
            found[saved_model.MEMBERS_SIGNATURE] = self.explain(outputs)
        if self._settings.export_subnetwork_last_layer:
            names = [member.name for member in self.ensemble.members]
            found[LAST_LAYER_SIGNATURE] = {name: last_layer(outputs[name]) for name in names}
        return found
