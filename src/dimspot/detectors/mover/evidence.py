"""Whether a straight path holds a target, and in which of its frames."""

from typing import NamedTuple

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.window import Window, square

LEAST_FRAMES = 3
SPIKE = 2.5
"""Deviations above a path's median at which a value is cut, unless its neighbours in time are as high."""
STILL_IN_SCENE, STILL_ON_SENSOR = 0.85, 0.97
"""A path is a lamp, or a blinking pixel, if one place alone gives this share of its sum. The second is the
stricter since a camera that follows a target keeps it near one pixel."""
_BESIDE = square(18, 3)
_BESIDE = _BESIDE[np.hypot(*_BESIDE.T) > 5]
POWER = 2
USUAL_EXCESS = 1.12
"""The deviation of so few paths through plain noise is seldom measured to be higher."""


class Evidence(NamedTuple):
    start: int
    stop: int
    snr: float
    significance: float


def weigh(window: Window, path: Array, start: int, sign: float, thresholds: Array) -> Evidence | None:
    """The frames in which a (T, 2) path from frame `start` holds a target, if any.

    `thresholds` holds the significance that is needed over each number of frames.
    """
    values = _without_spikes(sign * window.along(path[None], start)[:, 0, 0])
    totals, edges = np.append(0, values.cumsum()), np.arange(len(values) + 1)
    lengths = np.maximum(edges - edges[:, None], 0)
    significance = (totals - totals[:, None]) / np.sqrt(np.maximum(lengths, 1))
    first, last = np.unravel_index(np.argmax(significance - thresholds[lengths]), lengths.shape)
    own, needed = float(significance[first, last]), thresholds[last - first]
    if own < needed:
        return None
    path, start, total = path[first:last], start + first, totals[last] - totals[first]
    # Cloud, water and compression make neighbouring paths add up too.
    beside = window.along(path[None], start, _BESIDE)[:, 0]
    beside = np.clip(beside, -3, 3)[:, np.count_nonzero(beside, axis=0) > len(path) / 2]
    if beside.shape[1] > 20:
        sums = beside.sum(axis=0) ** 2
        lasting = np.sqrt(np.minimum(sums, 20 * np.median(sums)).sum() / (beside**2).sum())
        own /= max(lasting / USUAL_EXCESS, 1) ** POWER
    if own < needed or _stands_still(window, path, start, sign):
        return None
    return Evidence(start, start + len(path), total / len(path), own)


def _without_spikes(values: Array) -> Array:
    lasting = np.lib.stride_tricks.sliding_window_view(values, LEAST_FRAMES).min(axis=1)
    lasting = np.pad(lasting, LEAST_FRAMES - 1, mode="edge")
    lasting = np.lib.stride_tricks.sliding_window_view(lasting, LEAST_FRAMES).max(axis=1)
    usual = np.sort(values)[(len(values) - 2) // 2]
    return np.minimum(values, np.maximum(2 * lasting, usual + SPIKE))


def _stands_still(window: Window, path: Array, start: int, sign: float) -> bool:
    in_scene = np.repeat(path[:, None], len(path), axis=1)
    pixels = window.on_sensor(path[None], start)[0].round()
    on_sensor = window.in_scene(np.repeat(pixels[:, None], len(path), axis=1), start)
    sums = sign * window.along(np.vstack([path[None], in_scene, on_sensor]), start).sum(axis=0)[:, 0]
    shares = np.repeat([STILL_IN_SCENE, STILL_ON_SENSOR], len(path))
    return bool((sums[1:] > shares * sums[0]).any())
