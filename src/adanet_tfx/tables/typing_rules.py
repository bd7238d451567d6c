"""Decides from a column's profile what type it has, and whether a model can use it."""

import re

from adanet_tfx.features import Kind
from adanet_tfx.tables import spellings
from adanet_tfx.tables.grid import UNNAMED
from adanet_tfx.tables.layout import Column
from adanet_tfx.tables.profile import Profile

_FLOAT32_WHOLE_NUMBERS = 2**24
_INT64 = 2**63
_FEW_VALUES = 12
_ENOUGH_TO_CALL_UNIQUE = 20
_CODE = re.compile(r"[A-Z]{2,5}")
_WITH_UNIT = re.compile(r"-?\d[\d.,]* ?[^\d\s]{1,8}|[A-Z]{3} -?\d[\d.,]*")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|index|idx|no|nr|number)[\W_]*$|^id[\W_])"
    r"|[a-z](Id|ID|Key|No|Number)$"
)


def kind_of(profile: Profile) -> Kind:
    """A column of numbers or dates keeps that type despite strays, which are then errors."""
    if profile.dates > profile.numbers:
        return "date" if _nearly_all(profile.dates, profile) else "category"
    if profile.codes or not _nearly_all(profile.numbers, profile) or _is_scale(profile):
        return "category"
    if profile.numbers < profile.filled and spellings.are_booleans(profile.values):
        return "category"
    largest = max(-profile.low, profile.high)
    # Rounding to whole numbers loses less than float32 does, once all values are this large.
    whole = profile.fractions == 0 or profile.low > _FLOAT32_WHOLE_NUMBERS
    return "integer" if whole and _FLOAT32_WHOLE_NUMBERS < largest < _INT64 else "float"


def _nearly_all(count: int, profile: Profile) -> bool:
    strays = profile.filled - count
    return count > strays and strays <= max(2, profile.filled / 10)


def _is_scale(profile: Profile) -> bool:
    """As in 0, 1, 2, 3+: a few levels, of which one is a number with a mark on it."""
    others = [v for v in profile.values if re.fullmatch(r"\d+\+|[<>]=?\d+", v)]
    strays = sum(profile.values[value] for value in others)
    return len(profile.values) <= _FEW_VALUES and 0 < strays == profile.filled - profile.numbers


def category(name: str, profile: Profile) -> Column:
    others = [value for value in profile.values if value != "NA"]
    booleans = spellings.are_booleans(others)
    among_codes = not booleans and all(map(_CODE.fullmatch, others))
    lengths = {len(value) for value in others}
    all_digits = bool(others) and all(value.isascii() and value.isdigit() for value in others)
    spelled = spellings.distinct({value: profile.values[value] for value in others})
    return Column(
        name=name,
        kind="category",
        values=tuple(spelled) if booleans else (),
        missing=() if among_codes else ("NA",),
        digits=(lengths.pop() if len(lengths) == 1 else 1) if all_digits else None,
        worded=profile.numbers == 0 and not booleans,
    )


def doubt(name: str, profile: Profile) -> str | None:
    """Returns a warning about a column of categories that may be meant as numbers or dates."""
    with_units = sum(map(bool, map(_WITH_UNIT.fullmatch, profile.values)))
    if profile.codes or spellings.are_booleans(profile.values):
        return None
    if 4 * max(profile.numbers, profile.dates) > profile.filled:
        what = "numbers" if profile.numbers > profile.dates else "dates"
    elif with_units == len(profile.values) > _FEW_VALUES:
        what = "numbers with units"
    else:
        return None
    return (
        f'Column "{name}" is read as categories, though it holds {what}. If that is wrong, clean '
        "it, or list its words for a missing value under format.missing."
    )


def uselessness(name: str, kind: Kind, profile: Profile, rows: int) -> str | None:
    """Returns why a model can learn nothing from this column, or None if it may."""
    if not profile.values or (profile.filled == 0 and len(profile.values) == 1):
        return "empty"
    if len(profile.values) == 1 and profile.values.total() == rows:
        return "constant"
    unique = len(profile.values) >= 0.95 * profile.values.total()
    if kind == "category":
        return "identifier" if unique and len(profile.values) >= _ENOUGH_TO_CALL_UNIQUE else None
    if kind == "date" or not unique or profile.fractions:
        return None
    # Prices and timestamps are often unique too: it takes a telling name, or plain counting.
    counts_rows = profile.low in (0, 1) and profile.high - profile.low + 1 == rows == profile.filled
    named = _IDENTIFIER_NAME.search(name) or UNNAMED.fullmatch(name) or name.startswith("__index")
    return "identifier" if named or (counts_rows and rows >= _ENOUGH_TO_CALL_UNIQUE) else None
