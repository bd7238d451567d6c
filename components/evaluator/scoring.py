"""A model's logits, and the labels to hold them against, for a batch of raw rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx import metrics
from adanet_tfx.features import MISSING_INTEGER
from adanet_tfx.metrics import Array
from adanet_tfx.model_card import HeadCard, ModelCard
from adanet_tfx.saved_model import Arrays, ExportedModel


@dataclass(frozen=True, kw_only=True)
class Truth:
    """One head's labels for a batch.

    Attributes:
        usable: Rows with a label that the head knows and a weight above zero.
        unknown: Rows whose label is not among the head's classes.
    """

    targets: Array
    weights: Array
    usable: Array
    unknown: Array


def truth(head: HeadCard, columns: Arrays) -> Truth:
    labels = columns[head.name]
    rows = len(labels)
    present = ~is_missing(labels).reshape(rows, -1).any(axis=1)
    if head.task in ("binary", "multiclass"):
        classes = head.classes or tuple(map(str, range(max(head.logits_dimension, 2))))
        labels = _class_indices(labels, classes)
    targets = labels.astype(np.float64).reshape(rows, -1)
    known = np.isfinite(targets).all(axis=1)
    weights = np.ones(rows)
    if head.weight_column is not None:
        weights = columns[head.weight_column].astype(np.float64)
    usable = present & known & np.isfinite(weights) & (weights > 0)
    return Truth(targets=targets, weights=weights, usable=usable, unknown=present & ~known)


def is_missing(values: Array) -> Array:
    if values.dtype == object:
        return np.asarray(values == b"")
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == MISSING_INTEGER)


def _class_indices(labels: Array, classes: Sequence[str]) -> Array:
    """Each label's position in `classes`, or NaN. Numbers match by value: "1" is 1 and 1.0."""
    if labels.dtype == object:
        values, known = pa.array(labels, pa.binary()), pa.array(classes, pa.binary())
    else:
        numbers = pd.to_numeric(list(classes), errors="coerce")
        precision = np.result_type(labels, np.float32)
        values, known = pa.array(labels.astype(precision)), pa.array(numbers.astype(precision))
    return np.asarray(pc.index_in(values, value_set=known).to_numpy(zero_copy_only=False), float)


def outputs(model: ExportedModel, columns: Arrays) -> Arrays:
    """What `ExportedModel.explain` returns; only `logits`, if the export hides its members."""
    try:
        return model.explain(columns)
    except KeyError:  # No such signature.
        return {"logits": joined_logits(model.card, model.predict(columns))}


def joined_logits(card: ModelCard, predictions: Arrays) -> Array:
    if len(card.heads) == 1:
        return predictions["logits"]
    return np.hstack([predictions[f"{head.name}/logits"] for head in card.heads])


def by_head(card: ModelCard, logits: Array) -> Iterator[tuple[HeadCard, Array]]:
    ends = np.cumsum([head.logits_dimension for head in card.heads])
    return zip(card.heads, np.split(logits, ends[:-1], axis=1), strict=True)


def constant_logits(card: ModelCard, rows: int) -> Array:
    heads = [head.constant_logits or [0.0] * head.logits_dimension for head in card.heads]
    return np.tile(np.concatenate(heads), (rows, 1))


def without_each_member(card: ModelCard, explained: Arrays) -> Iterator[Array]:
    """The ensemble's logits with one member gone, and its weight shared among the others.

    Merely dropping a term would shrink the logits, and make a redundant member look vital.
    """
    if "contributions" not in explained:
        return
    logits, contributions = explained["logits"].astype(np.float64), explained["contributions"]
    together = contributions.sum(axis=1, dtype=np.float64)
    weights = np.abs([member.weight for member in card.members])
    for index in range(len(weights)):
        if others := np.delete(weights, index).sum():
            yield logits - together + (together - contributions[:, index]) * weights.sum() / others
        else:
            yield constant_logits(card, len(logits))


def loss(card: ModelCard, logits: Array, truths: Sequence[Truth]) -> float:
    """The model's loss on rows in memory."""
    total = 0.0
    for (head, part), known in zip(by_head(card, logits), truths, strict=True):
        if (rows := known.usable).any():
            losses = metrics.row_losses(head.task, part[rows], known.targets[rows])
            total += head.loss_weight * float(np.average(losses, weights=known.weights[rows]))
    return total
