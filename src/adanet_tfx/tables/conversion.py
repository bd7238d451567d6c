"""Turns text cells into typed values, or says which cell stands in the way."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx.errors import InputError
from adanet_tfx.tables import dates, numerals, spellings
from adanet_tfx.tables.layout import Column, Notation
from adanet_tfx.tables.masks import mask
from adanet_tfx.tables.names import Names
from adanet_tfx.tables.source import Block, Source


class Rows:
    """A block of a table. Each distinct cell of a column is parsed once."""

    def __init__(
        self,
        block: Block,
        source: Source,
        names: Names,
        notations: Mapping[Column, Notation | None],
    ) -> None:
        self._block, self._source, self._names, self._notations = block, source, names, notations
        self._converted: dict[Column, pa.Array] = {}

    def __len__(self) -> int:
        return len(self._block.numbers)

    def text(self, name: str) -> pa.Array:
        cells = self._block.cells.get(self._names.find(name) or name)
        return pa.repeat("", len(self)) if cells is None else cells

    def values(self, column: Column, *, strict: bool = True) -> pa.Array:
        """Returns float32, int64 or strings, as `features.STORAGE` has it, with nulls.

        Unless `strict`, a cell that cannot be converted is null and no error.
        """
        if column in self._converted:
            return self._converted[column]
        encoded = self.text(column.name).dictionary_encode()
        present = column.is_present(encoded.dictionary)
        texts = encoded.dictionary.filter(present)
        if column.kind == "category":
            distinct = _categories(texts, column)
        else:
            distinct = self._quantities(texts, column, strict)
        positions = mask(present).cumsum() - 1
        values = distinct.take(pc.if_else(present, positions, None).take(encoded.indices))
        if strict:
            self._converted[column] = values
        return values

    def refuse(self, name: str, wrong: pa.Array, complaint: str) -> None:
        """Raises an error about the first row, if any, for which `wrong` is true."""
        if mask(wrong).any():
            row = int(mask(wrong).argmax())
            place, cell = self._source.place(self._block.numbers[row]), self.text(name)[row].as_py()
            raise InputError(f'{place}: column "{name}" holds "{cell:.60}"{complaint}')

    def _quantities(self, texts: pa.Array, column: Column, strict: bool) -> pa.Array:
        def refuse(wrong: pa.Array, complaint: str) -> None:
            if strict and mask(wrong).any():
                cells = pc.is_in(self.text(column.name), texts.filter(wrong))
                self.refuse(column.name, cells, complaint)

        is_date = column.kind == "date"
        notation = self._notations[column]
        if notation is not None:
            parsed = dates.readings(texts)[notation] if is_date else numerals.read(texts, notation)
        else:
            (one, first), (other, second) = (dates if is_date else numerals).readings(texts).items()
            option = "dates" if is_date else "decimal"
            refuse(
                pc.not_equal(first, second),
                f', which can be read in two ways. Set format.{option} to "{one}" or "{other}".',
            )
            parsed = pc.coalesce(first, second)
        refuse(
            parsed.is_null(),
            f" where {'dates' if is_date else 'numbers'} are expected. Correct it, list it under "
            "format.missing, or make the column a category under columns.types.",
        )
        if column.kind == "float":
            return numerals.to_floats(parsed)
        return dates.to_text(parsed) if is_date else numerals.to_integers(parsed)


def _categories(texts: pa.Array, column: Column) -> pa.Array:
    texts = spellings.composed(pc.utf8_rtrim(texts, "\0"))  # fixed-width exports pad with NUL
    if column.digits:
        texts = pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1")
        padded = pc.utf8_lpad(texts, column.digits, "0")
        texts = pc.if_else(pc.ascii_is_decimal(texts), padded, texts)
    if column.values:
        known = spellings.respell(texts.to_pylist(), column.values)
        texts = pc.coalesce(pa.array(known, pa.string()), texts)
    return texts
