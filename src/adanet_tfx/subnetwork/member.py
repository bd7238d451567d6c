"""A member: a subnetwork that has been trained and frozen."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx.reports import MaterializedReport
from adanet_tfx.subnetwork.base import Inputs, Outputs, Subnetwork


class Member:
    """A trained subnetwork, frozen. One that comes from disk is loaded when first used."""

    def __init__(self, report: MaterializedReport, load: Callable[[], Subnetwork]) -> None:
        self.report = report
        self.name = report.member_name
        self._load = load

    @functools.cached_property
    def subnetwork(self) -> Subnetwork:
        return self._load()

    @property
    def loaded(self) -> bool:
        return "subnetwork" in vars(self)

    def __repr__(self) -> str:
        return f"Member({self.name})"


def run_members(
    members: Sequence[Member],
    features: Mapping[str, Any],
    raw: Mapping[str, Any],
    seed: Any = None,
) -> dict[str, Outputs]:
    """Returns the outputs of `members` and of all that they read, computing each once."""
    outputs: dict[str, Outputs] = {}
    for member in with_dependencies(members):
        subnetwork = member.subnetwork
        frozen = {read.name: outputs[read.name] for read in subnetwork.reads}
        with tf.name_scope(re.sub(r"[^A-Za-z0-9]", "_", member.name)):  # a box in TensorBoard
            inputs = Inputs(raw if subnetwork.reads_raw else features, frozen, seed)
            outputs[member.name] = subnetwork(inputs)
    return outputs


def with_dependencies(members: Sequence[Member]) -> list[Member]:
    """Returns `members` and all that they read, each after the ones that it reads."""
    found: dict[str, Member] = {}

    def visit(member: Member) -> None:
        if member.name not in found:
            for read in member.subnetwork.reads:
                visit(read)
            found[member.name] = member

    for member in members:
        visit(member)
    return list(found.values())
