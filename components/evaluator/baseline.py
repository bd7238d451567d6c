"""Which earlier models the candidate can be compared with."""

import os
from dataclasses import dataclass

import tensorflow as tf

from adanet_tfx import saved_model
from adanet_tfx.components.evaluator.sample import same_storage
from adanet_tfx.features import Feature
from adanet_tfx.model_card import CARD_PATH, HeadCard, ModelCard


@dataclass(frozen=True, kw_only=True)
class Rival:
    """An earlier model. `misfit` says why it cannot be measured on today's rows, if it cannot."""

    path: str
    model_id: str
    card: ModelCard | None
    misfit: str | None


def examine(path: str, candidate: ModelCard, columns: dict[str, Feature]) -> Rival:
    if not tf.io.gfile.exists(os.path.join(path, CARD_PATH)):
        misfit = f"it has no {CARD_PATH}, so adanet-tfx did not export it"
        return Rival(path=path, model_id=path, card=None, misfit=misfit)
    card = saved_model.read_card(path)
    heads = {head.name: head for head in card.heads}
    problems = [
        *(_head_misfit(heads.get(head.name), head) for head in candidate.heads),
        *(_feature_misfit(feature, columns.get(feature.name)) for feature in card.features),
    ]
    found = [problem for problem in problems if problem]
    return Rival(path=path, model_id=card.model_id, card=card, misfit="; ".join(found[:5]) or None)


def _head_misfit(old: HeadCard | None, new: HeadCard) -> str | None:
    if old is None:
        return f'it does not predict "{new.name}"'
    if old.classes and new.classes:
        added = [name for name in new.classes if name not in old.classes]
        return f'it does not know the class "{added[0]}" of "{new.name}"' if added else None
    if (old.task, old.logits_dimension) != (new.task, new.logits_dimension):
        return (
            f'it treats "{new.name}" as {old.task} with {old.logits_dimension} outputs, '
            f"and not as {new.task} with {new.logits_dimension}"
        )
    return None


def _feature_misfit(feature: Feature, column: Feature | None) -> str | None:
    if column is None:
        return f'it needs the feature "{feature.name}", which the eval rows lack'
    if not same_storage(feature, column):
        return f'it takes "{feature.name}" as {feature.kind}, which is now {column.kind}'
    return None
