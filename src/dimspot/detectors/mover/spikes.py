"""Lone pixels, far from all their neighbours: cosmic rays, faulty pixels, and the sharpest targets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import WHITE_GAIN, Plane, deviation, peeked

LONE, OVER_SLOPE = 4, 3
"""A lone pixel passes all its neighbours by so many times the grain, and by so many times their own range."""
HIGHEST = 15
"""It is lowered to so many times the grain. A target stays plain, and the filter makes no ring of a ray."""
FAULTY, MEMORY = 6, 100
"""A pixel that is lone in so many of about that many frames is stuck or blinks, and is filled in."""
LOOK_AHEAD = 32
"""The frames that are counted before the first is passed on."""
_AROUND = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def despiked(planes: Iterable[Plane]) -> Iterator[Plane]:
    """The planes of one scene, with lone pixels lowered and faulty ones filled."""
    first, found = peeked(map(_lowered, planes), LOOK_AHEAD)
    counts = np.zeros(first[0][0].values.size, np.float32)
    np.add.at(counts, np.concatenate([lone for _, lone in first]), 1)
    del first
    for at, (plane, lone) in enumerate(found):
        if at >= LOOK_AHEAD:
            counts *= 1 - 1 / MEMORY
            counts[lone] += 1
        if len(faulty := np.flatnonzero(counts >= FAULTY)):
            steps = np.argwhere(_AROUND) @ (plane.values.shape[1], 1) - plane.values.shape[1] - 1
            plane.values.flat[faulty] = plane.values.take(faulty[:, None] + steps, mode="clip").mean(axis=1)
        yield plane


def _lowered(plane: Plane) -> tuple[Plane, Array]:
    """The plane with its lone pixels lowered, and the flat indices of those."""
    values = plane.values.copy()
    grain = max(deviation(np.diff(values[::16], 2)) / 6**0.5, plane.least_noise / WHITE_GAIN)
    high, low = cv2.dilate(values, _AROUND).ravel(), cv2.erode(values, _AROUND).ravel()
    excess = np.maximum(values.ravel() - high, low - values.ravel())
    lone = np.flatnonzero(excess > LONE * grain)
    # Noise alone makes a range of three deviations among eight pixels.
    lone = lone[excess[lone] > OVER_SLOPE * (high[lone] - low[lone] - 3 * grain)]
    values.flat[lone] = np.clip(values.flat[lone], low[lone] - HIGHEST * grain, high[lone] + HIGHEST * grain)
    return replace(plane, values=values), lone
