"""Reads dates and times, with the day or the month first."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from adanet_tfx.tables.layout import Notation
from adanet_tfx.tables.masks import mask, matches

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS, 1)
    for spelling in (name, name[:3], name[:4])
}
_MONTH = "|".join(_MONTH_NUMBERS)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/. 年]) ?"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., 月] ?(?P<c>\d{{4}}|\d\d?)日?"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<half>am|pm)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_NOTATIONS: tuple[Notation, ...] = ("month-first", "day-first")


def readings(values: pa.Array) -> dict[Notation, pa.Array]:
    """Returns `values` as timestamps in UTC under each order, null where they are not dates."""
    if not matches(values, f"(?i){_DATE}").any():
        return dict.fromkeys(_NOTATIONS, pa.nulls(len(values), pa.timestamp("s")))
    with contextlib.suppress(pa.ArrowInvalid):  # plain ISO 8601 is many times quicker
        return dict.fromkeys(_NOTATIONS, values.cast(pa.timestamp("s")))
    found = pc.extract_regex(pc.utf8_lower(values), _DATE)
    parts = {
        field.name: part.fill_null("")
        for field, part in zip(found.type, found.flatten(), strict=True)
    }
    return {notation: _timestamps(parts, notation == "day-first") for notation in _NOTATIONS}


def to_text(timestamps: pa.Array) -> pa.Array:
    """Returns the form that models take, `features.DATE_FORMAT`."""
    return pc.replace_substring(timestamps.cast(pa.string()), " ", "T")


def _timestamps(parts: dict[str, pa.Array], day_first: bool) -> pa.Array:
    def has(name: str, pattern: str) -> NDArray[np.bool_]:
        return mask(pc.match_substring_regex(parts[name], pattern))

    a, b, c = (_integers(parts[name]) for name in "abc")
    year_first, a_named, b_named = has("a", r"\d{4}"), has("a", "[a-z]"), has("b", "[a-z]")
    # Nobody who writes 01.02.2024 puts the month first.
    swapped = b_named | ~a_named & (has("mark", r"\.") | day_first)
    full_year = has("c", r"\d{4}")
    year = np.select([year_first, full_year, c < 69], [a, c, c + 2000], c + 1900)
    month = np.where(year_first | swapped, b, a)
    day = np.select([year_first, swapped], [c, a], b)
    # With a short year, only a month's name or slashes tell a date from a code such as 1.2.10.
    short_year = has("c", r"^\d\d$") & (a_named | b_named | has("mark", "/"))

    first_of_month = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = first_of_month + (day - 1).astype("timedelta64[D]")
    hour, minute, second = (_integers(parts[name]) for name in ("hour", "minute", "second"))
    valid = (year_first | full_year | short_year) & ~(a_named & b_named)
    valid &= (year >= 1) & (month >= 1) & (month <= 12)
    valid &= date.astype("datetime64[M]") == first_of_month
    valid &= (hour <= 24) & (minute < 60) & (second <= 60)

    hour = np.where(has("half", "m"), hour % 12 + 12 * has("half", "p"), hour)
    zone = 60 * _integers(parts["zone_hour"]) + _integers(parts["zone_minute"])
    minutes = 60 * hour + minute - np.where(has("sign", "-"), -zone, zone)
    seconds = date.astype(np.int64) * 86_400 + 60 * minutes + second
    return pa.array(seconds, mask=~valid).cast(pa.timestamp("s"))


def _integers(part: pa.Array) -> NDArray[Any]:
    """Reads digits or a month's name, with 0 for a part that is absent."""
    encoded = part.dictionary_encode()
    known = [_MONTH_NUMBERS.get(text) or int(text or 0) for text in encoded.dictionary.to_pylist()]
    return np.asarray(np.array(known, np.int64)[encoded.indices.to_numpy()])
