"""Matches column names across files that differ in case or spacing."""

import re
import unicodedata
from collections.abc import Iterable

from adanet_tfx.errors import did_you_mean


def fold(name: str) -> str:
    """Returns what `Monthly Charge`, `monthly_charge` and `MonthlyCharge` have in common."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


class Names:
    """The columns of a table, found by their exact name or else by their folded one."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, list[str]] = {}
        for name in self._exact:
            self._folded.setdefault(fold(name), []).append(name)

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        alike = self._folded.get(fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def lacks(self, name: str) -> str:
        """Returns the end of a sentence which says that `name` is not among these."""
        listed = ", ".join(list(self._exact)[:20]) + (", ..." if len(self._exact) > 20 else "")
        hint = did_you_mean(name, self._exact) or f" Its columns are: {listed:.400}."
        return f'has no column "{name}".{hint}'
