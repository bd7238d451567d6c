"""The standing checks, which every model must pass to be blessed, and the warnings beside them."""

import math
from collections.abc import Iterator

from adanet_tfx.components.evaluator.baseline import Rival
from adanet_tfx.components.evaluator.evaluation import Check
from adanet_tfx.components.evaluator.probes import Probes
from adanet_tfx.components.evaluator.tally import ANCHOR, BASELINE, MODEL, Tally
from adanet_tfx.model_card import ModelCard
from adanet_tfx.reports import SearchReport

_MAX_UNKNOWN_SHARE = 0.05
_SURELY = 0.005  # A gain that loosens the anchor must seldom be luck, even over a year of runs.
_MUCH_WORSE = 1.05


def check_measurement(card: ModelCard, tally: Tally, probes: Probes) -> Check:
    """Whether the figures mean anything. The other checks run only if they do."""
    rows, unknown = tally.counts["recent rows"], tally.counts["unknown"]
    if not rows:
        problem = "The eval split is empty, so nothing can be known about the model."
    elif broken := tally.counts[MODEL]:
        problem = f"Its predictions are not finite on {broken:,} eval rows."
    elif unknown > max(_MAX_UNKNOWN_SHARE * rows, 1):
        problem = f"{unknown:,} of {rows:,} eval rows have a label that the model cannot predict."
    elif not tally.has(MODEL, card):
        problem = "No eval row has a label that the model knows and a weight above zero."
    elif probes.serving_fault:
        problem = f"Its serving signature {probes.serving_fault}."
    else:
        reason = f"Its predictions are finite on all {tally.counts['rows']:,} eval rows."
        return Check(name="predictions", passed=True, reason=reason)
    return Check(name="predictions", passed=False, reason=problem)


def check_baseline(card: ModelCard, tally: Tally, baseline: Rival, *, tolerance: float) -> Check:
    misfit = baseline.misfit
    if broken := tally.counts[BASELINE]:
        misfit = f"its predictions are not finite on {broken:,} eval rows"
    if misfit:
        reason = (
            f"The baseline no longer fits the data: {misfit}. If that is intended, start a new "
            f'baseline with the evaluator option replace_baseline: "{baseline.model_id}".'
        )
        return Check(name="baseline", passed=False, reason=reason)
    loss, before = tally.loss(MODEL, card), tally.loss(BASELINE, card)
    passed = loss.value <= before.value * (1 + tolerance)
    figures = f"loss {loss.value:.5g} against {before.value:.5g} on the same rows"
    if math.isfinite(margin := (loss - before).margin(0.025)):
        figures += f", a change of {loss.value - before.value:+.2g} ± {margin:.2g}"
    beyond = f" by more than {100 * tolerance:g}%" if tolerance else ""
    reason = f"It is {'no ' * passed}worse than the baseline{beyond}: {figures}."
    return Check(name="baseline", passed=passed, reason=reason)


def check_anchor(card: ModelCard, tally: Tally, anchor: Rival, *, tolerance: float) -> Check:
    """Stops a chain of models, each of which passed its predecessor by luck, from going downhill.

    The anchor is the last model that won by more than chance. A clear gain on the baseline passes
    regardless: holding it back would only keep a worse model in service.
    """
    loss, before = tally.loss(MODEL, card), tally.loss(ANCHOR, card)
    figures = f"loss {loss.value:.5g} against {before.value:.5g} on the same rows"
    subject = f"{anchor.model_id}, the last model that won by more than chance"
    if loss.value <= before.value * (1 + tolerance):
        passed, reason = True, f"It has not fallen behind {subject}: {figures}."
    elif clearly_beats(BASELINE, card, tally):
        passed, reason = True, f"It clearly beats the baseline, but trails {subject}: {figures}."
    else:
        passed, reason = False, f"It has fallen behind {subject}: {figures}."
    return Check(name="anchor", passed=passed, reason=reason)


def clearly_beats(rival: str, card: ModelCard, tally: Tally) -> bool:
    if not tally.has(rival, card):
        return False
    gain = tally.loss(rival, card) - tally.loss(MODEL, card)
    return gain.value > gain.margin(_SURELY)


def warnings(card: ModelCard, tally: Tally, search: SearchReport | None) -> Iterator[str]:
    if unknown := tally.counts["unknown"]:
        yield f"The metrics leave out {unknown:,} eval rows whose label the model cannot predict."
    if blank := tally.counts["unusable"] - unknown:
        yield f"The metrics leave out {blank:,} eval rows with no label, or no weight above zero."
    if search is None or not tally.has(MODEL, card):
        return
    loss, skill = tally.loss(MODEL, card), search.skill
    chance = loss.margin(0.01) * math.sqrt(1 + tally.counts["recent rows"] / max(skill.rows, 1))
    if loss.value > skill.loss * _MUCH_WORSE and loss.value - skill.loss > chance:
        yield (
            f"The winner did much better on the selection rows (loss {skill.loss:.4g}) than on the "
            f"eval rows ({loss.value:.4g}). Suspect overfitting to them, or drift."
        )
