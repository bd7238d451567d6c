"""Infers the task and the classes from a label column, and says why."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits, numerals, spellings, typing_rules
from adanet_tfx.tables.layout import Column, Task
from adanet_tfx.tables.profile import Profile
from adanet_tfx.tables.typed_files import as_text

_FEW_VALUES = 5
_MOST_CODES = 30


@dataclass(frozen=True, kw_only=True)
class Label:
    column: Column
    task: Task
    reason: str
    warnings: tuple[str, ...] = ()


def infer_from_values(name: str, batches: Iterable[pa.Array], task: Task | None = None) -> Label:
    """As `infer`, for a label that is already in Arrow arrays of numbers, text or bytes."""
    profile = Profile()
    for batch in batches:
        profile.add(as_text(batch))
    return infer(name, profile, task)


def infer(name: str, profile: Profile, task: Task | None = None) -> Label:
    """Returns the label's type and `task`, or the task that its values suggest."""
    column = typing_rules.category(name, profile)
    numeric = typing_rules.kind_of(profile) in ("float", "integer")
    spelled = Counter({v: n for v, n in profile.values.items() if v not in column.missing})
    if numeric and (task is None or profile.numbers == profile.filled):
        # A stray word makes no class of its own, so that it is reported with its line.
        readings = numerals.readings(pa.array(list(spelled), pa.string())).values()
        is_number = pc.coalesce(*readings).is_valid().to_pylist()
        spelled = Counter(dict(itertools.compress(spelled.items(), is_number)))
    counts = spellings.distinct(spelled)
    if len(counts) < 2:
        found = f'only the value "{next(iter(counts))}"' if counts else "no values"
        raise InputError(
            f'The label "{name}" has {found}, so there is nothing to learn: a single class is '
            "not enough. Give rows with at least two different labels, or name another column."
        )

    described = f"{len(counts)}" if profile.has_all_values else f"over {limits.MAX_CLASSES:,}"
    if task is not None:
        reason = "as asked"
    elif len(counts) == 2:
        task, reason = "binary", f'"{name}" has two values'
    elif not numeric:
        task, reason = "multiclass", f'"{name}" has {described} values that are not quantities'
    elif profile.fractions == 0 and _look_like_codes(counts, profile):
        task, reason = "multiclass", f'"{name}" has {described} whole numbers that look like codes'
    else:
        task, reason = "regression", f'"{name}" has {described} numbers that look like quantities'
    if task == "regression":
        return Label(column=Column(name=name, kind="float"), task=task, reason=reason)

    if task == "binary" and len(counts) != 2:
        raise InputError(
            f'The task is binary, but the label "{name}" has {described} values, among them '
            f"{_quoted(list(counts)[:5])}. Correct the labels, or choose another task."
        )
    if len(counts) > limits.MAX_CLASSES or not profile.has_all_values:
        raise InputError(
            f'The label "{name}" has {described} values, and the limit is '
            f"{limits.MAX_CLASSES:,} classes. Name another column, or group the rare values."
        )
    warnings = []
    if merged := [value for value in spelled if value not in counts]:
        warnings.append(
            f'Label "{name}": read {_quoted(merged)} as other spellings of its classes.'
        )
    if rare := [value for value, count in counts.items() if count == 1]:
        warnings.append(f'Label "{name}": a single row each has {_quoted(rare)}.')
    column = Column(name=name, kind="category", values=_in_order(counts), missing=column.missing)
    return Label(column=column, task=task, reason=reason, warnings=tuple(warnings))


def _look_like_codes(counts: Counter[str], profile: Profile) -> bool:
    """Codes are very few, or run from 0 or 1 with neither gaps nor the thin tail of a count."""
    if len(counts) > min(_MOST_CODES, counts.total() / 2):
        return False
    no_gaps = profile.low in (0, 1) and profile.high - profile.low + 1 == len(counts)
    thin_tail = min(counts.values()) < max(counts.values()) / 100 or min(counts.values()) == 1
    return len(counts) <= _FEW_VALUES or (no_gaps and not thin_tail)


def _in_order(counts: Counter[str]) -> tuple[str, ...]:
    """Of two classes the second is positive: the yes, the larger number, or else the rarer."""
    if spellings.are_booleans(counts):
        return tuple(sorted(counts, key=lambda value: bool(spellings.truth(value))))
    if spellings.are_numbers(counts):
        return tuple(sorted(counts, key=lambda value: spellings.number(value) or 0))
    return tuple(counts if len(counts) == 2 else sorted(counts))


def _quoted(values: list[str]) -> str:
    return ", ".join(f'"{value:.40}"' for value in values[:10]) + ", ..." * (len(values) > 10)
