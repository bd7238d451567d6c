"""What is kept between runs: the layout, the split key, the schema and each span's examples.

schema.pbtxt      the kept schema, which users may edit
accepted.txt      digests of spans whose changes were accepted
ledger.json       a `Ledger`; written last, so a kill leaves the previous state
statistics.pb     of the newest span that passed the gate
spans/ID/         one span's examples, under one way of reading it
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from etils import epath

from adanet_tfx import files
from adanet_tfx.components.table_example_gen.spans import ACCEPTED_FILE, SCHEMA_FILE
from adanet_tfx.components.table_example_gen.split import SplitKey
from adanet_tfx.records import Record
from adanet_tfx.tables.inference import Request
from adanet_tfx.tables.layout import Layout


@dataclass(frozen=True, kw_only=True)
class StoredSpan:
    """What came of reading one span.

    Attributes:
        id: Names its folder, and stands for its content together with how it was read.
        shards: For each split, the names of its files in that folder.
        faults: Why it does not fit the layout, or the gate objects to it.
        collapse: What is wrong with its number of rows, among the spans before it.
        amended: The layout that it would fit, if there is one.
        lost_keys: Columns of the split key that it lacks.
        checked: Whether the gate has seen its statistics.
    """

    name: str
    digest: str
    id: str
    rows: dict[str, int] = field(default_factory=dict)
    shards: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unlabeled_rows: int = 0
    warnings: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    collapse: tuple[str, ...] = ()
    amended: Layout | None = None
    lost_keys: tuple[str, ...] = ()
    checked: bool = False

    @property
    def causes(self) -> tuple[str, ...]:
        """Why it is set aside; empty if it is not."""
        return self.faults + self.collapse

    @property
    def size(self) -> int:
        return sum(self.rows.values())


@dataclass(frozen=True, kw_only=True)
class Ledger(Record):
    """The state of a store.

    Attributes:
        request: The options under which `layout` was inferred.
        spans: Those present at the last run, oldest first.
        sizes: By name, the rows of each span's last good version.
        split_before: Names of spans that were once split by another key, so that a model may have
            trained on their eval rows.
        warnings: Doubts about the layout, repeated for as long as it stands.
    """

    request: Request
    layout: Layout
    key: SplitKey
    spans: tuple[StoredSpan, ...] = ()
    sizes: dict[str, int] = field(default_factory=dict)
    split_before: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Store:
    def __init__(self, path: str) -> None:
        self.path = epath.Path(path)
        self.schema = self.path / SCHEMA_FILE
        self.statistics = self.path / "statistics.pb"
        self._ledger = self.path / "ledger.json"
        self._accepted = self.path / ACCEPTED_FILE
        self._spans = self.path / "spans"

    def folder(self, span_id: str) -> epath.Path:
        return self._spans / span_id

    def read_ledger(self) -> Ledger | None:
        return files.read_record(self._ledger, Ledger) if self._ledger.exists() else None

    def write_ledger(self, ledger: Ledger) -> None:
        files.write_record(self._ledger, ledger)

    def accepted(self) -> list[str]:
        return self._accepted.read_text().split() if self._accepted.exists() else []

    def add_accepted(self, digest: str) -> None:
        files.write_bytes(self._accepted, "\n".join([*self.accepted(), digest, ""]).encode())

    def keep_only(self, spans: Iterable[StoredSpan]) -> None:
        """Deletes the examples of other spans. Earlier runs' artifacts have their own links."""
        kept = {span.id for span in spans if not span.faults}
        for folder in self._spans.iterdir() if self._spans.exists() else ():
            if folder.name not in kept:
                folder.rmtree()
