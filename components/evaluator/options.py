"""What a model must achieve to be blessed. Imports no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, get_args

import pydantic

from adanet_tfx import metrics
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.model_card import Task

Share = Annotated[float, pydantic.Field(gt=0, lt=0.5)]


class _Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Slice(_Options):
    """Groups rows by a column's values or, given `edges`, by ranges of them."""

    column: str
    edges: tuple[float, ...] = ()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @pydantic.field_validator("edges")
    @classmethod
    def _ascending(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(edges)))


class Threshold(_Options):
    """A bound on one metric, overall or on the slices of a column.

    Attributes:
        max_drop: How much worse than the baseline's the metric may be; negative demands a gain.
        max_relative_drop: The same, as a share of the baseline's value.
        head: Which head it binds. By default, every head that has the metric.
        slice: A column. The bound holds on each of its slices that has `min_rows` rows.
        value: Binds only this slice, however few rows it has.
    """

    metric: str
    min: float | None = None
    max: float | None = None
    max_drop: float | None = None
    max_relative_drop: float | None = None
    head: str | None = None
    slice: str | None = None
    value: str | None = None
    min_rows: pydantic.PositiveInt = 30

    @pydantic.model_validator(mode="after")
    def _complete(self) -> "Threshold":
        self.require_metric(get_args(Task))
        if {self.min, self.max, self.max_drop, self.max_relative_drop} == {None}:
            raise InputError(
                f'The threshold on "{self.metric}" needs min, max, max_drop or max_relative_drop.'
            )
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError(f'The threshold on "{self.metric}" has its min above its max.')
        if self.value is not None and self.slice is None:
            raise InputError(f'The threshold on "{self.metric}" has a value, so it needs a slice.')
        return self

    def require_head(self, tasks: Mapping[str, Task]) -> None:
        """Refuses a head, or a metric, that a model with these heads and tasks lacks."""
        if self.head is not None and self.head not in tasks:
            raise InputError(
                f'A threshold names the head "{self.head}", which the model lacks.'
                f"{did_you_mean(self.head, tasks)}"
            )
        self.require_metric([task for head, task in tasks.items() if self.head in (None, head)])

    def require_metric(self, tasks: Sequence[Task]) -> None:
        known = dict.fromkeys(name for task in tasks for name in metrics.names(task))
        if self.metric not in known:
            raise InputError(
                f'A threshold names the metric "{self.metric}", which is not one of '
                f"{', '.join(known)}.{did_you_mean(self.metric, known)}"
            )


class EvaluatorOptions(_Options):
    """Thresholds and limits add to the standing checks; they do not replace them.

    Attributes:
        slices: By default, the features that matter most to the model.
        max_latency_ms: Bounds the median time to predict one row, on the Evaluator's machine.
        significance: The one-sided level of each test against the constant prediction.
        tolerance: The share by which the loss may exceed the baseline's.
        replace_baseline: The id of a baseline to start afresh from. It names one model, so that
            a line forgotten in a config file cannot switch off later comparisons.
    """

    slices: tuple[Slice, ...] = ()
    thresholds: tuple[Threshold, ...] = ()
    max_members: pydantic.PositiveInt | None = None
    max_parameters: pydantic.PositiveInt | None = None
    max_latency_ms: pydantic.PositiveFloat | None = None
    significance: Share = 0.01
    tolerance: pydantic.NonNegativeFloat = 0.0
    replace_baseline: str | None = None

    @pydantic.field_validator("slices")
    @classmethod
    def _distinct(cls, slices: tuple[Slice, ...]) -> tuple[Slice, ...]:
        columns = [one.column for one in slices]
        if repeated := [column for column in columns if columns.count(column) > 1]:
            raise InputError(f'The column "{repeated[0]}" is listed twice under slices.')
        return slices

    @property
    def all_slices(self) -> tuple[Slice, ...]:
        """The listed slices, and those that only thresholds name."""
        named = {t.slice: Slice(column=t.slice) for t in self.thresholds if t.slice is not None}
        return tuple((named | {one.column: one for one in self.slices}).values())

    def check(self, *, columns: Sequence[str] | None = None, tasks: Sequence[Task] = ()) -> None:
        """Refuses names that the data or the task lacks. Call it as soon as either is known."""
        for threshold in self.thresholds if tasks else ():
            threshold.require_metric(tasks)
        for one in self.all_slices:
            if columns is not None and one.column not in columns:
                raise InputError(
                    f'The evaluator is to slice by "{one.column}", but the data has no such '
                    f"column.{did_you_mean(one.column, columns)}"
                )
