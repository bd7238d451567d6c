"""Reads a table to plain lists, as training would."""

from adanet_tfx.tables import inference, locations
from adanet_tfx.tables.options import Columns, Format
from adanet_tfx.tables.reader import Table


def infer(path, label="y", task=None, columns=None, **format):
    options = Format(**format)
    table = Table.open(locations.table_files(str(path)), expected=[label], options=options)
    request = inference.Request(
        label=label, task=task, columns=Columns(**columns or {}), format=options
    )
    return table, *inference.infer_layout(table, request)


def values(table, columns):
    blocks = list(table.read(columns))
    return {c.name: [v for rows in blocks for v in rows.values(c).to_pylist()] for c in columns}


def read(path, **options):
    table, layout, _ = infer(path, **options)
    return values(table, layout.columns)


def one_column(folder, cells, *, name="x", separator="\t"):
    """Writes `cells` beside a label and a harmless feature."""
    lines = [[name, "z", "y"], *([c, "pq"[i % 2], "ab"[i % 2]] for i, c in enumerate(cells))]
    path = folder / "t.csv"
    path.write_text("".join(separator.join(map(str, line)) + "\n" for line in lines), "utf-8")
    return path
