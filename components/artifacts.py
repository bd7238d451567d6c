"""Artifact types for which TFX has no standard one."""

from tfx import types

# An executor's inputs or outputs, by channel.
Artifacts = dict[str, list[types.Artifact]]


class SubnetworkReports(types.Artifact):
    """Every candidate of every iteration of a search, as a `reports.SearchReport`."""

    TYPE_NAME = "AdaNetSubnetworkReports"
