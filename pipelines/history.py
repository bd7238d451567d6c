"""What a run decided, as plain data and as text. Imports no TensorFlow."""

from dataclasses import dataclass, field
from typing import Literal

from adanet_tfx.records import Record

FILE_NAME = "run.json"

Status = Literal["pushed", "rejected", "held", "unchanged"]


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    weight: float


@dataclass(frozen=True, kw_only=True)
class Run(Record):
    """One run that found something new.

    Attributes:
        number: Counts from 1. A pushed model has its run's number as its version.
        finished: ISO 8601, in UTC.
        fingerprint: Of the data, schema, config and user code that it ran on.
        split_id: Changes when rows may have changed sides between train and eval.
        set_aside: The spans that the gate has kept out.
        baseline: The version that was being served.
        mode: `search`, `replay` or `grow`.
        is_anchor: Whether later models are held to this one, as well as to their baseline.
    """

    number: int
    finished: str
    status: Status
    reasons: tuple[str, ...]
    fingerprint: str
    split_id: str
    label: str
    task: str
    spans: tuple[str, ...]
    rows: dict[str, int]
    set_aside: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    baseline: int | None = None
    mode: str | None = None
    model_id: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    baseline_metrics: dict[str, float] | None = None
    members: tuple[Member, ...] = ()
    is_anchor: bool = False

    @property
    def version(self) -> int | None:
        return self.number if self.status in ("pushed", "unchanged") else None

    @property
    def exit_status(self) -> int:
        return 3 if self.version is None else 0
