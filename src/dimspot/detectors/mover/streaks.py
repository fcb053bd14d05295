"""Targets so fast that they draw a line during one exposure, such as satellites and meteors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.sightings import Sighting
from dimspot.theory.paths import SPREAD, PathLaw

LEVEL = 2.5
"""The deviations that a streak's pixels reach."""
SHORTEST, ALONE = 10, 40
"""Lengths in pixels. Cosmic rays leave short lines too, so those count only where a track has found them."""
LEAST_SLENDERNESS, WIDEST = 2.5, 12
"""The least length for its width, and the greatest width in pixels."""
MOST_LINES = 12
"""The longest in a frame. It bounds the time that clutter can cost."""
LEAST_SIGNIFICANCE = 15
"""Far above what noise reaches, since edges that flicker are lines too."""


@dataclass(frozen=True, eq=False)
class Streak:
    sighting: Sighting
    ends: Array
    """(2, 2)."""
    counts_alone: bool

    def covers(self, other: Sighting) -> bool:
        start, along = self.ends[0], self.ends[1] - self.ends[0]
        nearest = start + along * np.clip((other.centre - start) @ along / (along @ along), 0, 1)
        return bool(np.hypot(*(other.centre - nearest)) < WIDEST / 2)


def find_streaks(residue: Array, law: PathLaw) -> list[Streak]:
    """The bright lines in an (H, W) residue."""
    outlines, _ = cv2.findContours((residue > LEVEL).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    lines: list[Array] = []
    for outline in sorted((each for each in outlines if len(each) >= 2 * SHORTEST), key=len)[
        : -MOST_LINES - 1 : -1
    ]:
        _, length, width = _axis(outline)
        if length < max(SHORTEST, LEAST_SLENDERNESS * width) or width > WIDEST:
            continue
        # A faint trail comes in pieces.
        for at, line in enumerate(lines):
            if len(line) >= 2 * ALONE and _axis(both := np.vstack([line, outline]))[2] < _axis(line)[2] + 3:
                lines[at] = both
                break
        else:
            lines.append(outline)
    return [_measured(residue, line, law) for line in lines]


def _axis(outline: Array) -> tuple[Array, float, float]:
    """The (2, 2) ends of the least rectangle around an outline, its length and its width."""
    corners = cv2.boxPoints(cv2.minAreaRect(outline)).astype(np.float64)
    sides = np.linalg.norm(np.diff(corners[:3], axis=0), axis=1) + 1
    corners = np.roll(corners, sides.argmin(), axis=0)
    return (corners[::2] + corners[1::2]) / 2, sides.max(), sides.min()


def _measured(residue: Array, outline: Array, law: PathLaw) -> Streak:
    ends, length, _ = _axis(outline)
    line = np.linspace(ends[0], ends[1], round(length), dtype=np.float32)[None]
    level = float(np.median(cv2.remap(residue, line, None, cv2.INTER_LINEAR)))
    snr = level * np.sqrt(length / (2 * np.sqrt(np.pi) * SPREAD))
    left, top, *size = cv2.boundingRect(outline)
    centre = np.add((left, top), np.subtract(size, 1) / 2)
    # One exposure does not tell which way it went, so the velocity's sign is a guess.
    sighting = Sighting(centre, np.array(size, float), ends[1] - ends[0], snr, float(law.score(snr, 1)))
    slanted = np.abs(ends[1] - ends[0]).min() > 2  # A line that keeps to one row or column is the sensor's.
    return Streak(sighting, ends, bool(length >= ALONE and snr >= LEAST_SIGNIFICANCE and slanted))


def with_streaks(sightings: Sequence[Sighting], streaks: Sequence[Streak]) -> list[Sighting]:
    """A frame's targets, with each streak in the place of those that lie along it."""
    result = list(sightings)
    for streak in streaks:
        parts = [each for each in result if each.snr > 0 and streak.covers(each)]
        result = [each for each in result if each not in parts]
        if streak.counts_alone:
            result.append(streak.sighting)
        elif parts:
            best = max(parts, key=lambda each: each.score)
            result.append(replace(best, centre=streak.sighting.centre, size=streak.sighting.size))
    return result
