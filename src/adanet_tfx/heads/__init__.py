"""Heads: what the logits mean, and the loss that they are trained and mixed on."""

from adanet_tfx.heads.base import Head, MultiHead, Part, SingleHead
from adanet_tfx.heads.classification import BinaryClassHead, MultiClassHead, MultiLabelHead
from adanet_tfx.heads.regression import RegressionHead

__all__ = [
    "BinaryClassHead",
    "Head",
    "MultiClassHead",
    "MultiHead",
    "MultiLabelHead",
    "Part",
    "RegressionHead",
    "SingleHead",
]
