"""The standard heads of `tf.estimator`, as ours. They offer their settings only privately."""

from typing import Any

import tensorflow as tf

from adanet_tfx import heads
from adanet_tfx.errors import InputError
from adanet_tfx.interop.tf_estimator import api

_UNSUPPORTED = ("loss_fn", "inverse_link_fn", "thresholds", "classes_for_class_based_metrics")
_METRIC_ALIASES = {"average_loss": "loss", "auc_precision_recall": "pr_auc"}


def convert(head: Any) -> heads.Head:
    api.require(f"{head!r} is not an adanet_tfx head, and a tf.estimator head")
    converted: heads.Head
    if type(head) is tf.estimator.MultiHead:
        converted = heads.MultiHead(list(map(_single, head._heads)), head._head_weights or None)
    else:
        converted = _single(head)
    converted.metric_aliases = _METRIC_ALIASES
    return converted


def _single(head: Any) -> heads.SingleHead:
    kind, stock = type(head), tf.estimator
    standard = (stock.BinaryClassHead, stock.MultiClassHead, stock.MultiLabelHead)
    if kind not in (*standard, stock.RegressionHead):
        raise InputError(
            f"The head {kind.__name__} is not supported. Use a BinaryClassHead, MultiClassHead, "
            "MultiLabelHead, RegressionHead or MultiHead, ours or tf.estimator's."
        )
    refused = [option for option in _UNSUPPORTED if getattr(head, f"_{option}", None)]
    if head._loss_reduction != "sum_over_batch_size":
        refused.append("loss_reduction")
    if kind is stock.MultiLabelHead and head._label_vocabulary:
        refused.append("label_vocabulary")
    if getattr(head._weight_column, "normalizer_fn", None):
        refused.append("weight_column.normalizer_fn")
    if refused:
        raise InputError(f"{kind.__name__}'s {', '.join(refused)} cannot be honoured.")

    weight_column = getattr(head._weight_column, "key", head._weight_column)
    common = {"name": head.name or "label", "weight_column": weight_column}
    if kind is stock.RegressionHead:
        return heads.RegressionHead(head.logits_dimension, **common)
    if kind is stock.MultiLabelHead:
        return heads.MultiLabelHead(head.logits_dimension, **common)
    common["label_vocabulary"] = head._label_vocabulary
    if kind is stock.BinaryClassHead:
        return heads.BinaryClassHead(**common)
    return heads.MultiClassHead(head.logits_dimension, **common)
