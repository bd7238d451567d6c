"""The report's pictures, each as a `data:` address of an SVG image."""

import base64
import functools
import io
from collections.abc import Callable, Sequence
from typing import ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from adanet_tfx.components.evaluator.evaluation import HeadEvaluation, MemberEvaluation
from adanet_tfx.reports import PREVIOUS_ENSEMBLE, SearchReport

P = ParamSpec("P")

_INK, _BLUE, _GREY, _ORANGE = "#1f2933", "#2563b0", "#9aa5b1", "#c2570c"
_MEMBERS_DRAWN = 20
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "adanet",
    "text.parse_math": False,  # A dollar sign in a name is not a formula.
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "legend.frameon": False,
}


def _image(draw: Callable[P, Figure]) -> Callable[P, str]:
    @functools.wraps(draw)
    def address(*args: P.args, **kwargs: P.kwargs) -> str:
        svg = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            draw(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return address


def _canvas(width: float, height: float, *, x: str, y: str) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches: fitting them would draw every chart twice."""
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(0.85 / width, 0.5 / height, 1 - 0.1 / width, 1 - 0.3 / height)
    return figure, figure.add_subplot(xlabel=x, ylabel=y)


@_image
def search(report: SearchReport) -> Figure:
    """Every candidate's loss alone, by iteration, and the ensemble that each iteration kept."""
    figure, axes = _canvas(9.6, 3.2, x="iteration", y="loss on the selection rows")
    points = []
    for iteration in report.iterations:
        tried = [s for s in iteration.subnetworks if s.name != PREVIOUS_ENSEMBLE]
        offsets = np.linspace(-0.25, 0.25, len(tried) + 2)[1:-1]
        points += [
            (iteration.number + offset, s.metrics.get("loss", np.inf), s.included_in_final_ensemble)
            for offset, s in zip(offsets, tried, strict=True)
        ]
    x, losses, kept = np.array(points, float).reshape(-1, 3).T
    best = np.array([(i.number, i.best.metrics.get("loss", np.nan)) for i in report.iterations])
    # A few hopeless candidates must not flatten the rest.
    finite = [loss for loss in (*losses, *best[:, 1], report.skill.loss) if np.isfinite(loss)]
    ceiling = max(min(finite) + 5 * (np.median(finite) - min(finite)), *best[:, 1])
    above, kept = ~(losses <= ceiling), kept.astype(bool)
    losses = np.where(above, ceiling, losses)
    for chosen, label, marker, color in (
        (kept & ~above, "candidate, kept", "o", _BLUE),
        (~kept & ~above, "left out", "o", _GREY),
        (kept & above, "kept, off the scale", "^", _BLUE),
        (~kept & above, "off the scale, or diverged", "^", _GREY),
    ):
        if chosen.any():
            axes.plot(x[chosen], losses[chosen], marker, color=color, label=label)
    axes.plot(*best.T, "s-", color=_ORANGE, markersize=4, label="ensemble")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, borderaxespad=0)
    return figure


@_image
def ensemble(members: Sequence[MemberEvaluation]) -> Figure:
    """Members feeding the prediction through lines as wide as their weights, beside their worth."""
    drawn = sorted(members, key=lambda one: -abs(one.member.weight))[:_MEMBERS_DRAWN]
    height = 0.95 + 0.34 * max(len(drawn), 2)
    figure = Figure(figsize=(9.6, height))
    figure.subplots_adjust(0, 0.5 / height, 0.98, 1 - 0.1 / height, wspace=0.04)
    flow, worth = figure.subplots(1, 2, width_ratios=(3, 2))
    middle, heaviest = (len(drawn) - 1) / 2, abs(drawn[0].member.weight) or 1
    t = np.linspace(0, 1, 30)
    for row, one in enumerate(drawn):
        weight, box = one.member.weight, {"boxstyle": "round,pad=0.35", "fc": "#e8f0fa", "lw": 0}
        curve = row + (middle - row) * (3 * t**2 - 2 * t**3)
        width = 0.5 + 9 * abs(weight) / heaviest
        flow.plot(0.55 + 0.27 * t, curve, color=_BLUE, alpha=0.5, lw=width, solid_capstyle="butt")
        flow.text(0.43, row, one.member.name[:34], ha="right", va="center", color=_INK, bbox=box)
        flow.text(0.54, row, f"× {weight:.2f}", ha="right", va="center", color=_INK)
        if estimate := one.worth:
            worth.barh(row, estimate.value, 0.55, color=_BLUE if estimate.value > 0 else _ORANGE)
            worth.plot([estimate.low, estimate.high], [row, row], color=_INK, lw=1)
    total = {"boxstyle": "round,pad=0.6", "fc": _BLUE, "lw": 0}
    flow.text(0.83, middle, "ensemble", va="center", color="white", bbox=total)
    limits = (len(drawn) - 0.4, -0.6)
    flow.set(xlim=(0, 1), ylim=limits)
    flow.axis("off")
    worth.set(ylim=limits, yticks=[], xlabel="worth: rise in eval loss without it (95% interval)")
    worth.axvline(0, color=_GREY, lw=1)
    worth.spines["left"].set_visible(False)
    worth.xaxis.set_major_locator(MaxNLocator(4))
    return figure


@_image
def calibration(head: HeadEvaluation) -> Figure:
    subject = "confidence in the chosen class" if head.task == "multiclass" else "probability"
    figure, axes = _canvas(4.6, 3.5, x=f"predicted {subject}", y="observed frequency")
    predicted, observed, weights = np.array(
        [(one.predicted, one.observed, one.weight) for one in head.calibration]
    ).T
    axes.plot([0, 1], [0, 1], "--", color=_GREY, lw=1)
    axes.plot(predicted, observed, color=_BLUE, lw=1)
    axes.scatter(predicted, observed, 8 + 220 * weights / weights.max(), color=_BLUE, clip_on=False)
    return figure


@_image
def residuals(head: HeadEvaluation) -> Figure:
    figure, axes = _canvas(9.6, 3.2, x="prediction", y="label less prediction")
    axes.axhline(0, ls="--", color=_GREY, lw=1)
    axes.plot(*zip(*head.residuals, strict=True), ".", color=_BLUE, alpha=0.5, markeredgewidth=0)
    return figure
