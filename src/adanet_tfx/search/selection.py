"""Which candidate wins, and on which rows that is decided."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from adanet_tfx.data.inputs import InputFn
from adanet_tfx.errors import InputError

Objective = Literal["minimize", "maximize"]

# Solving the same problem twice gives scores this close. They tie.
_TIE = 1e-7


@dataclass(frozen=True)
class Evaluator:
    """Rows held out of training, on which mixture weights are solved and candidates compared.

    Attributes:
        metric_name: `adanet_loss`, a metric of the head, or one from `metric_fn`.
        steps: How many batches to read; all by default. They are read once, and kept.
    """

    input_fn: InputFn
    metric_name: str = "adanet_loss"
    objective: Objective = "minimize"
    steps: int | None = None

    def __post_init__(self) -> None:
        if self.objective not in ("minimize", "maximize"):
            raise InputError(f'objective is "minimize" or "maximize", not {self.objective!r}.')


@dataclass(frozen=True)
class ReportMaterializer:
    """Rows to measure the subnetworks' reports on, in place of the selection rows."""

    input_fn: InputFn
    _: KW_ONLY
    steps: int | None = None


def select(
    scores: Sequence[float], *, objective: Objective = "minimize", exclude_first: bool = False
) -> int | None:
    """Returns the index of the best score, or None if none is finite.

    Ties go to the lowest index, which is the previous ensemble. With `exclude_first` that one wins
    only if nothing else can.
    """
    sign = 1 if objective == "minimize" else -1
    finite = {i: sign * score for i, score in enumerate(scores) if math.isfinite(score)}
    if exclude_first and finite.keys() - {0}:
        finite.pop(0, None)
    if not finite:
        return None
    best = min(finite.values())
    return next(i for i, score in finite.items() if score <= best + _TIE * abs(best))
