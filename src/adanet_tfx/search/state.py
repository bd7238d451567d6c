"""The search's state on disk: one versioned record, which points at folders of weights."""

from dataclasses import dataclass

from adanet_tfx.features import Feature
from adanet_tfx.model_card import HeadCard
from adanet_tfx.records import Record
from adanet_tfx.reports import IterationReport, Skill

FILE_NAME = "search.json"


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a generator was told it had, kept so that it can be told the same again."""

    rows: int | None
    seconds_left: float | None
    lanes: int


@dataclass(frozen=True, kw_only=True)
class SavedIteration:
    """An iteration's result.

    Attributes:
        folder: Under `model_dir`. It holds the winner's mixture weights and its new members.
        penalty: The winner's complexity regularization.
    """

    report: IterationReport
    folder: str
    model_id: str
    penalty: float
    skill: Skill
    constant_logits: tuple[float, ...]
    resources: Resources


@dataclass(frozen=True, kw_only=True)
class SearchState(Record):
    """Written last and atomically, so whatever it names is whole.

    Attributes:
        center, spread: Of the labels; see `BuildContext`.
        inherited: Iterations of the search that this one was warm-started from.
        provisional: The winner so far of an iteration that `train` returned in the middle of.
        pending: Those of an iteration under way, which must propose the same when it is resumed.
        rows_digest: Identifies the training rows, to which out-of-fold logits are tied.
        exhausted: Whether the generator has stopped the search.
    """

    features: tuple[Feature, ...]
    heads: tuple[HeadCard, ...]
    center: tuple[float, ...]
    spread: tuple[float, ...]
    inherited: tuple[SavedIteration, ...] = ()
    iterations: tuple[SavedIteration, ...] = ()
    provisional: SavedIteration | None = None
    pending: Resources | None = None
    rows_digest: str | None = None
    seconds: float = 0.0
    exhausted: bool = False

    @property
    def history(self) -> tuple[SavedIteration, ...]:
        return self.inherited + self.iterations

    @property
    def next_iteration(self) -> int:
        return self.history[-1].report.number + 1 if self.history else 0

    @property
    def global_step(self) -> int:
        """At the end of the last finished iteration."""
        return self.iterations[-1].report.global_step if self.iterations else 0
