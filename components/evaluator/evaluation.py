"""Everything that the Evaluator found, as plain data. Imports no TensorFlow."""

from dataclasses import dataclass, field

from adanet_tfx.model_card import Task
from adanet_tfx.records import Record
from adanet_tfx.reports import MemberReport, SearchReport

FILE_NAME = "evaluation.json"
PAGE_NAME = "report.html"

Metrics = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    passed: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A figure and its 95% confidence interval, where there are rows enough for one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, kw_only=True)
class SliceEvaluation:
    """Rows that share a value. `loss_change` is the model's loss less the baseline's."""

    column: str
    value: str
    rows: int
    metrics: Metrics
    loss: Estimate | None
    baseline_metrics: Metrics = field(default_factory=dict)
    loss_change: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class CalibrationBin:
    """Rows with like predictions: their mean prediction, and the mean of what happened."""

    predicted: float
    observed: float
    weight: float


@dataclass(frozen=True, kw_only=True)
class HeadEvaluation:
    """One objective.

    Attributes:
        changes: The model's metrics less the baseline's, with paired intervals.
        constant_metrics: Those of the best constant prediction on the training rows.
        confusion: Weight by actual class, then by predicted class.
        residuals: For a sample of a regression's rows, the prediction and the label less it.
    """

    name: str
    task: Task
    classes: tuple[str, ...]
    metrics: dict[str, Estimate]
    baseline_metrics: Metrics
    changes: dict[str, Estimate]
    constant_metrics: Metrics
    slices: tuple[SliceEvaluation, ...] = ()
    calibration: tuple[CalibrationBin, ...] = ()
    confusion: tuple[tuple[float, ...], ...] = ()
    residuals: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True, kw_only=True)
class MemberEvaluation:
    """A member's metrics alone, and the ensemble's without it.

    Attributes:
        worth: How much the loss rises without it, when the others take over its weight.
    """

    member: MemberReport
    alone: Metrics
    without: Metrics
    worth: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    """A verdict and the facts behind it.

    Attributes:
        rows: The eval rows measured.
        recent_rows: Those of them that the verdict rests on; all, unless there are several spans.
        metrics: On the recent rows, like every figure but `window_*`, which are on all rows.
            With several heads, `loss` and `{head}/{metric}`.
        is_anchor: Whether later models are to be held to this one as well as to their baseline.
        importance: For each feature, how much the loss of a sample rises when it is shuffled.
        latency_ms: The median time to predict one row.
    """

    model_id: str
    baseline_id: str | None
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    blessed: bool
    is_anchor: bool
    rows: int
    recent_rows: int
    metrics: Metrics
    baseline_metrics: Metrics | None
    window_metrics: Metrics
    window_baseline_metrics: Metrics | None
    heads: tuple[HeadEvaluation, ...]
    members: tuple[MemberEvaluation, ...]
    importance: dict[str, float]
    parameters: int
    latency_ms: float | None
    search: SearchReport | None

    @property
    def reason(self) -> str:
        """Why the model was blessed, or each check that it failed."""
        return " ".join(check.reason for check in self.checks if check.passed == self.blessed)
