"""The bootstrap over groups: frames of one clip or scene are not independent, so they are drawn together."""

import copy
import math
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import stats

from dimspot.detections import Array
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.scorer import Scorer
from dimspot.evaluation.metrics.tally import Metrics

DRAWS = 1000
CONFIDENCE = 0.95
RATIOS = ("scrg", "bsf", "bsf_local")
"""Medians of ratios, which are infinite where most outputs are flat."""
RESAMPLED = (*RATIOS, "ap_centre", "ap", "ap50", "ap75", "iou", "pd", "fa", "f_max", "mae")


def draw_counts(groups: int, seed: int) -> Array:
    """(1 + DRAWS, groups) how often each resample holds each group. Row 0 is the test set itself.

    They depend on nothing else, so all models meet the same resamples, and their differences are paired.
    """
    drawn = np.random.default_rng(seed).multinomial(groups, np.full(groups, 1 / groups), DRAWS)
    return np.vstack([np.ones(groups, int), drawn])


def interval(draws: Array, groups: int) -> tuple[float, float]:
    """Percentiles of the resamples that are not NaN, moved outwards as Student's t asks of few groups."""
    if groups < 2:
        return -math.inf, math.inf
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, groups - 1) * math.sqrt(groups / (groups - 1))
    tail = stats.norm.sf(reach)
    return float(np.nanquantile(draws, tail, method="lower")), float(
        np.nanquantile(draws, 1 - tail, method="higher")
    )


def pooling(empty: Any, parts: Sequence[Any]) -> Callable[[Array], Any]:
    """A function from counts to the tally that would have seen each of `parts` that many times.

    A tally only adds to numbers and appends to lists, so what it holds beyond `empty` can be summed.
    """
    if isinstance(empty, list):
        return lambda counts: list(chain.from_iterable(map(list.__mul__, parts, counts.tolist())))
    if isinstance(empty, dict):
        fields = {key: pooling(value, [part[key] for part in parts]) for key, value in empty.items()}
        return lambda counts: {key: pool(counts) for key, pool in fields.items()}
    if hasattr(empty, "__dict__"):
        state = pooling(vars(empty), [vars(part) for part in parts])

        def pooled(counts: Array) -> Any:
            tally = copy.copy(empty)
            vars(tally).update(state(counts))
            return tally

        return pooled
    if all(np.array_equal(part, empty) for part in parts):
        return lambda counts: empty
    added = np.array(parts) - empty
    # Whole numbers are exact as floats, which multiply many times faster.
    floats = added.astype(np.float64)
    return lambda counts: empty + (counts @ floats).astype(added.dtype)


def resample(
    empty: Scorer, groups: Sequence[Scorer], counts: Array, wanted: Collection[str]
) -> dict[str, Array]:
    """Each of the `wanted` metrics that the model has, for each row of `counts`."""
    columns: dict[str, Array] = {}
    for name, tally in vars(empty).items():
        if not (isinstance(tally, BoxTally) or hasattr(tally, "metrics")):
            continue
        pool = pooling(tally, [vars(group)[name] for group in groups])
        if keys := [
            key for key, value in _measure(pool(counts[0])).items() if key in wanted and value is not None
        ]:
            rows = [_measure(pool(row)) for row in counts]
            columns |= {key: np.array([row[key] for row in rows], float) for key in keys}
    return columns


def _measure(tally: Any) -> Metrics:
    metrics = tally.result()[0] if isinstance(tally, BoxTally) else tally.metrics()
    if metrics.get("flat_backgrounds"):
        metrics |= {key: math.inf for key in RATIOS if metrics[key] is None}
    return metrics
