"""Places that fire all night, such as masts and lamps."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dimspot.detections import Array

_LEAST_WANDER = 4
"""An event stands still if its path fits in a square of its own size, or of this many pixels."""
_MARGIN = 3
"""Pixels round a place, so that the rectangle also holds tomorrow's detections."""
_MANY_EVENTS = 10
"""A place with this many still events is a hot spot, whenever they came."""
_LEAST_SIGHTINGS, _LEAST_SHARE = 30, 0.5
"""So is a place that was seen in this many frames, spread over this share of the night."""


@dataclass(frozen=True)
class HotSpot:
    """A rectangle of the frame in which events keep standing still."""

    box: tuple[int, int, int, int]
    """x, y, w, h in pixels, as `--ignore` takes them."""
    events: list[int]
    """Their indices."""


def hot_spots(paths: Sequence[Array], sizes: Array, sightings: Array, spans: Array) -> list[HotSpot]:
    """The hot spots among N events of one camera, the busiest first.

    Args:
        paths: Each event's (points, 2) centres, in pixel indices.
        sizes: (N,) in pixels.
        sightings: (N,) in how many frames each was seen.
        spans: (N, 2) when each began and ended, as shares of the night.
    """
    lows, highs = (np.array([end(path, axis=0) for path in paths]) for end in (np.min, np.max))
    still = np.flatnonzero((highs - lows).max(axis=1) <= np.maximum(sizes, _LEAST_WANDER))
    if not len(still):
        return []
    reach = sizes[still, None] / 2 + _MARGIN
    corners = np.hstack([lows[still] - reach, highs[still] + reach]).clip(0).round().astype(int)
    covered = np.zeros(corners[:, :1:-1].max(axis=0) + 1, np.uint8)
    for left, top, right, bottom in corners:
        covered[top : bottom + 1, left : right + 1] = 1
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(covered)
    places, spots = labels[corners[:, 1], corners[:, 0]], []
    for place in np.unique(places):
        own = still[places == place]
        lasting = sightings[own].sum() >= _LEAST_SIGHTINGS and np.ptp(spans[own]) >= _LEAST_SHARE
        if lasting or len(own) >= _MANY_EVENTS:
            spots.append(HotSpot(tuple(boxes[place, :4].tolist()), own.tolist()))
    return sorted(spots, key=lambda spot: -sightings[spot.events].sum())
