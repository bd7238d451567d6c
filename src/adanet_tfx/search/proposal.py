"""What one iteration will try: its builders, and the ensembles to be made of them."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adanet_tfx.ensemble import AllStrategy, Candidate, Ensembler
from adanet_tfx.errors import InputError
from adanet_tfx.reports import PREVIOUS_ENSEMBLE
from adanet_tfx.search.settings import Settings
from adanet_tfx.subnetwork import Builder, SearchContext, StopSearch, UnknownBuilder

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One candidate ensemble: a group, and how to weight it."""

    name: str
    group: Candidate
    ensembler: Ensembler


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """One iteration's plan.

    Attributes:
        forced: In a replay, the winner's index among the previous ensemble and the entries.
        time_share: How much of the time left this iteration may take.
    """

    context: SearchContext
    builders: Sequence[Builder]
    entries: Sequence[Entry]
    forced: int | None = None
    time_share: float = 1.0


def propose(settings: Settings, context: SearchContext) -> Proposal:
    """Asks the generator, or the replay. Raises `StopSearch` if neither has more."""
    generator, replay = settings.subnetwork_generator, settings.replay_config
    position, strategies, share = len(context.iterations), settings.ensemble_strategies, 1.0
    builders = _replayed(settings, context)
    if replay and builders:
        strategies = [AllStrategy()]
        costs = [max(r.seconds for r in group) + 0.1 for group in replay.members[position:]]
        share = costs[0] / sum(costs)
    else:
        builders = list(generator.generate_candidates(context))
    if not builders:
        raise InputError("The generator proposed no builders. Raise StopSearch to end a search.")
    _require_distinct("builders", (builder.name for builder in builders))

    previous = context.previous_ensemble
    kept = [member.name for member in previous.members] if previous else []
    new = [builder.name for builder in builders]
    groups = [
        g for strategy in strategies for g in strategy.generate_ensemble_candidates(new, kept)
    ]
    if previous and position == 0 and not settings.force_grow:
        groups.append(Candidate("reweighted", [], kept))  # a warm start's rows are new to it
    entries = [
        Entry(f"t{context.iteration_number}_{group.name}_{ensembler.name}", group, ensembler)
        for ensembler in settings.ensemblers
        for group in groups
    ]
    _require_distinct("ensembles", (entry.name for entry in entries))
    proposal = Proposal(context=context, builders=builders, entries=entries, time_share=share)
    if replay and position < len(replay.best_ensemble_indices):
        return _force(proposal, replay.best_ensemble_indices[position])
    return proposal


def _replayed(settings: Settings, context: SearchContext) -> list[Builder]:
    """Returns the next group of a replay's members; none if there is no replay to follow."""
    groups = settings.replay_config.members if settings.replay_config else ()
    followed = all(
        {r.name for r in done.subnetworks} - {PREVIOUS_ENSEMBLE} == {r.name for r in group}
        for done, group in zip(context.iterations, groups, strict=False)
    )
    if not (groups and followed):
        return []
    if len(context.iterations) >= len(groups):
        raise StopSearch
    reports = groups[len(context.iterations)]
    try:
        return [settings.subnetwork_generator.restore_builder(r, context) for r in reports]
    except UnknownBuilder:
        # It proposes by the ensemble so far, and the members that led up to these were pruned.
        if not (settings.max_iterations or settings.time_budget):
            raise
        _log.warning(
            "The generator does not propose %s here, so the replay becomes a search. To replay "
            "exactly, define its restore_builder().",
            [report.name for report in reports],
        )
        return []


def _force(proposal: Proposal, index: int) -> Proposal:
    groups = [entry.group.new for entry in proposal.entries]
    if proposal.context.previous_ensemble:
        groups.insert(0, [])
    if not 0 <= index < len(groups):
        raise InputError(
            f"The replay picks candidate {index} in iteration {proposal.context.iteration_number}, "
            f"which has {len(groups)}."
        )
    needed = [builder for builder in proposal.builders if builder.name in groups[index]]
    return dataclasses.replace(proposal, builders=needed, forced=index)


def _require_distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'{count} {what} are named "{name}"; each needs a name of its own.')
