"""Settles the layout and the split key: at the first run, and when the user changes something."""

import dataclasses
from collections.abc import Callable, Sequence

from adanet_tfx.components.table_example_gen import schema
from adanet_tfx.components.table_example_gen.spans import Span
from adanet_tfx.components.table_example_gen.split import choose_key
from adanet_tfx.components.table_example_gen.store import Ledger, Store
from adanet_tfx.errors import InputError
from adanet_tfx.tables import inference
from adanet_tfx.tables.inference import Request
from adanet_tfx.tables.layout import Column, Layout
from adanet_tfx.tables.names import fold
from adanet_tfx.tables.reader import Table

MIN_ROWS = 10

# Returns a span's table, or why it cannot be read.
Opener = Callable[[Span], Table | InputError]


def settle(
    store: Store, spans: Sequence[Span], opener: Opener, request: Request, eval_fraction: float
) -> Ledger:
    """Returns the store's ledger under today's options and schema. Writes nothing."""
    kept = store.read_ledger()
    if kept and store.schema.exists():
        kept = dataclasses.replace(kept, layout=schema.edited(kept.layout, store.schema))
    same_key = kept and (kept.request.group, kept.key.fraction) == (request.group, eval_fraction)
    if kept and same_key and kept.request == request:
        return kept

    table = _reference(spans, opener, request, kept)
    if kept:
        layout, warnings = _inferred_again(table, request, kept)
    else:
        layout, warnings = inference.infer_layout(table, request)
    if kept and same_key:
        return dataclasses.replace(kept, request=request, layout=layout, warnings=tuple(warnings))

    group = inference.column_of(table, request.group, request.format) if request.group else None
    blocks = table.read([*layout.columns, *([group] if group else [])])
    key = choose_key(blocks, layout, group=group, fraction=eval_fraction)
    fresh = Ledger(request=request, layout=layout, key=key, warnings=tuple(warnings))
    if kept is None:
        return fresh
    names = tuple(span.name for span in kept.spans if not span.causes)
    return dataclasses.replace(fresh, spans=kept.spans, sizes=kept.sizes, split_before=names)


def _reference(
    spans: Sequence[Span], opener: Opener, request: Request, kept: Ledger | None
) -> Table:
    """Returns the rows to infer from: those that passed the gate, or else the spans' consensus."""
    opened = {span.digest: opener(span) for span in spans}
    tables = {digest: table for digest, table in opened.items() if isinstance(table, Table)}
    if not tables:
        raise next(error for error in reversed(opened.values()) if isinstance(error, InputError))
    good = {span.digest for span in kept.spans if not span.causes} if kept else set()
    table = Table(file for digest in tables if digest in good for file in tables[digest].files)
    if not table.rows:
        table = inference.consensus(list(tables.values()), request.label)
    elif not all(map(table.names.find, request.columns.include)):
        table = Table(file for each in tables.values() for file in each.files)
    if table.rows < MIN_ROWS:
        inference.infer_layout(table, request)  # its complaints are the more specific
        raise InputError(
            f"{table.files[0].path} has {table.rows} rows, and training needs at least {MIN_ROWS}."
        )
    return table


def _inferred_again(table: Table, request: Request, kept: Ledger) -> tuple[Layout, list[str]]:
    """Infers under new options, but leaves the columns that they do not concern as they are."""
    old, before, after = kept.layout, _roles(kept.request), _roles(request)

    def stands(name: str) -> bool:
        return before.get(fold(name)) == after.get(fold(name))

    def carried(column: Column) -> Column:
        own = (word for word in column.missing if word not in kept.request.format.missing)
        return dataclasses.replace(column, missing=(*own, *request.format.missing))

    same_label = stands(request.label) and request.task == kept.request.task
    if same_label:
        request = dataclasses.replace(request, task="multiclass" if old.classes else "regression")
    new, warnings = inference.infer_layout(table, request)
    if same_label:
        label = carried(old.label)
        new = dataclasses.replace(new, label=label, task=old.task, task_reason=old.task_reason)

    inputs = [carried(column) for column in old.inputs if stands(column.name)]
    left_out = {name: why for name, why in old.left_out.items() if stands(name)}
    settled = {table.names.find(name) for name in (*left_out, *(c.name for c in inputs))}
    inputs += [column for column in new.inputs if column.name not in settled]
    left_out |= {name: why for name, why in new.left_out.items() if name not in settled}
    return dataclasses.replace(new, inputs=tuple(inputs), left_out=left_out), warnings


def _roles(request: Request) -> dict[str, tuple[str, ...]]:
    """Returns what the options say about each column that they name."""
    columns = request.columns
    said = [
        *((name, "include") for name in columns.include),
        *((name, "drop") for name in columns.drop),
        *columns.types.items(),
        *((request.label, "label"), (columns.weight, "weight"), (request.group, "group")),
    ]
    roles: dict[str, tuple[str, ...]] = {}
    for name, role in said:
        if name is not None:
            roles[fold(name)] = (*roles.get(fold(name), ()), role)
    return roles
