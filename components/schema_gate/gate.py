"""Gives the verdict on each new span, and records it in the store."""

import dataclasses
from collections.abc import Mapping

from tensorflow_metadata.proto.v0 import schema_pb2

from adanet_tfx import files
from adanet_tfx.components.schema_gate.findings import Statistics, findings, learn_categories
from adanet_tfx.components.schema_gate.options import Gate
from adanet_tfx.components.table_example_gen import schema
from adanet_tfx.components.table_example_gen.spans import stored_fingerprint
from adanet_tfx.components.table_example_gen.store import Store
from adanet_tfx.components.table_example_gen.summary import Summary
from adanet_tfx.errors import InputError


def judge(
    summary: Summary,
    statistics: Mapping[str, Statistics],
    inferred: schema_pb2.Schema,
    options: Gate,
) -> tuple[Summary, schema_pb2.Schema]:
    """Returns the final summary and the kept schema, given the statistics of each sampled split."""
    store = Store(summary.store)
    ledger = store.read_ledger()
    if ledger is None:
        raise InputError(f"{summary.store} has been emptied since the data was read. Run again.")
    first = not store.schema.exists()
    on_file = None if first else schema.read(store.schema)
    kept = schema.conformed(on_file or schema.adopted(inferred, ledger.layout), ledger.layout)
    previous = None
    if not first and store.statistics.exists():
        previous = Statistics.FromString(files.read_bytes(store.statistics))

    spans = {span.digest: span for span in ledger.spans}
    warnings: list[str] = []
    refused: dict[str, tuple[str, ...]] = {}
    for split, digests in summary.sampled.items():
        name = spans[digests[-1]].name
        causes: list[str] = []
        holding = () if digests[-1] in store.accepted() else ("constraint", *options.hold_on)
        for kind, text in () if first else findings(statistics[split], kept, previous):
            (causes if kind in holding else warnings).append(f'Span "{name}": {text}')
        if causes:
            refused[name] = tuple(causes)
        else:
            learn_categories(statistics[split], kept)
            previous = statistics[split]
        for digest in digests:
            spans[digest] = dataclasses.replace(
                spans[digest],
                checked=True,
                faults=tuple(causes),
                amended=ledger.layout if causes else None,
            )

    if kept != on_file:
        schema.write(store.schema, kept)
    if summary.sampled:
        if previous is not None:
            files.write_bytes(store.statistics, previous.SerializeToString())
        store.write_ledger(dataclasses.replace(ledger, spans=tuple(spans.values())))
    # This run's examples include a refused span. If good ones follow it, the next run has work.
    unfinished = refused and not list(spans.values())[-1].causes
    judged = dataclasses.replace(
        summary,
        warnings=(*summary.warnings, *warnings),
        set_aside=summary.set_aside | refused,
        held=(*summary.held, *(cause for causes in refused.values() for cause in causes)),
        fingerprint="" if unfinished else stored_fingerprint(summary.data_digest, summary.store),
    )
    return judged, kept
