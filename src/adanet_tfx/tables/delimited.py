"""CSV and its relatives."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from typing import Any

import chardet
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits, locations
from adanet_tfx.tables.grid import HEAD_ROWS, Grid, Strip
from adanet_tfx.tables.masks import mask
from adanet_tfx.tables.options import Format

_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5"),
)
_SEPARATORS = ",;\t|"
_LONG_RUN = re.compile(rf'([^{_SEPARATORS}"\r\n]{{40}})[^{_SEPARATORS}"\r\n]+')
_ENCODING_SAMPLE_BYTES = 8 << 20
_DIALECT_SAMPLE_CHARACTERS = 8192


class Delimited(Grid):
    stores_numbers = False

    def __init__(self, path: str, expected: Collection[str], options: Format) -> None:
        self.path = path
        with locations.open_unpacked(path) as stream:
            head = stream.read(_ENCODING_SAMPLE_BYTES)
        encoding = options.encoding or _encoding(head)
        if encoding is None:
            raise InputError(
                f"{path} is not text in a known encoding. Save it as UTF-8 CSV, "
                "or set format.encoding."
            )
        self._encoding = codecs.lookup(encoding).name
        text = head[: limits.MAX_ROW_BYTES].decode(encoding, "replace").removeprefix("\ufeff")
        self._separator = self.separator = options.separator or _separator(text)
        lines = io.StringIO(text, newline="")
        rows = [row for _, row in itertools.islice(self._records(lines), HEAD_ROWS)]
        super().__init__(path, rows, expected)
        widths = Counter(len(row) for row in rows[self.header_number - 1 :] if row)
        self._width = max([len(self.names), *(width for width, _ in widths.most_common(1))])
        limits.check_columns(path, self._width)

    def place(self, number: int) -> str:
        with self._open_text() as lines:
            found = itertools.islice(self._records(lines), number - 1, None)
            return f"{self.path}, line {next(found, (number,))[0]}"

    def strips(self) -> Iterator[Strip]:
        quotes_checked = False
        try:
            for columns, numbers in self._parse():
                # A quote left open swallows lines, and Arrow does not mind.
                if not quotes_checked and any(map(_has_line_break, columns)):
                    quotes_checked = True
                    with self._open_text() as lines:
                        deque(self._records(lines, strict=True), maxlen=0)
                yield list(map(_without_late_quotes, columns)), numbers
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise self._first_fault(error) from error

    def _parse(self) -> Iterator[Strip]:
        """Arrow skips rows of another width than the first; they are put back in their places."""
        skipped: deque[Any] = deque()

        def skip(row: Any) -> str:
            skipped.append(row)
            return "skip"

        names = [str(i) for i in range(self._width)]
        reader = pyarrow.csv.open_csv(
            locations.open_unpacked(self.path),
            pyarrow.csv.ReadOptions(
                column_names=names,
                encoding=self._encoding.removesuffix("-sig"),  # Arrow skips the mark itself
                block_size=limits.MAX_ROW_BYTES,
                use_threads=False,  # with threads, skipped rows have no numbers
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        self.warnings, start = (), 1
        nothing = [pa.array([], pa.string())] * self._width
        for columns in itertools.chain((batch.columns for batch in reader), [nothing]):
            end, rows = start + len(columns[0]), []
            while skipped and skipped[0].number <= end:
                rows.append(skipped.popleft())
                end += 1
            numbers = np.arange(start, end)
            if rows:
                was_skipped = np.isin(numbers, [row.number for row in rows])
                order = np.argsort(np.argsort(was_skipped, kind="stable"))
                extra = zip(*map(self._padded, rows), strict=True)
                columns = [
                    pa.concat_arrays([column, pa.array(cells, pa.string())]).take(order)
                    for column, cells in zip(columns, extra, strict=True)
                ]
            yield columns, numbers
            start = end

    def _padded(self, row: Any) -> list[str]:
        _, cells = next(self._records(io.StringIO(row.text, newline="")), (0, []))
        if row.number > self.header_number and any(map(str.strip, cells)):
            if any(map(str.strip, cells[len(self.names) :])):
                raise self.too_many_cells(row.number)
            if len(cells) < len(self.names) and not self.warnings:
                self.warnings = (
                    f"{self.place(row.number)} has fewer cells than the header. "
                    "In such rows the last cells are taken as missing.",
                )
        return (cells + [""] * self._width)[: self._width]

    def _open_text(self) -> io.TextIOWrapper:
        stream = locations.open_unpacked(self.path)
        return io.TextIOWrapper(stream, self._encoding, errors="replace", newline="")

    def _records(self, lines: Any, *, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Yields each row with its first line's number. Slow, so kept for samples and faults."""
        bounded = iter(lambda: lines.readline(limits.MAX_ROW_BYTES).replace("\0", " "), "")
        reader = csv.reader(
            bounded, delimiter=self._separator, skipinitialspace=True, strict=strict
        )
        line = 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line} has a quote that is not closed, or a cell above the "
                f"limit of {limits.MAX_CELL_BYTES:,} bytes ({error}). Correct that row."
            ) from error

    def _first_fault(self, error: Exception) -> InputError:
        with self._open_text() as lines:
            for line, row in self._records(lines):
                if "\ufffd" in "".join(row):
                    return InputError(
                        f"{self.path}, line {line} is not {self._encoding} text. "
                        "Save the file as UTF-8, or set format.encoding."
                    )
                limits.check_columns(f"{self.path}, line {line}", len(row))
        return InputError(
            f"{self.path} cannot be read as CSV. The limit for one row is "
            f"{limits.MAX_ROW_BYTES >> 20} MiB. ({error})"
        )


def _encoding(head: bytes) -> str | None:
    found = chardet.detect(
        head, max_bytes=_ENCODING_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def _separator(text: str) -> str:
    whole_lines = text[: text.find("\n", _DIALECT_SAMPLE_CHARACTERS) + 1 or None]
    # CleverCSV refuses NUL, and its time grows with the square of a cell's length.
    sample = _LONG_RUN.sub(r"\1", whole_lines[: 4 * _DIALECT_SAMPLE_CHARACTERS].replace("\0", ""))
    dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    return (dialect and dialect.delimiter) or ","  # a single column has none


def _has_line_break(column: pa.Array) -> bool:
    return _may_hold(column, b"\n") and bool(mask(pc.match_substring(column, "\n")).any())


def _without_late_quotes(column: pa.Array) -> pa.Array:
    """Arrow takes a quote that follows padding, as in `a, "b"`, for text."""
    if not _may_hold(column, b' "'):
        return column
    return pc.replace_substring_regex(column, r'^ +"([^"]*)" *$', r"\1")


def _may_hold(column: pa.Array, text: bytes) -> bool:
    """Searches all cells as one string, which is far quicker than cell by cell."""
    return text in memoryview(column.buffers()[2] or b"").tobytes()
