"""Whether a straight path holds a target, and in which of its frames."""

from typing import NamedTuple

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.window import Window, square

LEAST_FRAMES = 3
SPIKE = 2.5
"""Deviations above a path's median at which a value is cut, unless its neighbours in time are as high."""
STILL_IN_SCENE, STILL_ON_SENSOR = 0.8, 1.0
"""A path is a lamp, or a blinking pixel, if one place alone explains this share of its squared significance.
The second is higher since a camera that follows a target keeps it near one pixel."""
MOVING_PRICE = 12
"""The squared significance that a path gains over one place merely by being chosen from so many more."""
_BESIDE = square(24, 4)
_BESIDE = _BESIDE[np.hypot(*_BESIDE.T) > 10]
_ALONG = np.array([-15, -12, -9, -6, 6, 9, 12, 15])
USUAL_EXCESS = 1.12
"""The deviation of so few paths through plain noise is seldom measured to be higher."""
POWER = 2


class Evidence(NamedTuple):
    start: int
    stop: int
    snr: float
    significance: float
    clutter: float
    """By how much the sums of neighbouring paths exceed those of white noise; at least 1."""


def weigh(window: Window, path: Array, start: int, sign: float, thresholds: Array) -> Evidence | None:
    """The frames in which a (T, 2) path from frame `start` holds a target, if any.

    `thresholds` holds the significance that is needed over each number of frames.
    """
    values = _without_spikes(sign * window.along(path[None], start)[:, 0, 0])
    significance, lengths = _spans(values)
    first, last = np.unravel_index(np.argmax(significance - thresholds[lengths]), lengths.shape)
    own, needed = float(significance[first, last]), thresholds[last - first]
    path, start, values = path[first:last], start + first, values[first:last]
    if own < needed or _stands_still(window, path, start, sign, values):
        return None
    own -= _ridge(window, path, start, sign)
    clutter = _clutter(window, path, start)
    if own / clutter**POWER < needed:
        return None
    return Evidence(int(start), int(start + len(path)), float(values.mean()), own / clutter**POWER, clutter)


def _spans(values: Array) -> tuple[Array, Array]:
    """The significance of (..., T) values from each frame up to each other, and the frames between those."""
    edges = np.arange(values.shape[-1] + 1)
    totals = np.insert(values.cumsum(axis=-1), 0, 0, axis=-1)
    lengths = np.maximum(edges - edges[:, None], 0)
    return (totals[..., None, :] - totals[..., None]) * np.float32((lengths > 0) / np.sqrt(lengths + 1e-9)), lengths


def _without_spikes(values: Array) -> Array:
    lasting = np.lib.stride_tricks.sliding_window_view(values, LEAST_FRAMES).min(axis=1)
    lasting = np.pad(lasting, LEAST_FRAMES - 1, mode="edge")
    lasting = np.lib.stride_tricks.sliding_window_view(lasting, LEAST_FRAMES).max(axis=1)
    usual = np.sort(values)[(len(values) - 2) // 2]
    return np.minimum(values, np.maximum(2 * lasting, usual + SPIKE))


def _stands_still(window: Window, path: Array, start: int, sign: float, values: Array) -> bool:
    chosen = np.argsort(-values)[:8]
    in_scene = np.repeat(path[chosen, None], len(path), axis=1)
    pixels = window.on_sensor(path[None], start)[0].round()
    on_sensor = window.in_scene(np.repeat(pixels[chosen, None], len(path), axis=1), start)
    places = np.vstack([in_scene, on_sensor])
    still = np.minimum(sign * window.along(places, start)[..., 0].T, 1.5 * values.max())
    best = _spans(still)[0].max(axis=(1, 2))
    shares = np.repeat([STILL_IN_SCENE, STILL_ON_SENSOR], len(chosen))
    return bool((best**2 + MOVING_PRICE > shares * values.sum() ** 2 / len(values)).any())


def _ridge(window: Window, path: Array, start: int, sign: float) -> float:
    """The significance that a path owes to a line, along it or across it: a stripe, or the edge of a cloud."""
    x, y = (path[-1] - path[0]) / (np.hypot(*(path[-1] - path[0])) + 1e-9)
    offsets = (_ALONG[:, None] * np.array([[[x, y]], [[-y, x]]])).reshape(-1, 2)
    sums = np.clip(sign * window.along(path[None], start, offsets)[:, 0], -3, 3).sum(axis=0) / np.sqrt(len(path))
    chance = 1.5 / np.sqrt(len(_ALONG))
    return 2 * max(float(sums.reshape(2, -1).mean(axis=1).max()) - chance, 0)


def _clutter(window: Window, path: Array, start: int) -> float:
    """Cloud, water and compression last from frame to frame, and make the paths beside this one add up too."""
    beside = window.along(path[None], start, _BESIDE)[:, 0]
    beside = np.clip(beside, -3, 3)[:, np.count_nonzero(beside, axis=0) > len(path) / 2]
    if beside.shape[1] < 20:
        return 1.0
    sums = beside.sum(axis=0) ** 2
    return max(float(np.sqrt(np.minimum(sums, 20 * np.median(sums)).sum() / (beside**2).sum())) / USUAL_EXCESS, 1)
