"""From scores and their resamples to a verdict on each claim."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.evaluation.metrics.tally import Table
from dimspot.evaluation.score import LOWER_IS_BETTER
from dimspot.pipeline.studies.papers.resampling import RATIOS, interval
from dimspot.pipeline.studies.papers.settings import Claim

HOLDS, FAILS = "holds", "does not hold"
SHORT, FEW_GROUPS, FEW_SEEDS = "too short to tell", "too few groups to tell", "too few seeds to tell"
WORST_FIRST = (FAILS, SHORT, FEW_SEEDS, FEW_GROUPS, HOLDS)
LEAST_GROUPS = 5
"""With fewer, a bootstrap has too few distinct resamples to give an interval."""


@dataclass(frozen=True)
class Scored:
    """One model on one test."""

    draws: Mapping[str, Array]
    """By metric: its value, and then its value in each resample."""
    groups: list[str]
    frames: int
    growth: float
    """See `late_growth`."""

    def estimate(self, metric: str) -> tuple[float, float, float]:
        """The value and its interval."""
        return self.draws[metric][0], *interval(self.draws[metric][1:], len(self.groups))


@dataclass(frozen=True)
class Comparison:
    """How far a model leads its rival. For a metric in RATIOS, all figures are log10 of a ratio."""

    claim: str
    metric: str
    test: str
    model: str
    rival: str
    lead: float
    low: float
    high: float
    claimed: float
    room: float
    """What the side that the interval goes against might gain from a longer training."""
    seed_spread: float
    """How much the lead changes with the model's seed; 0 if it was trained once."""
    verdict: str


def validation_scores(history: Table) -> Sequence[float]:
    """Each epoch's, in the metric that picks the best one."""
    return next((history[key] for key in ("val_score", "val_ap50", "val_iou") if key in history), [])


def late_growth(history: Table) -> float:
    """The share by which the second half of a training raised its best validation score."""
    if not (scores := validation_scores(history)):
        return 0.0
    early = max(scores[: len(scores) // 2], default=0)
    return max(scores) / early - 1 if early else math.inf


def compare(
    title: str, claim: Claim, scores: Mapping[tuple[str, str], Scored], again: Mapping[str, str]
) -> Iterator[Comparison]:
    """`scores` is by test and model. `again` names each model's repeat from another seed."""
    for metric, test, rival in product(claim.metrics, claim.tests, claim.rivals):
        keys = (test, claim.model), (claim.rivals_on or test, rival)
        ours, theirs = (scores[key] for key in keys)
        if ours.groups != theirs.groups or metric not in ours.draws.keys() & theirs.draws.keys():
            raise DimspotError(
                f"claims.{title}: {claim.model} and {rival} do not both have {metric} on the same groups. "
                "Choose another metric, or give one test's scenes the other's with `like`."
            )
        leads = _lead(metric, ours.draws[metric], theirs.draws[metric])
        low, high = interval(leads[1:], len(ours.groups))
        repeated = [(on, again.get(name) if name == claim.model else name) for on, name in keys]
        spread = 0.0
        if all(key in scores for key in repeated):
            other = _lead(metric, *(scores[on, str(name)].draws[metric][:1] for on, name in repeated))
            spread = abs(_less(leads[:1], other)[0])
        behind = theirs if low > claim.by else ours
        room = _room(metric, behind)
        clearance = max(low - claim.by, claim.by - high)
        if len(ours.groups) < LEAST_GROUPS or clearance <= 0:
            verdict = FEW_GROUPS
        elif clearance <= room:
            verdict = SHORT
        elif clearance <= spread:
            verdict = FEW_SEEDS
        else:
            verdict = HOLDS if low > claim.by else FAILS
        yield Comparison(
            title, metric, test, claim.model, rival, leads[0], low, high, claim.by, room, spread, verdict
        )


def deciding(comparisons: list[Comparison]) -> Comparison:
    """A claim over several rivals and tests is as good as its worst comparison."""
    return min(comparisons, key=lambda each: (WORST_FIRST.index(each.verdict), each.lead))


def _lead(metric: str, ours: Array, theirs: Array) -> Array:
    if metric in RATIOS:
        with np.errstate(divide="ignore"):
            return _less(np.log10(ours), np.log10(theirs))
    return theirs - ours if metric in LOWER_IS_BETTER else ours - theirs


def _less(first: Array, second: Array) -> Array:
    """Two infinite scores are a tie."""
    return np.subtract(first, second, out=np.zeros(len(first)), where=first != second)


def _room(metric: str, scored: Scored) -> float:
    if metric in RATIOS or math.isinf(scored.growth):
        return math.log10(1 + scored.growth)
    return scored.growth * scored.draws[metric][0]
