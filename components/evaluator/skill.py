"""Does the model beat a constant prediction by more than chance explains?

Three tests, each at the stated level, can show that it does. The first suffices wherever the eval
split is large and its losses well behaved. The other two stand in when the eval rows can neither
confirm nor deny what the search found on rows that it held out.
"""

import math

from scipy import special

from adanet_tfx.components.evaluator.evaluation import Check
from adanet_tfx.components.evaluator.probes import Ranking
from adanet_tfx.components.evaluator.tally import CONSTANT, MODEL, Tally
from adanet_tfx.components.evaluator.uncertainty import Jackknife
from adanet_tfx.model_card import ModelCard
from adanet_tfx.reports import PREVIOUS_ENSEMBLE, SearchReport, Skill

_MIN_ROWS = 10  # Fewer give no trustworthy standard error.


def check_skill(
    card: ModelCard,
    tally: Tally,
    search: SearchReport | None,
    ranking: Ranking | None,
    *,
    level: float,
) -> Check:
    loss, constant = tally.loss(MODEL, card), tally.loss(CONSTANT, card)
    gain, rows = constant - loss, tally.counts["recent rows"] - tally.counts["unusable"]
    figures = f"loss {loss.value:.4g} against {constant.value:.4g} on {rows:,} eval rows"
    test = f"one-sided, at the {100 * level:g}% level"

    def verdict(passed: bool, reason: str) -> Check:
        return Check(name="skill", passed=passed, reason=reason)

    # A model with no skill beats the training rows' constant if it merely leans the way that the
    # eval labels happen to. It cannot beat the constant that fits those labels best.
    to_beat = min(constant.value, tally.best_constant_loss(card))
    if rows >= _MIN_ROWS and to_beat - loss.value > gain.margin(level):
        return verdict(True, f"It beats the constant prediction: {figures} ({test}).")

    failure = f"It does not beat the constant prediction by more than chance: {figures} ({test})."
    pooled_gain = gain.value * rows
    if search is not None and (skill := search.skill).held_out:
        held_out = (
            f"loss {skill.loss:.4g} against {skill.constant_loss:.4g} "
            f"on {skill.rows:,} held-out training rows"
        )
        if _contradicts(gain, rows, skill, level):
            return verdict(False, f"{failure} That contradicts the search's {held_out}.")
        if _survives_selection(card, search, level):
            return verdict(
                True,
                f"The eval rows are too few to tell skill from chance ({figures}), so the evidence "
                f"is the search's: {held_out} ({test}, allowing for selection). The eval rows do "
                "not contradict it.",
            )
        pooled_gain += (skill.constant_loss - skill.loss) * skill.rows
        failure += f" Nor does the search's {held_out} show it."
    # A few huge errors can drown any test of mean loss. They cannot drown a test of ranks.
    if ranking and ranking.rows >= _MIN_ROWS and ranking.p_value < level and pooled_gain > 0:
        return verdict(
            True,
            f"Its losses vary too much for so few rows to tell skill from chance ({figures}). But "
            f"it orders the eval labels better than chance does (Spearman's correlation "
            f"{ranking.correlation:.2f}, {test}), and beats the constant over all rows that it "
            "did not train on.",
        )
    return verdict(False, failure)


def _contradicts(gain: Jackknife, rows: int, skill: Skill, level: float) -> bool:
    """Whether the eval rows show a loss, or less gain than the search's, beyond chance."""
    # A few rows that missed the rare, costly cases understate their own error.
    likely_error = skill.standard_error * math.sqrt(skill.rows / max(rows, 1))
    error = math.hypot(max(likely_error, gain.standard_error), skill.standard_error)
    shortfall = skill.constant_loss - skill.loss - gain.value
    return bool(shortfall > special.ndtri(1 - level) * error or -gain.value > gain.margin(level))


def _survives_selection(card: ModelCard, search: SearchReport, level: float) -> bool:
    """A likelihood-ratio test of the winner, which was fitted and chosen on the held-out rows.

    With no skill, twice the log-likelihood that m mixture weights gain is at most χ² with m
    degrees of freedom. Dividing the level among the subnetworks tried pays for the choice.
    """
    skill = search.skill
    gain = skill.constant_loss - skill.loss
    # Example weights and heavy tails break the likelihood, so the plain error must agree.
    if not gain > special.ndtri(0.95) * skill.standard_error:
        return False
    if any(head.task == "regression" for head in card.heads):
        deviance = -skill.rows * float(special.log1p(-gain / skill.constant_loss))
    else:
        deviance = 2 * skill.rows * gain / sum(head.loss_weight for head in card.heads)
    tried = sum(s.name != PREVIOUS_ENSEMBLE for i in search.iterations for s in i.subnetworks)
    return bool(special.chdtrc(max(len(search.members), 1), deviance) * max(tried, 1) < level)
