"""Options of `SchemaGate`."""

from typing import Literal

import pydantic

Finding = Literal["drift", "new_categories"]


class Gate(pydantic.BaseModel, extra="forbid", frozen=True):
    """How strict the gate is.

    Attributes:
        hold_on: Findings that set a span aside. The others are only reported.
    """

    hold_on: tuple[Finding, ...] = ()
