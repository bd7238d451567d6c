"""Ordinary five-field cron, and the six-field form that KFP's scheduler reads."""

import datetime
import re

import croniter

from adanet_tfx.errors import InputError

# Excludes croniter's extensions (L, W, #, H, R), which KFP does not have.
_VALUE = r"(\d+|[a-z]{3})"
_ITEM = re.compile(rf"(\*|{_VALUE}(-{_VALUE})?)(/\d+)?", re.IGNORECASE)


def normalized(cron: str) -> str:
    """Spells `cron` with numbers and commas only, which every dialect reads alike.

    KFP's parser knows neither 7 for Sunday nor ranges that wrap, such as `22-2`.
    """
    fields = cron.split()
    items = [item for field in fields for item in field.split(",")]
    if len(fields) != 5 or not all(map(_ITEM.fullmatch, items)):
        raise InputError(
            f'"{cron}" is not five-field cron (minute, hour, day, month, weekday). '
            'For 02:00 every night, write "0 2 * * *".'
        )
    days = fields[2], fields[4]
    if "*" not in days and any(day.startswith("*") for day in days):
        raise InputError(
            f'"{cron}" restricts both day and weekday with a "*/" step, and cron dialects '
            "disagree on whether both must match. List the days instead."
        )
    try:
        times = croniter.croniter(cron)
        times.get_next()
    except croniter.CroniterError as error:
        raise InputError(f'"{cron}" names no time that exists: {error}') from error
    return " ".join(",".join(map(str, values)) for values in times.expanded)


def for_kfp(cron: str) -> str:
    """Puts seconds first. KFP accepts five fields too, and runs `0 2 * * *` every hour."""
    return f"0 {normalized(cron)}"


def from_kfp(cron: str) -> str:
    return cron.partition(" ")[2]


def next_times(cron: str, *, after: datetime.datetime, count: int = 3) -> list[datetime.datetime]:
    times = croniter.croniter(normalized(cron), after)
    return [times.get_next(datetime.datetime) for _ in range(count)]
