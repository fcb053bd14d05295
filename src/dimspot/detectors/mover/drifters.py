"""Bright targets so slow that they become part of the background, such as a comet among stars.

Little of them is left in a residue. They are found by where the groups of frames show them.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import deviation
from dimspot.detectors.mover.seeds import peaks
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.window import square

LEAST_GROUPS = 5
"""Fewer places may lie on a line by chance."""
PROMINENCE = 20
"""How many times the scene's usual contrast a spot must have. Parallax moves a landscape's spots too."""
MOST_SPOTS = 50
"""The brightest that are looked at. It bounds the time that a crowded field can cost."""
ISOLATION, AROUND = 0.25, 12
"""Nothing so many pixels from the spot may reach this share of it, as the edge of a cloud would."""
LEAST_TRAVEL, LEAST_STEADINESS = 2.5, 12
"""It must move by so many pixels, and by so many times its scatter about a straight line."""
MOST_ALIKE = 2
"""More that drift together are stars which the alignment has not quite followed."""
_PATCH = square(5, 1)
_RING = AROUND * np.exp(2j * np.pi * np.arange(32) / 32).astype(np.complex64)[:, None].view(np.float32)


def find_drifters(
    means: Sequence[Array], times: Array, scene: Array, spread: Array, least_noise: float
) -> list[Sighting]:
    """The spots of `scene` that move steadily through aligned (H, W) `means`, each at its place at time 0.

    `spread` is the (H, W) median distance of the means from the scene.
    """
    found = list(_steady_spots(means, times, scene, spread, least_noise))
    velocities = np.reshape([each.velocity for each in found], (-1, 2))
    alike = np.linalg.norm(velocities[:, None] - velocities, axis=2) < 0.5 * np.hypot(*velocities.T)
    return [each for each, company in zip(found, alike.sum(axis=0), strict=True) if company <= MOST_ALIKE]


def _steady_spots(
    means: Sequence[Array], times: Array, scene: Array, spread: Array, least_noise: float
) -> Iterator[Sighting]:
    if len(means) < LEAST_GROUPS:
        return
    known, noise = cv2.patchNaNs(scene.copy(), 0), max(deviation(spread), least_noise, 1e-15)
    for sign in (1, -1):
        spots = peaks(sign * known, PROMINENCE * max(deviation(known), noise), MOST_SPOTS * 10)
        heights = sign * _at(known, spots[:, None])[:, 0]
        restless = _at(spread, spots[:, None] + _PATCH).max(axis=1, initial=0) > 0.1 * heights
        alone = (sign * _at(known, spots[:, None] + _RING)).max(axis=1, initial=0) < ISOLATION * heights
        strongest = np.abs(_at(known, spots[:, None] + 2 * _PATCH)).max(axis=1, initial=0) < 1.1 * heights
        chosen = np.flatnonzero(restless & alone & strongest)[:MOST_SPOTS]
        if not len(chosen):
            continue
        places = np.array([_centred(sign * cv2.patchNaNs(mean.copy(), 0), spots[chosen]) for mean in means])
        for at, path in zip(chosen, places.swapaxes(0, 1), strict=True):
            velocity, centre = np.polyfit(times, path, 1)
            scatter = np.sqrt(np.mean((centre + np.outer(times, velocity) - path) ** 2))
            travel = np.hypot(*velocity) * np.ptp(times)
            if travel > max(LEAST_TRAVEL, LEAST_STEADINESS * scatter):
                area = np.count_nonzero(sign * _at(known, spots[at, None, None] + _PATCH) > heights[at] / 2)
                size = np.full(2, 2 * np.sqrt(area / np.pi))
                yield Sighting(
                    centre, size, velocity, sign * heights[at] / noise, travel / max(scatter, 0.01)
                )


def _at(values: Array, places: Array) -> Array:
    """(N, G) at (N, G, 2) places."""
    if not len(places):
        return np.empty(places.shape[:2])
    return cv2.remap(values, places.astype(np.float32), None, cv2.INTER_LINEAR)


def _centred(values: Array, spots: Array) -> Array:
    """(N, 2) the middles of the bright spots nearest to `spots`, by mean shift."""
    for _ in range(4):
        patches = _at(values, spots[:, None] + _PATCH)
        weights = np.maximum(patches - patches.max(axis=1, keepdims=True) / 3, 0) + 1e-20
        spots = spots + weights @ _PATCH / weights.sum(axis=1, keepdims=True)
    return spots
