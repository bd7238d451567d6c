"""The one reader behind training and prediction.

A table is read twice. The first pass profiles every column, since types and notations follow from
whole columns; the second converts it, a block at a time.
"""

import contextlib
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits, locations
from adanet_tfx.tables.conversion import Rows
from adanet_tfx.tables.delimited import Delimited
from adanet_tfx.tables.layout import Column, Notation
from adanet_tfx.tables.names import Names
from adanet_tfx.tables.options import Format
from adanet_tfx.tables.profile import Profile
from adanet_tfx.tables.source import Block, Source, tall
from adanet_tfx.tables.typed_files import JsonLines, Parquet
from adanet_tfx.tables.workbook import Workbook

_DECIMAL_MARKS: tuple[Notation, ...] = (".", ",")
_DATE_ORDERS: tuple[Notation, ...] = ("month-first", "day-first")


class TableFile:
    """A file and the profiles of its columns."""

    def __init__(self, path: str, expected: Collection[str], options: Format) -> None:
        self.path, self.rows, self._options = path, 0, options
        self.profiles: dict[str, Profile] = defaultdict(Profile)
        with _naming(path):
            self.source = _open(path, expected, options)
        for block in self._blocks():
            self.rows += len(block.numbers)
            for name, cells in block.cells.items():
                self._check_size(name, block)
                self.profiles[name].add(cells, options.missing)
        self.names = Names(self.profiles or self.source.names)
        for name in self.profiles.keys() - set(map(self.names.find, expected)):
            self.profiles[name].shrink()
        self._shown = {
            found.notation(among)
            for found in self.profiles.values()
            if found.filled in (found.numbers, found.dates)
            for among in (_DECIMAL_MARKS, _DATE_ORDERS)
        }

    def require(self, names: Iterable[str]) -> None:
        if absent := [name for name in names if self.names.find(name) is None]:
            more = f" Also missing: {', '.join(absent[1:]):.400}." if absent[1:] else ""
            raise InputError(f"{self.path} {self.names.lacks(absent[0])}{more}")

    def read(self, columns: Sequence[Column]) -> Iterator[Rows]:
        notations = {column: self.notation(column) for column in columns}
        for block in self._blocks():
            yield Rows(block, self.source, self.names, notations)

    def notation(self, column: Column) -> Notation | None:
        """Returns the decimal mark or date order of `column` here, from the nearest evidence."""
        name = self.names.find(column.name)
        if name is None or column.kind == "category":
            return None
        is_date = column.kind == "date"
        among = _DATE_ORDERS if is_date else _DECIMAL_MARKS
        elsewhere = self._shown.intersection(among)
        evidence: tuple[Notation | None, ...] = (
            self.profiles[name].notation(among),
            "." if self.source.stores_numbers and not is_date else None,
            self._options.dates if is_date else self._options.decimal,
            elsewhere.pop() if len(elsewhere) == 1 else None,
            "." if self.source.separator == "," and not is_date else None,
            column.notation,
        )
        return next(filter(None, evidence), None)

    def _blocks(self) -> Iterator[Block]:
        with _naming(self.path):
            yield from tall(self.source.blocks())

    def _check_size(self, name: str, block: Block) -> None:
        too_long = pc.binary_length(block.cells[name]).to_numpy() > limits.MAX_CELL_BYTES
        if too_long.any():
            place = self.source.place(block.numbers[too_long.argmax()])
            raise InputError(
                f'{place}: column "{name}" has a cell above the limit of '
                f"{limits.MAX_CELL_BYTES:,} bytes. Export the table without that column."
            )


class Table:
    """Files that are read as one table, though each may have its own dialect and column order."""

    def __init__(self, files: Iterable[TableFile]) -> None:
        self.files = [file for file in files if file.rows]
        self.rows = sum(file.rows for file in self.files)
        self.warnings = [warning for file in self.files for warning in file.source.warnings]
        self.profiles: dict[str, Profile] = {}
        self.names = Names()
        for file in self.files:
            for name, found in file.profiles.items():
                same = self.names.find(name)
                if same is None or same in file.profiles:
                    same = name
                self.profiles.setdefault(same, Profile()).merge(found)
            self.names = Names(self.profiles)

    @classmethod
    def open(cls, paths: Iterable[str], *, expected: Collection[str], options: Format) -> "Table":
        """Profiles the files. Some `expected` names tell the header from titles above it."""
        return cls(TableFile(path, expected, options) for path in paths)

    def profile(self, name: str) -> Profile:
        """Returns an empty profile if there is no such column."""
        return self.profiles.get(self.names.find(name) or "", Profile())

    def absences(self, names: Iterable[str]) -> dict[str, str]:
        """Returns a message for each of `names` that some file lacks."""
        return {
            name: f"{file.path} {file.names.lacks(name)}"
            for name in names
            for file in reversed(self.files)
            if file.names.find(name) is None
        }

    def require(self, names: Iterable[str]) -> None:
        names = list(names)
        for file in self.files:
            file.require(names)

    def read(self, columns: Sequence[Column]) -> Iterator[Rows]:
        """Yields every row in order, in blocks that can convert `columns`.

        A column that a file lacks has only missing cells there: `require` it first.
        """
        for file in self.files:
            yield from file.read(columns)


def _open(path: str, expected: Collection[str], options: Format) -> Source:
    locations.check_unpacked_size(path)
    match locations.suffix(path):
        case ".parquet" | ".pq":
            return Parquet(path)
        case ".jsonl" | ".ndjson" | ".json":
            return JsonLines(path)
        case ".xlsx" | ".xlsm":
            return Workbook(path, expected, options)
        case _:
            return Delimited(path, expected, options)


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    """Reports a library's complaint about a damaged file as bad input."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException, zipfile.BadZipFile, CalamineError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Check that it is whole, readable, "
            "and of the format that its name says."
        ) from error
