"""Bounds on a table, well above real use, past which it is refused at once."""

from adanet_tfx.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 100_000
MAX_ROW_BYTES = 4 << 20
MAX_CLASSES = 1_000
# A workbook is unpacked in memory, empty cells included.
MAX_SHEET_CELLS = 50_000_000
# A compressed file may grow to this size, or to this multiple of its own if that is more.
FREE_EXPANSION_BYTES = 256 << 20
MAX_EXPANSION = 200


def check_columns(path: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export the columns that the model needs."
        )


def check_expansion(path: str, *, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise InputError(
            f"{path} unpacks to more than {FREE_EXPANSION_BYTES >> 20} MiB and {MAX_EXPANSION} "
            "times its own size, which is the limit. If that is intended, save it as plain CSV."
        )
