"""Reads numbers under either decimal mark."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx.tables.layout import Notation
from adanet_tfx.tables.masks import mask, matches

_EXPONENT = r"([eE][-+]?\d{1,3})?"
_CURRENCY = r"\p{Sc}"
_ORNAMENTS = (
    ("[\u2212\u2013]", "-"),
    (rf"^\(({_CURRENCY}? ?[\d.,' ]+{_CURRENCY}?)\)$", r"-\1"),  # an accountant's negative
    (rf"^([-+]?){_CURRENCY} ?| ?{_CURRENCY}$", r"\1"),
    (r"^\+([\d.,])", r"\1"),
    (r"^([\d.,]+)-$", r"-\1"),
    (" ?%$", "e-2"),
    ("\u2019", "'"),
)


def read(values: pa.Array, decimal: Notation) -> pa.Array:
    """Returns one of the `readings`, and quickly if `values` are plain numerals already."""
    if decimal == "." and matches(values, r"-?\d+(\.\d+)?").all():
        return values
    return readings(values)[decimal]


def readings(values: pa.Array) -> dict[Notation, pa.Array]:
    """Returns `values` as plain numerals under each decimal mark, null where they are not any."""
    if matches(values, r"-?\d+").all():
        return {".": values, ",": values}
    if not matches(values, r"[^A-DF-Za-df-z:/]+").any():
        return dict.fromkeys((".", ","), pa.nulls(len(values), pa.string()))
    if not matches(values, r"-?[\d.,]+").all():
        values = pc.utf8_normalize(values, "NFKC")
        for pattern, replacement in _ORNAMENTS:
            values = pc.replace_substring_regex(values, pattern, replacement)
    return {".": _numerals(values, ".", ","), ",": _numerals(values, ",", ".")}


def _numerals(values: pa.Array, decimal: str, thousands: str) -> pa.Array:
    point, mark = re.escape(decimal), f"[{thousands} ']"
    valid = matches(values, rf"-?(\d+({point}\d*)?|{point}\d+){_EXPONENT}")
    if not valid.all():
        grouped = rf"[1-9]\d{{0,2}}({mark}\d{{3}})+"
        if thousands == ",":
            grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # India's 12,34,567
        valid = valid | matches(values, rf"-?({grouped})({point}\d*)?{_EXPONENT}")
        values = pc.if_else(valid, values, None)
        for character in f"{thousands} '":
            values = pc.replace_substring(values, character, "")
    return values if decimal == "." else pc.replace_substring(values, decimal, ".")


def to_floats(numerals: pa.Array) -> pa.Array:
    """Rounds to float32, as a `tf.Example` will. What overflows it is missing, as infinity is."""
    floats = numerals.cast(pa.float64()).cast(pa.float32())
    return pc.if_else(pc.is_finite(floats), floats, None)


def to_integers(numerals: pa.Array) -> pa.Array:
    """Keeps every digit of a whole number, and rounds the others. Null past int64's range."""
    floats = numerals.cast(pa.float64())
    fits = pc.less(pc.abs(floats), 2.0**63)
    digits = pc.replace_substring_regex(numerals, r"\.0*$", "")
    whole = pc.if_else(mask(fits) & matches(digits, r"-?\d+"), digits, None).cast(pa.int64())
    rounded = pc.if_else(fits, pc.round(floats), None).cast(pa.int64(), safe=False)
    return pc.coalesce(whole, rounded)
