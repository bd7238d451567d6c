"""An evaluation as one HTML page that needs no script, network or other file."""

import importlib.resources
from collections.abc import Sequence

import jinja2
import numpy as np

from adanet_tfx import metrics
from adanet_tfx.components.evaluator import charts
from adanet_tfx.components.evaluator.evaluation import Evaluation, HeadEvaluation, SliceEvaluation
from adanet_tfx.reports import PREVIOUS_ENSEMBLE

_SLICES_SHOWN = 20
_MISTAKES_SHOWN = 10


def render(evaluation: Evaluation) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"figure": _figure, "count": "{:,.0f}".format}
    template = importlib.resources.files(__package__).joinpath("report.html.jinja")
    return environment.from_string(template.read_text(encoding="utf-8")).render(
        e=evaluation,
        charts=charts,
        slice_tables=_slice_tables,
        commonest_mistakes=_commonest_mistakes,
        LOWER_IS_BETTER=metrics.LOWER_IS_BETTER,
        PREVIOUS_ENSEMBLE=PREVIOUS_ENSEMBLE,
    )


def _figure(value: float | None, sign: str = "") -> str:
    """Four significant digits, or two for a signed change, with no exponent at everyday sizes."""
    if value is None:
        return "–"
    digits = 2 if sign else 4
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}#.{digits}g}"


def _slice_tables(head: HeadEvaluation) -> list[tuple[str, Sequence[SliceEvaluation], int]]:
    """For each column: its slices, or those that surely do worst if it has many, and how many."""
    columns: dict[str, list[SliceEvaluation]] = {}
    for one in head.slices:
        columns.setdefault(one.column, []).append(one)

    def shown(slices: list[SliceEvaluation]) -> list[SliceEvaluation]:
        if len(slices) <= _SLICES_SHOWN:
            return slices
        return sorted(slices, key=lambda s: -((s.loss and s.loss.low) or 0))[:_SLICES_SHOWN]

    return [(column, shown(slices), len(slices)) for column, slices in columns.items()]


def _commonest_mistakes(head: HeadEvaluation) -> list[tuple[int, int, float]]:
    """The actual class, the predicted one and the weight of the largest cells off the diagonal."""
    mistakes = np.array(head.confusion)
    np.fill_diagonal(mistakes, 0)
    largest = np.argsort(-mistakes, axis=None, kind="stable")[:_MISTAKES_SHOWN]
    cells = (divmod(int(cell), len(mistakes)) for cell in largest)
    return [(*cell, mistakes[cell]) for cell in cells if mistakes[cell]]
