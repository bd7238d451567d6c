"""Excel workbooks."""

import io
import itertools
import re
import zipfile
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits, locations
from adanet_tfx.tables.grid import HEAD_ROWS, Grid, Strip, names_found
from adanet_tfx.tables.options import Format
from adanet_tfx.tables.source import block_rows

_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')


class Workbook(Grid):
    """The one visible sheet that has the expected columns, or the sheet that was asked for."""

    def __init__(self, path: str, expected: Collection[str], options: Format) -> None:
        book = _open(path)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet is not None:
            if options.sheet not in book.sheet_names:
                raise InputError(
                    f'{path} has no sheet "{options.sheet}". Set format.sheet to one of: '
                    f"{', '.join(book.sheet_names)}."
                )
            names = [options.sheet]
        heads = {
            n: list(itertools.islice(_rows(book.get_sheet_by_name(n)), HEAD_ROWS)) for n in names
        }
        found = {
            name: max((names_found(row, expected) for row in head), default=-1)
            for name, head in heads.items()
        }
        self._sheet, *others = (name for name in names if found[name] == max(found.values()))
        if others and found[self._sheet] > 0:
            raise InputError(
                f'{path}: the sheets "{self._sheet}" and "{others[0]}" could both be the table. '
                "Set format.sheet."
            )
        super().__init__(path, heads[self._sheet], expected)

    def place(self, number: int) -> str:
        return f'{self.path}, sheet "{self._sheet}", row {number}'

    def strips(self) -> Iterator[Strip]:
        rows, start = _rows(_open(self.path).get_sheet_by_name(self._sheet)), 1
        while strip := list(itertools.islice(rows, block_rows(len(self.names)))):
            columns = [pa.array(cells, pa.string()) for cells in zip(*strip, strict=True)]
            yield columns, np.arange(start, start + len(strip))
            start += len(strip)


def _open(path: str) -> CalamineWorkbook:
    with locations.open_unpacked(path) as stream:
        content = stream.read()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.check_expansion(path, packed=len(content), unpacked=unpacked)
        for part in archive.infolist():
            if last := _LAST_CELL.search(archive.open(part).read(4096)):
                width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(last[1])))
                if width * int(last[2]) > limits.MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches {(last[1] + last[2]).decode()}, and the "
                        f"limit is {limits.MAX_SHEET_CELLS:,} cells. Save the table as CSV."
                    )
    return CalamineWorkbook.from_filelike(io.BytesIO(content))


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    return ([_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.height else ()))


def _text(cell: Any) -> str:
    """Excel stores every number as a float, and shows the whole ones with no point."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
