"""What a model takes as input, and how an Arrow column becomes that input."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Kind = Literal["float", "integer", "category", "date"]

MISSING_INTEGER = -(2**63)
DATE_FORMAT = "%Y-%m-%dT%H:%M:%S"

# For each kind: the type that a tf.Example stores it in, and the value that stands for "missing".
STORAGE: dict[Kind, tuple[str, Any]] = {
    "float": ("float32", float("nan")),
    "integer": ("int64", MISSING_INTEGER),
    "category": ("string", ""),
    "date": ("string", ""),
}


@dataclass(frozen=True, kw_only=True)
class Feature:
    """One input of a model.

    Attributes:
        name: The column's name, and its key in a `tf.Example`.
        kind: Dates are ISO 8601 text in UTC, `2024-03-01T12:30:00` or `2024-03-01`.
        shape: The shape of one row's value.
        dtype: The raw tensor's type, if it is not the one that `kind` is stored in.
    """

    name: str
    kind: Kind
    shape: tuple[int, ...] = ()
    dtype: str | None = None

    @property
    def raw_dtype(self) -> str:
        return self.dtype or STORAGE[self.kind][0]


def dense_arrays(
    table: pa.Table | pa.RecordBatch, features: Iterable[Feature]
) -> dict[str, NDArray[Any]]:
    """Returns each feature's column of `table` as an array, with its marker in missing cells.

    Columns may be plain, or hold a list per row as decoded `tf.Example`s do.
    """
    return {feature.name: _dense(table.column(feature.name), feature) for feature in features}


def _dense(column: pa.Array | pa.ChunkedArray, feature: Feature) -> NDArray[Any]:
    stored, missing = STORAGE[feature.kind]
    arrow_type = pa.large_binary() if stored == "string" else pa.type_for_alias(stored)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = _unnest(column, feature)
    values = pc.fill_null(column.cast(arrow_type, safe=False), pa.scalar(missing, arrow_type))
    array: NDArray[Any] = values.to_numpy(zero_copy_only=False).reshape(-1, *feature.shape)
    return array if feature.dtype in (None, stored) else array.astype(feature.dtype)


def _unnest(column: pa.Array, feature: Feature) -> pa.Array:
    """Flattens lists, putting nulls where a row has no values."""
    size = int(np.prod(feature.shape))
    lengths = pc.fill_null(pc.list_value_length(column), 0).to_numpy()
    if np.all(lengths == size):
        return column.flatten()
    if np.any(wrong := (lengths != size) & (lengths != 0)):
        raise ValueError(
            f'Feature "{feature.name}" has a row with {lengths[wrong][0]} values; '
            f"every row must have {size}, or none."
        )
    present = np.repeat(lengths > 0, size)
    return column.flatten().take(pa.array(np.cumsum(present) - 1, mask=~present))
