"""Bringing a scene's frames to one gain, as a camera's automatic gain changes from frame to frame."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane, deviation, spot_filter


def at_one_gain(planes: Iterable[Plane]) -> Iterator[tuple[Plane, Plane]]:
    """Each plane at the gain of the first, and the same filtered for spots."""
    last = None
    for plane in planes:
        filtered = replace(plane, values=spot_filter(plane.values))
        gain = _gain(last, filtered) if last else 1.0
        last = replace(plane, values=filtered.values * gain, least_noise=plane.least_noise * gain)
        yield replace(plane, values=plane.values * gain), last


def _gain(last: Plane, plane: Plane) -> float:
    """By the contrast of the part of the scene that both show."""
    centre = np.array([plane.values.shape[1] / 2, plane.values.shape[0] / 2, 1])
    right, down, _ = (plane.pose @ np.linalg.solve(last.pose, centre) - centre).round().astype(int)
    old, new = _contrast(last.values, -down, -right), _contrast(plane.values, down, right)
    # A blank frame says nothing of its gain.
    return old / new if old > last.least_noise / 10 and new > plane.least_noise / 10 else 1.0


def _contrast(values: Array, down: int, right: int) -> float:
    """Without the rows and columns that a shift has brought in. A bright target adds little to it."""
    part = values[max(down, 0) : min(down, 0) or None : 3, max(right, 0) : min(right, 0) or None : 3]
    return float(np.minimum(np.abs(part), 2 * deviation(part + 1e-20)).mean()) if part.size else 0.0
