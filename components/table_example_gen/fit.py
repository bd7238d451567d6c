"""Whether a span fits the layout, and which layout it would fit."""

import dataclasses

import pyarrow as pa

from adanet_tfx.tables import inference, limits, spellings
from adanet_tfx.tables.layout import Layout
from adanet_tfx.tables.options import Format
from adanet_tfx.tables.reader import Table

# In fewer rows, a column may be all empty or all digits by chance.
_TELLING_ROWS = 20


def misfits(table: Table, layout: Layout) -> dict[str, str]:
    """Returns what is wrong with whole columns. Single cells are judged as they are converted."""
    found = table.absences(column.name for column in layout.columns)
    for column in layout.inputs if table.rows >= _TELLING_ROWS else ():
        profile, place = table.profile(column.name), table.files[0].path
        if column.name in found or not column.dense:
            continue
        if not profile.values:
            found[column.name] = f'{place}: column "{column.name}" is empty; it used to be filled.'
        elif column.worded and profile.numbers == profile.filled > 0:
            found[column.name] = f'{place}: column "{column.name}" holds numbers; it held words.'
    return found


def amended(table: Table, layout: Layout, options: Format) -> Layout | None:
    """Returns `layout` less the columns that `table` lost, and with its types and classes."""
    wrong = misfits(table, layout)
    if layout.label.name in wrong or layout.weight in wrong:
        return None
    inputs, left_out = [], dict(layout.left_out)
    for column in layout.inputs:
        profile = table.profile(column.name)
        readable = {"category": profile.filled, "date": profile.dates}
        if column.name in wrong and (not profile.values or table.absences([column.name])):
            left_out[column.name] = "no longer delivered"
        elif column.name in wrong or readable.get(column.kind, profile.numbers) < profile.filled:
            pure = profile.filled in (profile.numbers, profile.dates)
            inputs.append(
                inference.column_of(table, column.name, options, None if pure else "category")
            )
        else:
            inputs.append(column)
    layout = dataclasses.replace(layout, inputs=tuple(inputs), left_out=left_out)
    if layout.classes:
        counts = table.profile(layout.label.name).values
        values = pa.array(list(counts), pa.string())
        values = values.filter(layout.label.is_present(values)).to_pylist()
        known = spellings.respell(values, layout.classes)
        new = {v: counts[v] for v, same in zip(values, known, strict=True) if same is None}
        layout = layout.with_classes((*layout.classes, *spellings.distinct(new)))
    return layout if inputs and len(layout.classes) <= limits.MAX_CLASSES else None
