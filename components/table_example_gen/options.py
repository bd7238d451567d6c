"""Options of `TableExampleGen` that concern spans and splits."""

import pydantic


class Spans(pydantic.BaseModel, extra="forbid", frozen=True):
    """Which rows are used, and how they are split.

    Attributes:
        window: How many of the newest good spans to train on. By default, all.
        group: A column whose rows stay together, in train or in eval.
        recent_eval_rows: The decision rests on the fewest newest spans with this many eval rows.
        min_row_share: A new span is set aside if it has less than this share of the usual rows.
    """

    window: pydantic.PositiveInt | None = None
    group: str | None = None
    eval_fraction: float = pydantic.Field(default=0.1, gt=0, le=0.5)
    recent_eval_rows: pydantic.PositiveInt = 500
    min_row_share: float = pydantic.Field(default=0.25, ge=0, le=1)
