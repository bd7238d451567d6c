"""Writes a commented config file for a user's table."""

import math
import os
from pathlib import Path

import yaml

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.config_file import absolute
from adanet_tfx.tables import inference, locations
from adanet_tfx.tables.layout import Layout
from adanet_tfx.tables.options import Format
from adanet_tfx.tables.reader import Table

_TEMPLATE = """\
# Remove `#: ` from a line to use it. Paths are relative to this file.
data: {data}
label: {label}
root: {root}

# Inferred: {task_reason}
#: task: {task}
#: time_budget: 60  # seconds for the search

# The columns, as they were read:
{columns}
#: columns:
#:   drop: []     # columns that will not be known at prediction time
#:   include: []  # columns to keep although they were left out
#:   types: {{}}    # name: float, integer, category or date
#:   weight: null # a column of example weights

#: spans:
#:   window: 12   # train on the newest spans only
#:   group: null  # a column whose rows must stay together, in train or in eval

#: search:
#:   retrain: replay  # or search, or grow
#:   seed: 0

#: evaluator:
#:   thresholds: [{threshold}]

#: keep_runs: 30  # delete the models and reports of older runs
"""


def write(output: str, *, data: str, label: str, root: str | None = None) -> None:
    if os.path.lexists(output):
        raise InputError(f"{output} already exists. Remove it, or pass another --output.")
    table = Table.open(locations.table_files(data), expected=[label], options=Format())
    if not table.rows:
        raise InputError(f"{data} has no rows.")
    layout, _ = inference.infer_layout(table, inference.Request(label=label))
    folder = os.path.dirname(absolute(output))
    metric = "r2" if layout.task == "regression" else "accuracy"
    text = _TEMPLATE.format(
        data=_quoted(_seen_from(folder, data)),
        label=_quoted(layout.label.name),
        root=_quoted(_seen_from(folder, root) if root else f"{Path(output).stem}-root"),
        task=layout.task,
        task_reason=" ".join(layout.task_reason.split()),
        columns=_columns(layout),
        threshold=f"{{metric: {metric}, min: 0.5}}",
    )
    os.makedirs(folder, exist_ok=True)
    Path(output).write_text(text, encoding="utf-8")


def _columns(layout: Layout) -> str:
    roles: dict[str, str] = {column.name: column.kind for column in layout.inputs}
    roles |= {name: f"left out ({reason})" for name, reason in layout.left_out.items()}
    return "\n".join(f"#   {_quoted(name)}: {role}" for name, role in roles.items())


def _seen_from(folder: str, path: str) -> str:
    return path if "://" in path or os.path.isabs(path) else os.path.relpath(path, folder)


def _quoted(text: str) -> str:
    """Returns `text` as one line of YAML, whatever it holds."""
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()
