"""A target in one frame, and joining the several ways in which one target can be seen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimspot.detections import Array, Detections

GHOST_REACH = 12
"""Within so many pixels of a target, a weaker one of the other sign is its own shadow in the background."""


@dataclass(frozen=True, eq=False)
class Sighting:
    centre: Array
    """x, y on the sensor."""
    size: Array
    """Width and height."""
    velocity: Array
    snr: float
    """In one frame. Negative for a dark target."""
    score: float

    def enlarged(self, factor: int) -> "Sighting":
        """In a frame with `factor` times as many pixels to a side."""
        centre = (self.centre + 0.5) * factor - 0.5
        return replace(self, centre=centre, size=self.size * factor, velocity=self.velocity * factor)


def joined(sightings: Iterable[Sighting]) -> list[Sighting]:
    """One for each target: that of the filter which fits it best, and so has the highest SNR."""
    rows = sorted(sightings, key=lambda each: -abs(each.snr))
    if len(rows) < 2:
        return rows
    centres, sizes = np.array([each.centre for each in rows]), np.array([each.size.min() for each in rows])
    signs = np.sign([each.snr for each in rows])
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) - np.maximum(sizes[:, None], sizes)
    same = np.tril(apart <= GHOST_REACH * (signs[:, None] != signs), -1)
    return [each for each, hidden in zip(rows, same.any(axis=1), strict=True) if not hidden]


def as_detections(sightings: Sequence[Sighting], name: str) -> Detections:
    """Best first."""
    rows = sorted(sightings, key=lambda each: -each.score)
    boxes = [(*(each.centre + 0.5 - each.size / 2), *each.size) for each in rows]
    return replace(
        Detections.from_boxes(boxes, name, [each.score for each in rows]),
        velocities=np.reshape([each.velocity for each in rows], (-1, 2)),
        snr=np.abs([each.snr for each in rows]),
    )
