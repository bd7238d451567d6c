"""What was learned about a table at training, and is needed to read the next one alike."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx.features import Feature, Kind
from adanet_tfx.records import Record
from adanet_tfx.tables import spellings

# Inside a SavedModel's folder, beside its card.
LAYOUT_PATH = "assets.extra/table.json"

Notation = Literal[".", ",", "month-first", "day-first"]
Task = Literal["binary", "multiclass", "regression"]


@dataclass(frozen=True, kw_only=True)
class Column:
    """How one column's cells become values.

    Attributes:
        notation: The decimal mark or date order, for a file whose own values leave it open.
        values: The spelling that others are brought to: a label's classes, or a no and a yes.
        missing: This column's spellings of a missing value, besides the usual ones.
        digits: Set for codes made of digits: the length of them all, or 1 if it varies. It gives
            `00501` back where a spreadsheet made it `501`, or pandas `501.0`.
        dense: Whether most of its cells were filled, so that an empty column would be a fault.
        worded: Whether it held words only, so that a column of numbers would be a fault.
    """

    name: str
    kind: Kind
    notation: Notation | None = None
    values: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    digits: int | None = None
    dense: bool = False
    worded: bool = False

    def is_present(self, cells: pa.Array) -> pa.Array:
        missing = spellings.is_among(cells, [*spellings.NOTHING, *self.missing])
        if self.kind != "category" or spellings.are_numbers(self.values):
            missing = pc.or_(missing, spellings.is_no_quantity(cells))
        return pc.invert(missing)


@dataclass(frozen=True, kw_only=True)
class Layout(Record):
    """The role and type of every column of a training table.

    Attributes:
        inputs: The columns that the model learns from.
        left_out: The other columns, each with the reason.
    """

    inputs: tuple[Column, ...]
    label: Column
    task: Task
    task_reason: str
    weights: Column | None = None
    left_out: dict[str, str]

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(Feature(name=column.name, kind=column.kind) for column in self.inputs)

    @property
    def classes(self) -> tuple[str, ...]:
        """The label's values in order. Of two, the second is the positive one."""
        return self.label.values

    @property
    def weight(self) -> str | None:
        return self.weights.name if self.weights else None

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that an example holds."""
        return (*self.inputs, self.label, *([self.weights] if self.weights else []))

    def with_classes(self, classes: tuple[str, ...]) -> "Layout":
        if classes == self.classes:
            return self
        return replace(
            self,
            label=replace(self.label, values=classes),
            task="binary" if len(classes) == 2 else "multiclass",
            task_reason=f'the schema gives "{self.label.name}" {len(classes)} classes',
        )
