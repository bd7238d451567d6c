"""Keeps a layout and its editable form, a TFMD schema, in step."""

import dataclasses

from etils import epath
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from adanet_tfx import files
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.features import DATE_FORMAT, Kind
from adanet_tfx.tables.layout import Column, Layout

_TYPES: dict[Kind, int] = {
    "float": schema_pb2.FLOAT,
    "integer": schema_pb2.INT,
    "category": schema_pb2.BYTES,
    "date": schema_pb2.BYTES,
}
_DRIFT_THRESHOLD = 0.15


def read(path: epath.Path) -> schema_pb2.Schema:
    try:
        return text_format.Parse(path.read_text().removeprefix("\ufeff"), schema_pb2.Schema())
    except (text_format.ParseError, UnicodeError) as error:
        raise InputError(f"{path} is not a valid schema: {error}. Correct that line.") from error


def write(path: epath.Path, schema: schema_pb2.Schema) -> None:
    files.write_bytes(path, text_format.MessageToString(schema, as_utf8=True).encode())


def update(path: epath.Path, layout: Layout) -> None:
    """Makes the schema at `path`, if there is one yet, describe `layout`."""
    if path.exists():
        write(path, conformed(read(path), layout))


def adopted(inferred: schema_pb2.Schema, layout: Layout) -> schema_pb2.Schema:
    """Returns the schema to keep: SchemaGen's categories, but not what it guessed of presence."""
    schema = conformed(schema_pb2.Schema(), layout)
    categories = {column.name for column in layout.inputs if column.kind == "category"}
    domains = {domain.name: domain.value for domain in inferred.string_domain}
    found = {f.name: domains[f.domain] for f in inferred.feature if f.domain in domains}
    for feature in schema.feature:
        if feature.name in categories and feature.name in found:
            feature.string_domain.value.extend(found[feature.name])
    return schema


def conformed(schema: schema_pb2.Schema, layout: Layout) -> schema_pb2.Schema:
    """Returns a schema of `layout`'s columns that keeps what else `schema` says about them."""
    known = {(f.name, _kind(f)): f for f in schema.feature if not f.deprecated}
    result = schema_pb2.Schema(
        feature=[known.get((c.name, c.kind)) or _feature(c) for c in layout.columns],
        string_domain=schema.string_domain,
    )
    if layout.classes:
        result.feature[len(layout.inputs)].string_domain.value[:] = layout.classes
    return result


def edited(layout: Layout, path: epath.Path) -> Layout:
    """Returns `layout` with the columns, types and classes of the schema at `path`."""
    features = {f.name: f for f in read(path).feature if not f.deprecated}
    known = {column.name: column for column in layout.columns}
    for column in layout.columns[len(layout.inputs) :]:
        if column.name not in features or _kind(features[column.name]) != column.kind:
            raise InputError(
                f'{path}: "{column.name}" is the label or the weight, and must stay as it was. '
                "Change it with the options label, task or columns.weight."
            )
    label = features.pop(layout.label.name)
    features.pop(layout.weight, None)
    inputs = []
    for name, feature in features.items():
        kind = _kind(feature)
        if kind is None:
            raise InputError(f'{path}: give "{name}" the type FLOAT, INT or BYTES.')
        if name not in known and name not in layout.left_out:
            raise InputError(
                f'{path}: "{name}" is not a known column.{did_you_mean(name, known)} '
                "A column that is new in the data goes under columns.include."
            )
        column = known.get(name, Column(name=name, kind=kind))
        retyped = Column(name=name, kind=kind, missing=column.missing)
        inputs.append(column if column.kind == kind else retyped)
    if not inputs:
        raise InputError(f"{path} has no feature to learn from. Put one back.")
    removed = {column.name: "removed from the schema" for column in layout.inputs}
    left_out = {n: why for n, why in (layout.left_out | removed).items() if n not in features}
    layout = dataclasses.replace(layout, inputs=tuple(inputs), left_out=left_out)
    if not layout.classes:
        return layout
    classes = tuple(dict.fromkeys(label.string_domain.value))
    if len(classes) < 2:
        raise InputError(f'{path}: the string_domain of "{label.name}" needs two values or more.')
    return layout.with_classes(classes)


def _kind(feature: schema_pb2.Feature) -> Kind | None:
    if feature.type == schema_pb2.BYTES and feature.HasField("time_domain"):
        return "date"
    return next((kind for kind, stored in _TYPES.items() if stored == feature.type), None)


def _feature(column: Column) -> schema_pb2.Feature:
    """Any cell may be missing. Dates and large integers are clocks, which always drift."""
    feature = schema_pb2.Feature(name=column.name, type=_TYPES[column.kind])
    feature.value_count.min = feature.value_count.max = 1
    if column.kind == "date":
        feature.time_domain.string_format = DATE_FORMAT
    elif column.kind == "category":
        feature.drift_comparator.infinity_norm.threshold = _DRIFT_THRESHOLD
    elif column.kind == "float":
        divergence = feature.drift_comparator.jensen_shannon_divergence
        divergence.threshold = _DRIFT_THRESHOLD
        divergence.source.type = schema_pb2.HistogramSelection.QUANTILES  # robust to outliers
    return feature
