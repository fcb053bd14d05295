"""The bootstrap over groups: frames of one clip or scene are not independent, so they are drawn together."""

import copy
import math
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import stats

from dimspot.detections import Array
from dimspot.evaluation.metrics.box import RECALLS, BoxTally, average_precisions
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
        if isinstance(tally, BoxTally) and not {"ap", "ap50", "ap75"}.isdisjoint(wanted):
            drawn = _box_draws([vars(group)[name] for group in groups], counts)
            columns |= {key: column for key, column in drawn.items() if key in wanted}
        if not hasattr(tally, "metrics"):
            continue
        pool = pooling(tally, [vars(group)[name] for group in groups])
        if keys := [
            key for key, value in _measure(pool(counts[0])).items() if key in wanted and value is not None
        ]:
            rows = [_measure(pool(row)) for row in counts]
            columns |= {key: np.array([row[key] for row in rows], float) for key in keys}
    return columns


def _measure(tally: Any) -> Metrics:
    metrics = tally.metrics()
    if metrics.get("flat_backgrounds"):
        metrics |= {key: math.inf for key in RATIOS if metrics[key] is None}
    return metrics


def _box_draws(groups: Sequence[BoxTally], counts: Array) -> dict[str, Array]:
    """COCO's APs for each row of `counts`, or NaN where it holds no target.

    pycocotools matches the boxes once. Its own summing is far too slow to repeat for each resample.
    """
    classes = sorted({name for group in groups for name in group.classes})
    matched = [group.evaluated(classes).evalImgs for group in groups]
    curves: list[list[Array]] = [[] for _ in counts]
    for category in range(len(classes)):
        owners, frames = zip(
            *((at, f) for at, own in enumerate(matched) for f in own if f and f["category_id"] == category),
            strict=True,
        )
        targets = counts[:, owners] @ [np.count_nonzero(frame["gtIgnore"] == 0) for frame in frames]
        scores, hits, ignored = (
            np.concatenate([frame[key] for frame in frames], axis=-1).astype(float)
            for key in ("dtScores", "dtMatches", "dtIgnore")
        )
        order = np.argsort(-scores, kind="stable")
        owner = np.repeat(owners, [len(frame["dtScores"]) for frame in frames])[order]
        counted = ignored[:, order] == 0
        hits = counted & (hits[:, order] > 0)
        for own, row, total in zip(curves, counts, targets, strict=True):
            if total:
                own.append(_precision(hits, counted, row[owner], total))
    rows = [average_precisions(np.stack(own, axis=1)) if own else {} for own in curves]
    return {key: np.array([row.get(key) for row in rows], float) for key in rows[0]}


def _precision(hits: Array, counted: Array, weights: Array, targets: int) -> Array:
    """(IoUs, recalls) the best precision at each recall or more, where box n is there `weights[n]` times."""
    result = np.empty((len(hits), len(RECALLS)))
    for level, (hit, own) in enumerate(zip(hits, counted, strict=True)):
        found, ranks = weights[hit].cumsum(), (weights * own).cumsum()[hit]
        best = np.maximum.accumulate((found / np.maximum(ranks, 1))[::-1])[::-1]
        result[level] = np.append(best, 0)[np.searchsorted(found / targets, RECALLS)]
    return result
