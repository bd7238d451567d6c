"""What later steps need to know about the examples, readable without TensorFlow."""

from dataclasses import dataclass

from adanet_tfx.records import Record
from adanet_tfx.tables.layout import Layout

SUMMARY_FILE = "summary.json"
SPLITS = ("train", "eval")


@dataclass(frozen=True, kw_only=True)
class SpanSummary:
    """One span of the training window. Its `files` are relative to the examples' folder."""

    name: str
    digest: str
    rows: dict[str, int]
    files: dict[str, tuple[str, ...]]


@dataclass(frozen=True, kw_only=True)
class Summary(Record):
    """The state of the data at one run.

    Attributes:
        spans: The training window, oldest first.
        recent_spans: How many of the window's newest spans the decision should rest on.
        set_aside: The spans that are not used, each with its causes.
        held: Why nothing may be trained on these examples; empty if it may.
        split_id: Changes only if rows have moved between train and eval.
        sampled: For each split of the `sample` artifact, the digests of its spans.
        data_digest: Identifies the content of all spans.
        fingerprint: What `spans.fingerprint` returns for as long as nothing changes.
    """

    layout: Layout
    spans: tuple[SpanSummary, ...]
    recent_spans: int
    unlabeled_rows: int
    set_aside: dict[str, tuple[str, ...]]
    warnings: tuple[str, ...]
    held: tuple[str, ...]
    split_id: str
    store: str
    sampled: dict[str, tuple[str, ...]]
    data_digest: str
    fingerprint: str

    @property
    def rows(self) -> dict[str, int]:
        return {split: sum(span.rows[split] for span in self.spans) for split in SPLITS}

    @property
    def recent_eval_files(self) -> tuple[str, ...]:
        recent = self.spans[-self.recent_spans :]
        return tuple(file for span in recent for file in span.files["eval"])

    @property
    def recent_eval_rows(self) -> int:
        return sum(span.rows["eval"] for span in self.spans[-self.recent_spans :])
