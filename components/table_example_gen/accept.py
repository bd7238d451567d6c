"""Accepts the change for which a span was set aside."""

import dataclasses
from collections.abc import Iterator

from adanet_tfx.components.table_example_gen import schema
from adanet_tfx.components.table_example_gen.store import Store
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.tables.layout import Layout


def accept(store: str, span: str | None = None) -> list[str]:
    """Makes the kept schema fit a span that was set aside, by default the newest.

    Returns:
        Lines that say what changed.
    """
    kept = Store(store)
    ledger = kept.read_ledger()
    aside = {each.name: each for each in ledger.spans if each.causes} if ledger else {}
    if ledger is None or not aside:
        raise InputError("No span is set aside, so there is nothing to accept.")
    if span is not None and span not in aside:
        hint = did_you_mean(span, aside) or f" Those set aside are: {', '.join(aside)}."
        raise InputError(f'No span named "{span}" is set aside.{hint}')
    chosen = aside[span or list(aside)[-1]]
    if chosen.amended is None:
        raise InputError(
            f'No schema would fit span "{chosen.name}"; correct or remove it. '
            + " ".join(chosen.causes)
        )
    if kept.schema.exists() and schema.edited(ledger.layout, kept.schema) != ledger.layout:
        raise InputError(f"{kept.schema} was edited after the last run. Run first, then accept.")

    changes = list(_changes(ledger.layout, chosen.amended))
    key_columns = tuple(c for c in ledger.key.columns if c.name not in chosen.lost_keys)
    if chosen.lost_keys:
        if ledger.request.group:
            raise InputError(f'Span "{chosen.name}" lacks the group column. Change spans.group.')
        ledger = dataclasses.replace(
            ledger,
            key=dataclasses.replace(ledger.key, columns=key_columns or chosen.amended.inputs),
            split_before=tuple(name for name, size in ledger.sizes.items() if size),
        )
        changes.append("Rows are split afresh, since the split rested on a column that is gone.")
    # The other spans' amendments were made for the old layout; the next run makes them anew.
    spans = tuple(
        dataclasses.replace(each, amended=None, id="") if each.amended and changes else each
        for each in ledger.spans
    )
    kept.write_ledger(dataclasses.replace(ledger, layout=chosen.amended, spans=spans))
    schema.update(kept.schema, chosen.amended)
    kept.add_accepted(chosen.digest)
    return [*changes, f'Accepted span "{chosen.name}". The next run trains on it.']


def _changes(old: Layout, new: Layout) -> Iterator[str]:
    kinds = {column.name: column.kind for column in new.inputs}
    for column in old.inputs:
        if column.name not in kinds:
            yield f'Column "{column.name}" is no longer used.'
        elif kinds[column.name] != column.kind:
            yield f'Column "{column.name}" changes from {column.kind} to {kinds[column.name]}.'
    for value in new.classes[len(old.classes) :]:
        yield f'"{value}" is a new class of "{new.label.name}".'
