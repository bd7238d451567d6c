"""Trains an earlier search's result again without searching."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from adanet_tfx.reports import MaterializedReport, SearchReport


@dataclass(frozen=True)
class Config:
    """What to replay. Only the subnetworks that the winners need are trained.

    Attributes:
        best_ensemble_indices: Each iteration's winner, as `evaluate` reports them. Past the end
            of the list the search goes on as usual.
        members: In place of indices, the members to train, a group to an iteration. Their weights
            are solved afresh, and the search ends with the last group.
    """

    best_ensemble_indices: Sequence[int] = ()
    _: KW_ONLY
    members: Sequence[Sequence[MaterializedReport]] = ()

    @classmethod
    def of(cls, search: SearchReport) -> "Config":
        """Returns the replay of the members that `search` ended with, less any it had pruned."""
        names = {member.name for member in search.members}
        groups: dict[int, list[MaterializedReport]] = {}
        for report in (*search.inherited, *(r for i in search.iterations for r in i.subnetworks)):
            if report.member_name in names:
                groups.setdefault(report.iteration_number, []).append(report)
        return cls(members=list(groups.values()))

    def side_by_side(self) -> "Config":
        """Returns the same replay in fewer iterations, for members that do not read one another."""
        groups: list[list[MaterializedReport]] = []
        # The latest come first: they tend to be the longest, and that keeps the cores full.
        for report in (report for group in reversed(self.members) for report in group):
            # Members that come from different searches can share a name.
            free = (g for g in groups if all(other.name != report.name for other in g))
            if (group := next(free, None)) is None:
                groups.append(group := [])
            group.append(report)
        return Config(members=groups)
