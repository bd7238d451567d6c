"""What TFDV's statistics of a new span show, against the schema and the span before."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import anomalies_pb2, schema_pb2, statistics_pb2

from adanet_tfx.components.schema_gate.options import Finding
from adanet_tfx.components.table_example_gen.encoding import MAX_LISTED_CATEGORIES

Statistics: TypeAlias = statistics_pb2.DatasetFeatureStatisticsList

# With fewer values, chance alone exceeds the drift thresholds.
_MIN_VALUES_FOR_DRIFT = 200
# The kept schema starts with no such constraints, so each was put there by hand.
_CONSTRAINTS = ("FLOAT_TYPE_", "INT_TYPE_", "FEATURE_TYPE_LOW_")


def findings(
    statistics: Statistics, schema: schema_pb2.Schema, previous: Statistics | None
) -> Iterator[tuple[Finding | Literal["constraint"], str]]:
    for name, values in new_categories(statistics, schema).items():
        listed = ", ".join(f'"{value:.40}"' for value in values[:5]) + ", ..." * (len(values) > 5)
        yield "new_categories", f'Column "{name}" has new categories: {listed}.'

    anomalies = tfdv.validate_statistics(statistics, schema, previous_statistics=previous)
    for name, info in sorted(anomalies.anomaly_info.items()):
        for reason in info.reason:
            if anomalies_pb2.AnomalyInfo.Type.Name(reason.type).startswith(_CONSTRAINTS):
                yield "constraint", f"Column {name} breaks the schema: {reason.description}"
    comparable = _well_filled(statistics) & _well_filled(previous) if previous else set()
    for drift in anomalies.drift_skew_info:
        for measured in drift.drift_measurements:
            if drift.path.step[0] in comparable and measured.value > measured.threshold:
                distance = f"{measured.value:.2f}, above {measured.threshold:.2f}"
                yield "drift", f'Column "{drift.path.step[0]}" shows drift (distance {distance}).'


def new_categories(statistics: Statistics, schema: schema_pb2.Schema) -> dict[str, list[str]]:
    listed = {f.name: set(f.string_domain.value) for f in schema.feature if f.string_domain.value}
    found = {}
    for feature in statistics.datasets[0].features:
        name, buckets = feature.path.step[0], feature.string_stats.rank_histogram.buckets
        if name in listed and (new := [b.label for b in buckets if b.label not in listed[name]]):
            found[name] = new
    return found


def learn_categories(statistics: Statistics, schema: schema_pb2.Schema) -> None:
    """Adds the new categories to `schema`, so that each is reported once."""
    new = new_categories(statistics, schema)
    for feature in schema.feature:
        if feature.name in new:
            feature.string_domain.value.extend(sorted(new[feature.name]))
            if len(feature.string_domain.value) > MAX_LISTED_CATEGORIES:
                feature.ClearField("string_domain")


def _well_filled(statistics: Statistics) -> set[str]:
    return {
        feature.path.step[0]
        for feature in statistics.datasets[0].features
        for stats in (feature.num_stats, feature.string_stats)
        if stats.common_stats.num_non_missing >= _MIN_VALUES_FOR_DRIFT
    }
