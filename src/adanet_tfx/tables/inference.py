"""Infers a training table's layout from its profile and the user's options."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from adanet_tfx.errors import InputError
from adanet_tfx.features import Kind
from adanet_tfx.tables import labels, typing_rules
from adanet_tfx.tables.layout import Column, Layout, Task
from adanet_tfx.tables.options import Columns, Format
from adanet_tfx.tables.reader import Table


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that a user has said about a training table.

    Attributes:
        group: The column by which rows are split. No model could use its values, since those of
            the eval rows are never seen in training.
    """

    label: str
    task: Task | None = None
    columns: Columns = dataclasses.field(default_factory=Columns)
    format: Format = dataclasses.field(default_factory=Format)
    group: str | None = None


def infer_layout(table: Table, request: Request) -> tuple[Layout, list[str]]:
    """Returns the layout, and warnings about the guesses in it."""
    options = request.columns

    def find(*names: str | None) -> list[str]:
        given = [name for name in names if name is not None]
        table.require(name for name in given if table.names.find(name) is None)
        return [table.names.find(name) or name for name in given]

    (label_name,), weight, group = find(request.label), find(options.weight), find(request.group)
    types = dict(zip(find(*options.types), options.types.values(), strict=True))
    kept = {*find(*options.include), *types}
    dropped = {table.names.find(name): name for name in options.drop}
    if None in dropped:
        table.require([dropped[None]])
    if label_name in {*weight, *group, *dropped}:
        raise InputError(f'The label "{label_name}" cannot also be dropped, a weight or a group.')

    task = request.task
    if task is None and label_name in types:
        two = len(table.profiles[label_name].values) == 2
        task = None if two else "multiclass" if types[label_name] == "category" else "regression"
    label = labels.infer(label_name, table.profiles[label_name], task)
    inputs, left_out, warnings = [], {}, list(label.warnings)
    for name, profile in table.profiles.items():
        if name == label_name or name in weight:
            continue
        kind = types.get(name) or typing_rules.kind_of(profile)
        reason = (
            "group" if name in group else typing_rules.uselessness(name, kind, profile, table.rows)
        )
        if name in dropped or (reason and name not in kept):
            left_out[name] = "dropped" if name in dropped else str(reason)
        else:
            inputs.append(column_of(table, name, request.format, kind))
        doubtful = kind == "category" and name not in types and name not in dropped
        if doubtful and (doubt := typing_rules.doubt(name, profile)):
            warnings.append(doubt)
    if not inputs:
        reasons = ", ".join(f'"{name}" ({why})' for name, why in left_out.items()) or "none"
        raise InputError(
            f"{table.files[0].path} has no column to learn from besides the label. "
            f"Left out: {reasons:.400}. Name those to keep under columns.include."
        )
    layout = Layout(
        inputs=tuple(inputs),
        label=_with_habits(label.column, table, request.format),
        task=label.task,
        task_reason=label.reason,
        weights=column_of(table, weight[0], request.format, "float") if weight else None,
        left_out=left_out,
    )
    return layout, warnings


def column_of(table: Table, name: str, options: Format, kind: Kind | None = None) -> Column:
    """Returns how to read one column of `table`, as `kind` or else as its cells suggest."""
    profile = table.profile(name)
    kind = kind or typing_rules.kind_of(profile)
    if kind == "category":
        return _with_habits(typing_rules.category(name, profile), table, options)
    return _with_habits(Column(name=name, kind=kind), table, options)


def _with_habits(column: Column, table: Table, options: Format) -> Column:
    """Adds what a later file may be too short to show."""
    notations = {file.notation(column) for file in table.files} - {None}
    return dataclasses.replace(
        column,
        notation=notations.pop() if len(notations) == 1 else None,
        missing=(*column.missing, *options.missing),
        dense=2 * table.profile(column.name).filled > table.rows,
    )


def consensus(tables: Sequence[Table], label: str) -> Table:
    """Joins the tables that agree with most others on their columns and those columns' types.

    So a broken span among the first ones does not shape the layout. In a tie, the earlier one wins.
    """
    votes: dict[str, Counter[str]] = {}
    everything = Table(file for table in tables for file in table.files)
    for name in everything.profiles:
        votes[name] = Counter(filter(None, (_shape(table, name) for table in tables)))

    def dissent(table: Table) -> int:
        shapes = ((_shape(table, name), counts) for name, counts in votes.items() if counts)
        differences = sum(
            shape not in (None, counts.most_common(1)[0][0]) for shape, counts in shapes
        )
        return differences + len(votes) * (table.names.find(label) is None)

    scores = [dissent(table) for table in tables]
    agreeing = [table for table, score in zip(tables, scores, strict=True) if score == min(scores)]
    return Table(file for table in agreeing for file in table.files)


def _shape(table: Table, name: str) -> str | None:
    if table.names.find(name) is None:
        return "absent"
    profile = table.profile(name)
    if not profile.filled:
        return None
    counts = {"numbers": profile.numbers, "dates": profile.dates}
    return next((shape for shape, count in counts.items() if 2 * count > profile.filled), "text")
