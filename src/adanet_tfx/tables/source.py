"""What every file format offers: blocks of text cells that know where they came from."""

import abc
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits

BLOCK_ROWS = 32_768
BLOCK_CELLS = 1 << 20
# Each column of a block costs about what this many of its cells do, whatever its length.
_TALL_ROWS = 4096
_TALL_BYTES = 64 << 20


@dataclass(frozen=True, kw_only=True)
class Block:
    """Consecutive rows of a file.

    Attributes:
        cells: Each column as trimmed text, with "" for an empty cell.
        numbers: Each row's number, as `Source.place` takes it.
    """

    cells: dict[str, pa.Array]
    numbers: NDArray[np.int64]


class Source(abc.ABC):
    """One table file.

    Attributes:
        names: The header, if it is known before any row is read.
        stores_numbers: Whether the format has a number type, which is rendered with a point.
        separator: The character between cells, in a delimited file.
        warnings: What the last pass over the file put up with.
    """

    names: Sequence[str] = ()
    stores_numbers = True
    separator: str | None = None
    warnings: tuple[str, ...] = ()

    def __init__(self, path: str) -> None:
        self.path = path

    @abc.abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yields all rows in order, each time it is called."""

    def place(self, number: int) -> str:
        """Returns a row's place in the words that its file's editor would use."""
        return f"{self.path}, row {number}"


def block_rows(width: int) -> int:
    return max(1, min(BLOCK_ROWS, BLOCK_CELLS // max(width, 1)))


def tall(blocks: Iterable[Block]) -> Iterator[Block]:
    """Joins the short blocks of a wide table, so that time follows the number of its cells."""
    run: list[Block] = []
    rows = size = 0
    for block in blocks:
        if run and (
            rows >= _TALL_ROWS or size >= _TALL_BYTES or block.cells.keys() != run[0].cells.keys()
        ):
            yield _joined(run)
            run, rows, size = [], 0, 0
        run.append(block)
        rows += len(block.numbers)
        size += sum(cells.nbytes for cells in block.cells.values())
    if run:
        yield _joined(run)


def _joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        cells={name: pa.concat_arrays([b.cells[name] for b in blocks]) for name in blocks[0].cells},
        numbers=np.concatenate([block.numbers for block in blocks]),
    )


def check_header(place: str, names: Sequence[str]) -> None:
    limits.check_columns(place, len(names))
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (i for i, other in enumerate(names, 1) if other == name)
            raise InputError(
                f'{place}: columns {first} and {second} are both named "{name}". '
                "Rename or remove one of them."
            )
