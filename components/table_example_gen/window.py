"""Chooses the spans to train and to decide on, and lays them out as artifacts."""

import os
from collections.abc import Iterator, Sequence

from etils import epath

from adanet_tfx.components.table_example_gen import encoding, spans
from adanet_tfx.components.table_example_gen.ingest import Ingestion
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.components.table_example_gen.store import Ledger, Store, StoredSpan
from adanet_tfx.components.table_example_gen.summary import SPLITS, SpanSummary, Summary
from adanet_tfx.tables.inference import Request

NO_SAMPLE = "nothing-new"


def assemble(
    data: str, request: Request, options: Spans, *, store: str, examples: str, sample: str
) -> Summary:
    """Ingests what is new in `data`, and fills the folders `examples` and `sample`."""
    kept, found = Store(store), spans.find_spans(data)
    first = {span.digest: span for span in reversed(found)}
    copies = [
        f'Span "{span.name}" is a copy of "{first[span.digest].name}", and is used once.'
        for span in found
        if first[span.digest] is not span
    ]
    previous = kept.read_ledger()
    ledger = Ingestion(kept, [s for s in found if first[s.digest] is s], request, options).run()
    good = [span for span in ledger.spans if not span.causes]
    window = good[-(options.window or len(good)) :]

    summaries = tuple(_link_span(kept, span, i, examples) for i, span in enumerate(window))
    sampled = _link_samples(kept, good, sample)
    held = list(_hold_causes(ledger, previous))
    for split in SPLITS:
        epath.Path(examples, f"Split-{split}").mkdir(parents=True, exist_ok=True)
        if not held and not sum(span.rows[split] for span in window):
            held.append(f"No row falls in the {split} split. Give more rows, or more groups.")
    news = [span for span in window if not span.checked or span is window[-1]]
    warnings = [*ledger.warnings, *(text for span in news for text in span.warnings), *copies]
    unseen = [span for span in window if span.name not in ledger.split_before]
    if previous and previous.key != ledger.key and not unseen:
        warnings.append("The split has changed, so an earlier model has trained on eval rows.")
    return Summary(
        layout=ledger.layout,
        spans=summaries,
        recent_spans=_recent(unseen or window, options.recent_eval_rows),
        unlabeled_rows=sum(span.unlabeled_rows for span in window),
        set_aside={span.name: span.causes for span in ledger.spans if span.causes},
        warnings=tuple(dict.fromkeys(warnings)),
        held=tuple(held),
        split_id=spans.digest_of(ledger.key),
        store=store,
        sampled=sampled,
        data_digest=spans.data_digest(found),
        fingerprint=spans.stored_fingerprint(spans.data_digest(found), store),
    )


def _hold_causes(ledger: Ledger, previous: Ledger | None) -> Iterator[str]:
    """A bad span holds the run if it is the newest, or has just come with no good one after it."""
    known = {span.digest for span in previous.spans} if previous else set()
    for span in reversed(ledger.spans):
        if span.causes and (span.digest not in known or span is ledger.spans[-1]):
            yield from span.causes
        elif not span.causes and span.digest not in known:
            return


def _recent(window: Sequence[StoredSpan], enough: int) -> int:
    rows = 0
    for count, span in enumerate(reversed(window), 1):
        rows += span.rows["eval"]
        if rows >= enough:
            return count
    return len(window)


def _link_span(store: Store, span: StoredSpan, index: int, examples: str) -> SpanSummary:
    files = {
        split: tuple(f"Split-{split}/span-{index:05}-{name}" for name in span.shards[split])
        for split in SPLITS
    }
    for split in SPLITS:
        for name, target in zip(span.shards[split], files[split], strict=True):
            _link(store.folder(span.id) / name, epath.Path(examples, target))
    return SpanSummary(name=span.name, digest=span.digest, rows=span.rows, files=files)


def _link_samples(
    store: Store, good: Sequence[StoredSpan], sample: str
) -> dict[str, tuple[str, ...]]:
    """Gives each unchecked span a split; until there is a schema, all spans share one."""
    if store.schema.exists():
        splits = {f"new-{i}": [s] for i, s in enumerate(s for s in good if not s.checked)}
    else:
        splits = {"all": list(good)} if good else {}
    for split, members in splits.items():
        for span in members:
            target = epath.Path(sample, f"Split-{split}", f"{span.id}.gz")
            _link(store.folder(span.id) / encoding.SAMPLE_FILE, target)
    if not splits:  # StatisticsGen needs a split all the same
        folder = epath.Path(sample, f"Split-{NO_SAMPLE}")
        folder.mkdir(parents=True, exist_ok=True)
        encoding.write_examples(folder / encoding.SAMPLE_FILE, [])
    return {split: tuple(span.digest for span in members) for split, members in splits.items()}


def _link(source: epath.Path, target: epath.Path) -> None:
    """Shares the file where the file system can, so that a year of runs does not copy a year."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        source.copy(target)
