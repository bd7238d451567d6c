"""Members' outputs on a fixed set of rows, computed once."""

from collections.abc import Iterable

import tensorflow as tf

from adanet_tfx.data import rows
from adanet_tfx.data.rows import Rows
from adanet_tfx.distributed.workers import ALONE, Workers
from adanet_tfx.subnetwork.base import Inputs, Outputs, Subnetwork
from adanet_tfx.subnetwork.member import Member


class OutputCache:
    """Holds each member's logits, and its layers once someone has asked for them.

    On rows with ranks, which are the training rows, cross-validated members answer out of fold.
    """

    def __init__(self, table: Rows) -> None:
        self.rows = table
        self._known: dict[tuple[str, bool], Outputs] = {}

    def __call__(self, member: Member, layers: bool = False) -> Outputs:
        if (member.name, layers) not in self._known:
            self.store(member.name, self.compute(member.subnetwork, layers), layers)
        return self._known[member.name, layers]

    def store(self, name: str, outputs: Outputs, layers: bool = False) -> None:
        self._known[name, layers] = outputs
        self._known[name, False] = Outputs(outputs.logits)

    def fill(self, members: Iterable[Member], workers: Workers) -> None:
        """Has the workers compute together the logits that any of them lacks."""
        for member in members:
            if workers.any((member.name, False) not in self._known):
                self.store(member.name, self.compute(member.subnetwork, workers=workers))

    def compute(
        self, subnetwork: Subnetwork, layers: bool = False, *, workers: Workers = ALONE
    ) -> Outputs:
        """Runs `subnetwork` as it is now, each row at one worker, without keeping the result."""
        inputs = Inputs(
            self.rows.raw if subnetwork.reads_raw else self.rows.features,
            {member.name: self(member, True) for member in subnetwork.reads},
            ranks=self.rows.ranks if subnetwork.cross_validated else None,
        )

        def run(share: Inputs) -> Outputs:
            results = (subnetwork(rows.apply(tf.constant, piece)) for piece in rows.pieces(share))
            return rows.concatenate(r if layers else Outputs(r.logits) for r in results)

        size = -(-len(self.rows.targets) // workers.count)
        shares = workers.deal(run, list(rows.pieces(inputs, size)))
        return rows.concatenate(shares) if shares[1:] else shares[0]

    def retain(self, members: Iterable[Member]) -> None:
        """Forgets all others, so that memory follows the ensemble and not the search's length."""
        names = {member.name for member in members}
        self._known = {key: value for key, value in self._known.items() if key[0] in names}
