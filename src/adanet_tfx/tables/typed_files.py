"""Parquet and JSON Lines.

Their values are rendered as text, so that one set of rules gives types to every format.
"""

import io
import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits, locations
from adanet_tfx.tables.source import Block, Source, block_rows, check_header


class Parquet(Source):
    def blocks(self) -> Iterator[Block]:
        with locations.open_stored(self.path) as stored:
            file = pyarrow.parquet.ParquetFile(stored)
            names = [name.strip() for name in file.schema_arrow.names]
            check_header(self.path, names)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            limits.check_expansion(self.path, packed=stored.size(), unpacked=unpacked)
            start = 1
            for batch in file.iter_batches(block_rows(len(names))):
                cells = dict(zip(names, map(as_text, batch.columns), strict=True))
                yield Block(cells=cells, numbers=np.arange(start, start + len(batch)))
                start += len(batch)


def as_text(column: pa.Array) -> pa.Array:
    """Returns a typed Arrow column as the cells of a `Block`."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # the instant, in UTC
    elif pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    elif pa.types.is_nested(column.type) or pa.types.is_decimal(column.type):
        column = pa.array(map(_json_text, column.to_pylist()), pa.string())
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


class JsonLines(Source):
    """One object a line. Arrow's own reader neither streams nor lets a key change its type."""

    def place(self, number: int) -> str:
        return f"{self.path}, line {number}"

    def blocks(self) -> Iterator[Block]:
        with io.TextIOWrapper(locations.open_unpacked(self.path), "utf-8-sig") as text:
            lines = enumerate(iter(lambda: text.readline(limits.MAX_ROW_BYTES), ""), 1)
            parsed = ((n, self._parse(n, line)) for n, line in lines if not line.isspace())
            names: dict[str, None] = {}
            size = block_rows(limits.MAX_COLUMNS)
            while chunk := dict(itertools.islice(parsed, size)):
                rows = chunk.values()
                names.update(dict.fromkeys(key for row in rows for key in row))
                check_header(self.path, [name.strip() for name in names])
                cells = {
                    name.strip(): pa.array([_json_text(row.get(name)) for row in rows], pa.string())
                    for name in names
                }
                yield Block(cells=cells, numbers=np.fromiter(chunk, np.int64))
                size = block_rows(len(names))

    def _parse(self, number: int, line: str) -> dict[str, Any]:
        try:
            row = _DECODER.decode(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(
                f"{self.place(number)} is not a JSON object of at most "
                f"{limits.MAX_ROW_BYTES >> 20} MiB. JSON Lines has one whole object on each line."
            )
        return row


_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def _json_text(value: Any) -> str:
    return "" if value is None else str(value).strip()
