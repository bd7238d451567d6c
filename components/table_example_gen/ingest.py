"""Brings the store up to date with the data: reads each new span, or sets it aside."""

import dataclasses
import functools
import logging
import statistics
from collections.abc import Iterator, Sequence

from adanet_tfx.components.table_example_gen import encoding, fit, schema, terms
from adanet_tfx.components.table_example_gen.options import Spans
from adanet_tfx.components.table_example_gen.spans import Span, digest_of
from adanet_tfx.components.table_example_gen.store import Ledger, Store, StoredSpan
from adanet_tfx.errors import InputError
from adanet_tfx.tables import leaks
from adanet_tfx.tables.inference import Request
from adanet_tfx.tables.reader import Table

log = logging.getLogger(__name__)

# What StatisticsGen is given of a span, however large that is.
_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 300_000
_MIN_SAMPLE_ROWS = 200
_USUAL_SIZE_SPANS = 5


class Ingestion:
    """One run's work on a store. A span is read only if its content or the layout is new."""

    def __init__(self, store: Store, spans: Sequence[Span], request: Request, options: Spans):
        self._store, self._spans, self._request, self._options = store, spans, request, options
        self._open = functools.cache(self._try_open)
        self._accepted = store.accepted()
        self._ledger = terms.settle(store, spans, self._open, request, options.eval_fraction)
        self._before = {span.digest: span for span in self._ledger.spans}

    def run(self) -> Ledger:
        stored = list(self._with_collapses([self._stored(span) for span in self._spans]))
        good = [span for span in stored if not span.causes]
        if not good and not (self._before and isinstance(self._open(self._spans[-1]), Table)):
            # There is no schema yet, or no table to hold to it: this is bad input, not a change.
            self._store.keep_only(self._before.values())
            raise InputError(" ".join(stored[-1].causes))
        sizes = {span.name: self._ledger.sizes.get(span.name, 0) for span in stored}
        sizes |= {span.name: span.size for span in good}
        ledger = dataclasses.replace(self._ledger, spans=tuple(stored), sizes=sizes)
        if self._options_changed():
            schema.update(self._store.schema, ledger.layout)
        self._store.write_ledger(ledger)
        self._store.keep_only(stored)
        return ledger

    def _options_changed(self) -> bool:
        kept = self._store.read_ledger()
        return kept is None or kept.request != self._request

    def _try_open(self, span: Span) -> Table | InputError:
        try:
            table = Table.open(
                span.files, expected=[self._request.label], options=self._request.format
            )
        except InputError as error:
            return error
        empty = InputError(f"{span.files[0]} is empty: it has no rows of data.")
        return table if table.rows else empty

    def _stored(self, span: Span) -> StoredSpan:
        ledger, before = self._ledger, self._before.get(span.digest)
        accepted = span.digest in self._accepted
        reading = (ledger.layout.columns, ledger.key, self._request.format, accepted)
        blank = StoredSpan(name=span.name, digest=span.digest, id=digest_of(span.digest, reading))
        if before and before.id == blank.id and (before.faults or self._is_whole(before)):
            return dataclasses.replace(before, name=span.name)
        log.debug("Reading span %s", span.name)
        was_good = before is not None and not before.causes
        stored = self._read(span, blank, was_good=was_good)
        if span.has_changed():
            fault = f"{span.files[0]} changed while it was read. Run again when it is complete."
            return dataclasses.replace(blank, id="", faults=(fault,))
        return dataclasses.replace(stored, checked=bool(before and was_good and before.checked))

    def _is_whole(self, span: StoredSpan) -> bool:
        return bool((self._store.folder(span.id) / encoding.SAMPLE_FILE).exists())

    def _read(self, span: Span, blank: StoredSpan, *, was_good: bool) -> StoredSpan:
        table, layout, key = self._open(span), self._ledger.layout, self._ledger.key
        if isinstance(table, InputError):
            return dataclasses.replace(blank, faults=(str(table),))
        # A span that has passed once may lack a column that was added since.
        lost_keys = table.absences(column.name for column in key.columns)
        faults = [] if was_good else list((lost_keys | fit.misfits(table, layout)).values())
        if not faults:
            try:
                folder = self._store.folder(blank.id)
                encoded = encoding.encode(table, layout, key, folder, sample_rows=self._sample_rows)
            except InputError as error:
                faults.append(str(error))
        if faults:
            amended = fit.amended(table, layout, self._request.format)
            # A lost key column is a change that can be accepted, though the layout stays.
            amended = amended if amended != layout or lost_keys else None
            return dataclasses.replace(
                blank, faults=tuple(faults), amended=amended, lost_keys=tuple(lost_keys)
            )

        known = {table.names.find(n) for n in (*layout.left_out, *(c.name for c in layout.columns))}
        new = [name for name, found in table.profiles.items() if name not in known and found.values]
        varying = [
            name
            for name, why in layout.left_out.items()
            if why in ("constant", "empty") and len(table.profile(name).values) > 1
        ]
        unused = [
            f'Column "{name}" is {what}, and is not used. To use it, list it under columns.include.'
            for names, what in ((new, "new"), (varying, "no longer constant or empty"))
            for name in names
        ]
        return dataclasses.replace(
            blank,
            rows=encoded.rows,
            shards=encoded.shards,
            unlabeled_rows=table.rows - sum(encoded.rows.values()),
            warnings=(*table.warnings, *unused, *leaks.warnings(encoded.sample, layout)),
        )

    @property
    def _sample_rows(self) -> int:
        rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(self._ledger.layout.columns))
        # At the first run all spans are described together.
        return max(_MIN_SAMPLE_ROWS, rows if self._before else rows // len(self._spans))

    def _with_collapses(self, spans: Sequence[StoredSpan]) -> Iterator[StoredSpan]:
        """Holds each new span to its own last version, or else to the spans before it."""
        sizes: list[int] = []
        for span in spans:
            before = self._before.get(span.digest)
            usual = self._ledger.sizes.get(span.name) or statistics.median(
                sizes[-_USUAL_SIZE_SPANS:] or [0]
            )
            if span.digest in self._accepted:
                usual = 0
                if span.size < self._options.min_row_share * max(sizes[-1:], default=0):
                    sizes = []  # the accepted size is the usual one from here on
            elif before and not before.causes:
                usual = 0
            collapse: tuple[str, ...] = ()
            if not span.faults and span.size < max(1, self._options.min_row_share * usual):
                collapse = (
                    f'The rows collapsed: span "{span.name}" has {span.size:,} with a label, '
                    f"where about {max(usual, 1):,.0f} are usual.",
                )
            span = dataclasses.replace(span, collapse=collapse)
            if collapse and span.size:
                span = dataclasses.replace(span, amended=self._ledger.layout)
            elif not span.causes:
                span = dataclasses.replace(span, amended=None)
                sizes.append(span.size)
            yield span
