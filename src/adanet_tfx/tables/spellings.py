"""The ways in which people write nothing, yes, no, and the same class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx.tables.masks import mask

# Missing in any column. "NA" and "None" are not here: they are also Namibia and a kind of cover.
NOTHING = ("", "NULL", "null", "NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "\\N", "?")
# Missing where a number or a date is expected, in any case.
_NO_QUANTITY = (
    *(word.lower() for word in NOTHING),
    *("na", "n.a.", "none", "nil", "nat", "missing", "-", "--", "\u2013", "\u2014", "."),
    *(sign + word for sign in ("", "-", "+") for word in ("inf", "infinity")),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
_NUMERAL = re.compile(r"[-+]?\d{1,30}([.,]\d{1,30})?")


def is_among(values: pa.Array, words: Collection[str]) -> pa.Array:
    return pc.is_in(values, pa.array(words, pa.string()))


def is_no_quantity(values: pa.Array) -> pa.Array:
    return is_among(pc.ascii_lower(values), _NO_QUANTITY)


def composed(values: pa.Array) -> pa.Array:
    """Returns `values` in Unicode's NFC, which Arrow's own kernel does not produce."""
    if mask(pc.string_is_ascii(values)).all():
        return values
    texts = (unicodedata.normalize("NFC", text) for text in values.to_pylist())
    return pa.array([text.replace("\u00a0", " ") for text in texts], pa.string())


def number(value: str) -> Decimal | None:
    return Decimal(value.replace(",", ".")) if _NUMERAL.fullmatch(value) else None


def truth(value: str) -> bool | None:
    return _TRUTH.get(re.sub(r"^([01])[.,]0+$", r"\1", value.lower()))


def are_numbers(values: Collection[str]) -> bool:
    return bool(values) and all(number(value) is not None for value in values)


def are_booleans(values: Collection[str]) -> bool:
    return {truth(value) for value in values} == {False, True}


def distinct(counts: Mapping[str, int]) -> Counter[str]:
    """Merges the spellings of each value into its commonest one."""
    booleans = are_booleans(counts)
    commonest: dict[object, str] = {}
    merged: Counter[str] = Counter()
    for value, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        merged[commonest.setdefault(_meaning(value, booleans), value)] += count
    return merged


def respell(values: Sequence[str], known: Sequence[str]) -> list[str | None]:
    """Returns the one of `known` that each value means, or None."""
    booleans, exact = are_booleans(known), set(known)
    by_meaning = {_meaning(value, booleans): value for value in reversed(known)}
    return [v if v in exact else by_meaning.get(_meaning(v, booleans)) for v in values]


def _meaning(value: str, booleans: bool) -> object:
    if booleans:
        return truth(value)
    if (amount := number(value)) is not None:
        return amount
    return "".join(unicodedata.normalize("NFKC", value).casefold().split())
