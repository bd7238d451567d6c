"""What a user may say about a table, where the file alone does not tell."""

import codecs
from typing import Literal

import pydantic

ColumnType = Literal["float", "integer", "category", "date"]


class Format(pydantic.BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """How the files are written. Whatever is left unset is found from each file.

    Attributes:
        decimal: The decimal mark of a column whose own values leave it open, such as `1,234`.
        dates: The order of a column whose own values leave it open, such as `01/02/2024`.
        missing: Further spellings of a missing value.
        sheet: The sheet of a workbook.
    """

    encoding: str | None = None
    separator: str | None = pydantic.Field(default=None, pattern=r"^[\t -!#-~]$")
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    missing: tuple[str, ...] = ()
    sheet: str | None = None

    @pydantic.field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError as error:
            raise ValueError(f'"{name}" is not the name of an encoding') from error


class Columns(pydantic.BaseModel, extra="forbid", frozen=True, coerce_numbers_to_str=True):
    """Which columns the model learns from, and as what.

    Attributes:
        include: Columns to keep although they look like identifiers or constants.
        types: Types that replace the inferred ones. A column named here is kept.
        weight: The column that holds each row's weight in training and in the metrics.
    """

    include: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    types: dict[str, ColumnType] = {}
    weight: str | None = None

    @pydantic.model_validator(mode="after")
    def _one_role_each(self) -> "Columns":
        if both := {*self.include, self.weight} & {*self.drop}:
            raise ValueError(f'"{both.pop()}" is both dropped and used; remove one of the two')
        return self
