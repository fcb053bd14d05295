"""Which of two models is better, and the reason in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from dimspot.evaluation.score import LOWER_IS_BETTER
from dimspot.runs.settings import PromotionRule

K = TypeVar("K")

TIE_BREAKERS = ("target_f1", "ap_centre", "ap50", "ap", "iou")
"""From coarse to fine. On a few clips two models often find the same targets, and differ only in how they
rank them and how closely they outline them."""


@dataclass(frozen=True)
class Standing:
    """How a model does on some validation frames."""

    metrics: Mapping[str, float]
    """Those that are defined."""
    classes: frozenset[str] = frozenset()
    """Its classes after `rename`, in lower case. It is empty under `ignore_classes`."""
    fault: str = ""
    """Why it could not be scored, as a sentence."""


def rank(metric: str, standings: Mapping[K, Standing]) -> list[K]:
    """The keys of `standings`, best first. A model that is `unfit` comes after all that are not."""
    fit = {key: each for key, each in standings.items() if not unfit(metric, each)}
    measures = _measures(metric, *fit.values())
    ranked = sorted(fit, key=lambda key: [-_signed(name, fit[key].metrics[name]) for name in measures])
    return ranked + [key for key in standings if key not in fit]


def unfit(metric: str, standing: Standing) -> str:
    """Why a model cannot win even with no rival, or nothing if it can."""
    if standing.fault:
        return standing.fault
    if (value := standing.metrics.get(metric)) is None:
        return f"Its {metric} is not defined on the validation split."
    if standing.metrics.get("target_recall") == 0:
        return "It finds no target in the validation split."
    return f"Its {metric} is 0." if value == 0 and metric not in LOWER_IS_BETTER else ""


def lead(metric: str, one: Standing, other: Standing, margin: float = 0) -> tuple[str, float]:
    """The measure that decides between two models, and how much better `one` is by it.

    That is `metric` unless it ties. Then it is the first of `TIE_BREAKERS` in which they differ by `margin`.
    """
    gains = {
        # Rounded, so that 0.3 beats 0.2 by a margin of 0.1.
        name: round(_signed(name, one.metrics[name] - other.metrics[name]), 12)
        for name in _measures(metric, one, other)
    }
    # Nothing could clear the margin over a rival that is nearer than that to a perfect score.
    saturated = 0 < gains[metric] < margin and one.metrics[metric] == 1
    if gains[metric] and not saturated:
        return metric, gains[metric]
    decisive = ((name, gain) for name, gain in gains.items() if gain and abs(gain) >= margin)
    return next(decisive, (metric, gains[metric]))


def contrast(
    metric: str,
    one: Standing,
    other: Standing,
    rival: str,
    margin: float = 0,
    title: Callable[[str], str] = str,
) -> str:
    """A clause such as "its iou of 0.7 beats version 1's 0.5".

    Args:
        metric: What they are compared by, unless it ties.
        one: The standing of "it".
        other: The standing of its rival.
        rival: What to call that.
        margin: See `lead`.
        title: What to call a metric, given its key.
    """
    measure, gain = lead(metric, one, other, margin)
    verb = "beats" if gain > 0 else "loses to" if gain else "does not beat"
    ours, theirs = one.metrics[measure], other.metrics[measure]
    # Three figures, unless they would hide the difference.
    style = "g" if gain and f"{ours:.3g}" == f"{theirs:.3g}" else ".3g"
    clause = f"its {title(measure)} of {ours:{style}} {verb} {rival}'s {theirs:{style}}"
    tie = f"its {title(metric)} of {one.metrics[metric]:.3g} ties, and "
    return tie * (measure != metric) + clause


def judge_start(metric: str, tuned: Standing, start: Standing, must_win: bool = False) -> tuple[bool, str]:
    """Whether a tuned model beats its start or, unless it `must_win`, equals it, and a sentence on that."""
    if metric not in tuned.metrics or metric not in start.metrics:
        return (
            not must_win,
            "It cannot be compared with its starting model on the validation split." * must_win,
        )
    _, gain = lead(metric, tuned, start)
    effect = "made it better" if gain > 0 else "made it worse" if gain else "changed nothing"
    passes = gain > 0 if must_win else gain >= 0
    return passes, f"Training {effect}: {contrast(metric, tuned, start, 'its starting model')}."


def judge(
    rule: PromotionRule, metric: str, challenger: Standing, champion: tuple[int, Standing] | None
) -> tuple[bool, str]:
    """Whether the challenger becomes champion, and why.

    Args:
        rule: The challenger's entry under `promote:`.
        metric: What they are compared by.
        challenger: Its standing.
        champion: The champion's version, and its standing on the same frames.
    """
    if reason := unfit(metric, challenger):
        return False, reason
    value = challenger.metrics[metric]
    if rule.floor is not None and _signed(metric, value - rule.floor) < 0:
        return False, f"Its {metric} of {value:g} is worse than the floor of {rule.floor:g}."
    own = f"Its {metric} of {value:.3g}"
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
    _, gain = lead(metric, challenger, standing, rule.margin)
    reason = contrast(metric, challenger, standing, f"version {number}", rule.margin).capitalize()
    if 0 < gain < rule.margin:
        return False, f"{reason} by less than the margin of {rule.margin:g}."
    return gain > 0, f"{reason}."


def _measures(metric: str, *standings: Standing) -> list[str]:
    names = dict.fromkeys((metric, *TIE_BREAKERS))
    return [name for name in names if all(name in each.metrics for each in standings)]


def _signed(metric: str, value: float) -> float:
    """So that more is always better."""
    return -value if metric in LOWER_IS_BETTER else value


def _obstacle(metric: str, challenger: Standing, champion: Standing) -> str:
    if champion.fault:
        return champion.fault
    if champion.classes != challenger.classes:
        theirs, ours = (", ".join(sorted(side.classes)) for side in (champion, challenger))
        return f"The champion's classes are {theirs}, and this model's are {ours}."
    return "" if metric in champion.metrics else f"The champion's {metric} is not defined."
