"""Whether a challenger beats the champion, and the reason in words."""

from collections.abc import Mapping
from dataclasses import dataclass

from dimspot.evaluation.score import LOWER_IS_BETTER
from dimspot.runs.settings import PromotionRule


@dataclass(frozen=True)
class Standing:
    """How a model does on the validation split."""

    metrics: Mapping[str, float]
    """Those that are defined."""
    classes: frozenset[str]
    fault: str = ""
    """Why it could not be scored."""


def judge(
    rule: PromotionRule, metric: str, challenger: Standing, champion: tuple[int, Standing] | None
) -> tuple[bool, str]:
    """Whether the challenger wins, and why. `champion` is its version and its standing."""
    sign = -1 if metric in LOWER_IS_BETTER else 1
    if (value := challenger.metrics.get(metric)) is None:
        return False, f"Its {metric} is not defined on the validation split."
    own = f"Its {metric} of {value:g}"
    if rule.floor is not None and sign * value < sign * rule.floor:
        return False, f"{own} is worse than the floor of {rule.floor:g}."
    if champion is None:
        return True, f"{own} stands alone: there was no champion."
    number, standing = champion
    if obstacle := _obstacle(metric, challenger, standing):
        if rule.replaces == number:
            return True, f"{own} replaces version {number}, as its rule allows. {obstacle}"
        return False, (
            f"It cannot be compared with version {number}. {obstacle} "
            f"To replace the champion all the same, add `replaces: {number}` to this model's rule."
        )
    rival = f"version {number}'s {standing.metrics[metric]:g}"
    # Rounded, so that 0.3 beats 0.2 by a margin of 0.1.
    gain = round(sign * (value - standing.metrics[metric]), 12)
    if gain <= 0:
        return False, f"{own} does not beat {rival}."
    if gain < rule.margin:
        return False, f"{own} beats {rival} by less than the margin of {rule.margin:g}."
    return True, f"{own} beats {rival}."


def _obstacle(metric: str, challenger: Standing, champion: Standing) -> str:
    if champion.fault:
        return champion.fault
    if champion.classes != challenger.classes:
        theirs, ours = (", ".join(sorted(side.classes)) for side in (champion, challenger))
        return f"The champion's classes are {theirs}, and this model's are {ours}."
    return "" if metric in champion.metrics else f"The champion's {metric} is not defined."
