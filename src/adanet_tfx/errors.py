"""Errors that a user can put right, as opposed to faults in this package."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad data, configuration or usage. The message names the thing, the place and the remedy."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Returns ` Did you mean "x"?` for the known name nearest to `name`, or "" if none is near."""
    spellings = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5)
    return f' Did you mean "{spellings[nearest[0]]}"?' if nearest else ""
