"""What an exported model says about itself, readable without TensorFlow."""

from dataclasses import dataclass
from typing import Literal

from adanet_tfx.features import Feature
from adanet_tfx.records import Record
from adanet_tfx.reports import MemberReport

Task = Literal["binary", "multiclass", "multilabel", "regression"]

# Inside the SavedModel's folder. TensorFlow Serving leaves assets.extra alone.
CARD_PATH = "assets.extra/adanet.json"


@dataclass(frozen=True, kw_only=True)
class HeadCard:
    """One objective of a model. Heads take consecutive columns of the logits, in order.

    Attributes:
        name: The label's key. With several heads, a head's outputs are named `{name}/{output}`.
        classes: The label's spelling of each class, in order; a binary head's second is positive.
        weight_column: The feature that holds example weights.
        loss_weight: This head's share of the model's loss.
        constant_logits: The best constant prediction on the rows that the search saw.
    """

    name: str
    task: Task
    logits_dimension: int
    classes: tuple[str, ...] = ()
    weight_column: str | None = None
    loss_weight: float = 1.0
    constant_logits: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ModelCard(Record):
    """An exported model's inputs, heads and members.

    Attributes:
        input_names: For each feature, the name of its tensor in the `predict` signature.
    """

    model_id: str
    features: tuple[Feature, ...]
    input_names: dict[str, str]
    heads: tuple[HeadCard, ...]
    members: tuple[MemberReport, ...]
    parameters: int
