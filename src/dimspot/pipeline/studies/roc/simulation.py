"""A ROC curve by planting a target at every position, with its confidence band."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background
from dimspot.detectors.statistical.planted import Planted
from dimspot.pipeline.studies.roc.backgrounds import Scene
from dimspot.pipeline.studies.roc.settings import Case

RATES = np.r_[np.logspace(-5, -1, 33), np.linspace(0.125, 0.975, 35)]
LEAST_ALARMS = 10
"""A curve ends where fewer false alarms than this would be counted."""
_RESAMPLES = 400
_LEAST_GROUPS = 16


@dataclass(frozen=True)
class Curve:
    """A hit is the target's own centre pixel passing the threshold. The band holds 95%."""

    pfa: Array
    pd: Array
    low: Array
    high: Array

    @property
    def area(self) -> float:
        """The area under a ROC, given its (N,) false-alarm rates and Pd in rising order."""
        return area(self.pfa, self.pd)


def area(pfa: Array, pd: Array) -> float:
    return float(np.trapezoid(np.r_[0, pd, 1], np.r_[0, pfa, 1]))


def simulate(case: Case, scenes: Sequence[Scene], seed: int) -> Curve:
    """The ROC of `case` over all counted pixels of `scenes`. `seed` draws the resamples of its band."""
    # Neighbouring pixels share their windows, so whole frames are resampled, or strips where frames are few.
    strips = -(-_LEAST_GROUPS // len(scenes))
    groups = [part for scene in scenes for part in np.array_split(scores(case, scene), strips, axis=1)]
    clean = np.concatenate([group[0] for group in groups])
    rates = RATES[RATES * len(clean) >= LEAST_ALARMS]
    thresholds = np.quantile(clean, 1 - np.r_[rates[0] / np.array([8, 4, 2]), rates])
    passed = np.array(
        [[len(row) - np.searchsorted(np.sort(row), thresholds, "right") for row in g] for g in groups]
    )
    sizes = np.array([group.shape[1] for group in groups])

    def curve(weights: Array) -> Array:
        pfa, pd = np.tensordot(weights, passed, 1) / (weights @ sizes)
        return np.interp(np.log(rates), np.log(np.r_[np.maximum(pfa, 1e-12), 1]), np.r_[pd, 1])

    draws = np.random.default_rng(seed).multinomial(len(groups), [1 / len(groups)] * len(groups), _RESAMPLES)
    low, high = np.quantile([curve(weights) for weights in draws], [0.025, 0.975], axis=0)
    return Curve(rates, curve(np.ones(len(groups))), low, high)


def scores(case: Case, scene: Scene) -> Array:
    """(2, n) the detector's statistic at each counted pixel: without a target, and with one planted there."""
    detector, pixels = case.build(), scene.pixels
    heights = case.heights[:, None, None] * scene.deviation
    if case.wide:
        pixels, heights = pixels.sum(axis=2, keepdims=True), heights.sum(axis=0, keepdims=True)
    views = Background(pixels, None, detector.ring), Planted(pixels, detector.ring, case.target, heights)
    return np.stack([next(detector.maps(view))[scene.counted] for view in views])
