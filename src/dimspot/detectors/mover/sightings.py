"""A target in one frame, and joining the several ways in which one target can be seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.pixels.motion import LEAST_CORNERS, LEAST_SPAN

PART_REACH, PART_SPEED = 4, 1.0
"""Within so many pixels of a large target, whatever has its velocity to within so much is a part of it."""
PART_CONTRAST = 1.7
"""The same holds beside a small target that is so many times brighter."""
WHOLE_SHARE = 0.7
"""The share of its brightest part's SNR that a whole has."""
STAR_SPEED = 0.15
"""In pixels a frame: how closely the measured velocities of drifting stars agree."""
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


def joined(fine: Sequence[Sighting], coarse: Sequence[Sighting]) -> list[Sighting]:
    """One for each target, from those of the searches for small and for large ones.

    The filter that fits a target best gives the highest SNR. But a large target also shows small parts, such
    as its wings, and those give way to the whole.
    """
    rows = [*fine, *coarse]
    if len(rows) < 2:
        return rows
    centres, velocities = (np.array([vars(each)[key] for each in rows]) for key in ("centre", "velocity"))
    sizes, snr = np.array([each.size.min() for each in rows]), np.array([each.snr for each in rows])
    apart = np.linalg.norm(centres[:, None] - centres, axis=2) - np.maximum(sizes[:, None], sizes)
    alike, large = snr[:, None] * snr > 0, np.arange(len(rows)) >= len(fine)
    together = np.linalg.norm(velocities[:, None] - velocities, axis=2) < PART_SPEED
    unequal = np.abs(np.log(np.abs(snr[:, None] / snr))) > np.log(PART_CONTRAST)
    parts = together & (large[:, None] | large | unequal)
    same = apart <= np.where(alike, parts * PART_REACH, GHOST_REACH)
    wholes = large & ((same & alike & ~large).sum(axis=1) > 1)
    strengths = np.where(wholes, (np.abs(snr) * same).max(axis=1) + np.abs(snr), np.abs(snr))
    # Two points that merely pass close to each other make no whole.
    strengths[wholes & (np.abs(snr) < WHOLE_SHARE * (np.abs(snr) * (same & alike)).max(axis=1))] = 0
    kept: list[int] = []
    for at in np.argsort(-strengths, kind="stable"):
        if not same[at, kept].any():
            kept.append(at)
    return [rows[at] for at in kept]


def without_stars(sightings: list[Sighting], shape: Sequence[int]) -> list[Sighting]:
    """Less the bright spots that drift together all over a frame of `shape`, and their ghosts.

    They are stars too faint for the camera to be followed by, which show only once frames are added up.
    """
    bright = np.array([each.snr > 0 for each in sightings])
    if bright.sum() < LEAST_CORNERS:
        return sightings
    velocities = np.array([each.velocity for each in sightings])
    apart = np.linalg.norm(velocities[:, None] - velocities, axis=2)
    best = ((apart < STAR_SPEED) & bright).sum(axis=1).argmax()
    stars = np.array([each.centre for each in sightings])[(apart[best] < STAR_SPEED) & bright]
    if len(stars) < LEAST_CORNERS or (np.ptp(stars, axis=0) < LEAST_SPAN * np.array(shape[1::-1])).all():
        return sightings
    return [each for each, gap in zip(sightings, apart[best], strict=True) if gap > 2 * STAR_SPEED]


def as_detections(sightings: Sequence[Sighting], name: str) -> Detections:
    """Best first."""
    rows = sorted(sightings, key=lambda each: -each.score)
    boxes = [(*(each.centre + 0.5 - each.size / 2), *each.size) for each in rows]
    return replace(
        Detections.from_boxes(boxes, name, [each.score for each in rows]),
        velocities=np.reshape([each.velocity for each in rows], (-1, 2)),
        snr=np.abs([each.snr for each in rows]),
    )
