"""Finds the table in a grid of cells, such as a spreadsheet or its export."""

import abc
import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from adanet_tfx.errors import InputError
from adanet_tfx.tables.masks import matches
from adanet_tfx.tables.names import fold
from adanet_tfx.tables.source import Block, Source, check_header

HEAD_ROWS = 100
UNNAMED = re.compile(r"Unnamed: \d+")  # as pandas has it, so that its exports are recognised too
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)

Strip = tuple[list[pa.Array], NDArray[np.int64]]


def names_found(row: Sequence[str], expected: Collection[str]) -> int:
    return len({fold(cell) for cell in row} & {fold(name) for name in expected})


class Grid(Source):
    """A source whose table may have titles above it and empty rows and columns around it."""

    def __init__(self, path: str, head: Sequence[Sequence[str]], expected: Collection[str]) -> None:
        """Takes the grid's first rows, and some names that its header should hold."""
        super().__init__(path)
        rows = [[cell.strip() for cell in row] for row in head]
        index = _header_index(rows, expected)
        cells = rows[index] if rows else []
        named = max((i for i, cell in enumerate(cells, 1) if cell), default=0)
        self.header_number = index + 1
        self.names = [cell or f"Unnamed: {i}" for i, cell in enumerate(cells[:named])]
        check_header(self.place(self.header_number), self.names)

    @abc.abstractmethod
    def strips(self) -> Iterator[Strip]:
        """Yields the grid from its top, as text columns with their rows' numbers."""

    def blocks(self) -> Iterator[Block]:
        if not self.names:
            return
        first = next((name for name in self.names if not UNNAMED.fullmatch(name)), self.names[0])
        totals, block = 0, None
        for columns, numbers in self.strips():
            columns = [pc.utf8_trim_whitespace(column) for column in columns]
            filled = np.stack([pc.binary_length(column).to_numpy() > 0 for column in columns])
            kept = filled.any(axis=0) & (numbers > self.header_number)
            if (spilled := kept & filled[len(self.names) :].any(axis=0)).any():
                raise self.too_many_cells(numbers[spilled][0])
            if not kept.all():
                columns = [column.filter(pa.array(kept)) for column in columns]
            if kept.any():
                cells = dict(zip(self.names, columns, strict=False))
                block = Block(cells=cells, numbers=numbers[kept])
                totals += matches(cells[first], f"(?i){_TOTAL.pattern}").sum()
                yield block
        if block and totals == 1 and _TOTAL.fullmatch(block.cells[first][-1].as_py()):
            raise InputError(
                f"{self.place(block.numbers[-1])} is a total of the rows above it. Remove it."
            )

    def too_many_cells(self, number: int) -> InputError:
        return InputError(
            f"{self.place(number)} has more cells than the header's {len(self.names)}. "
            "Quote the cell that holds a separator, or name the extra column."
        )


def _header_index(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """Returns the first row that is about as full as any, among those with an expected name."""
    wanted = {fold(name) for name in expected}
    candidates = [i for i, row in enumerate(rows) if not wanted.isdisjoint(map(fold, row))]
    filled = {i: sum(map(bool, rows[i])) for i in candidates or range(len(rows))}
    most = max(filled.values(), default=0)
    enough = most - 1 if most > 2 else most  # an index column often has no name
    return next((i for i, count in filled.items() if count >= enough), 0)
