"""Taking away what does not move: the scene, and the sensor's fixed pattern.

The scene is the median of nearby groups of frames, aligned. It spans 72 frames, so a slow target stays in
the residue.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.drifters import find_drifters
from dimspot.detectors.mover.gain import at_one_gain
from dimspot.detectors.mover.groups import GROUP, GROUPS, LEAST_GROUPS, Group, neighbourhoods
from dimspot.detectors.mover.noise import whitened
from dimspot.detectors.mover.pattern import Pattern, sharpened
from dimspot.detectors.mover.planes import Plane, deviation, middle, moved, peeked, sample, travel, with_gaps
from dimspot.detectors.mover.sightings import Sighting

LEAST_TRAVEL = 0.3
"""Pixels. A camera that moves less shows no difference between the scene and the pattern."""
MOST_PASSES, SETTLED = 5, 0.25
"""The first frames are gone through so often, or until the pattern changes by this share of the noise."""
LEARNING_RATE = 0.12
"""The share of a later group's mean residue that is taken for pattern."""


def residues(planes: Iterable[Plane], with_drifters: bool) -> Iterator[tuple[Plane, list[Sighting]]]:
    """What moves in each plane of one scene, in deviations of its noise and clutter, and its drifters."""
    first, pairs = peeked(at_one_gain(planes), GROUP * GROUPS)
    pattern, size = Pattern([raw for raw, _ in first]), max(len(first) // GROUPS, 1)
    _learn_pattern([filtered for _, filtered in first], size, pattern)
    del first
    for own, near in neighbourhoods((filtered for _, filtered in pairs), size, pattern.values):
        means, scene, rests = _subtract(own, near, pattern)
        spread = np.nan_to_num(middle([np.abs(mean - scene) for mean in means], low=0), copy=False)
        if _camera_moves(near, scene.shape):
            limit = 3 * deviation(rests[0])  # So that a bright target leaves no trace in it.
            pattern.correct(LEARNING_RATE * np.clip(rests, -limit, limit).mean(axis=0))
        times = np.array([group.time for group in near]) - own.time
        drifters = (
            find_drifters(means, times, scene, spread, own.planes[0].least_noise) if with_drifters else []
        )
        for plane in whitened(own.planes, rests, own.pose, scene, spread):
            yield plane, [_in_plane(each, own, plane) for each in drifters]


def _in_plane(drifter: Sighting, own: Group, plane: Plane) -> Sighting:
    place = drifter.centre + drifter.velocity * (plane.time - own.time)
    return replace(drifter, centre=(plane.pose @ np.linalg.solve(own.pose, (*place, 1)))[:2])


def _camera_moves(views: Sequence[Group | Plane], shape: Sequence[int]) -> bool:
    return any(travel(views[0].pose, view.pose, shape) > LEAST_TRAVEL for view in views)


def _learn_pattern(planes: Sequence[Plane], size: int, pattern: Pattern) -> None:
    for _ in range(MOST_PASSES * _camera_moves(planes, pattern.values.shape)):
        means, levels = [], []
        for own, near in neighbourhoods(planes, size, pattern.values):
            _, _, rests = _subtract(own, near, pattern)
            means.append(np.mean(rests, axis=0))
            levels.append(max(deviation(rests[0]), planes[0].least_noise))
        step = middle(means[:: len(means) // (2 * GROUPS) + 1])
        pattern.correct(sharpened(step, [plane.pose for plane in planes]))
        if deviation(step) < SETTLED * np.median(levels):
            return


def _subtract(own: Group, near: Sequence[Group], pattern: Pattern) -> tuple[list[Array], Array, list[Array]]:
    """The means of the groups and their median, as `own` sees them, and the residue of each of its planes."""
    means = [moved(group.mean, group.pose, own.pose) for group in near]
    scene = middle(means)
    scene[sum(np.isfinite(mean).view(np.uint8) for mean in means) < min(LEAST_GROUPS, len(means))] = np.nan
    return (
        means,
        scene,
        [_rest(each, moved(scene, own.pose, each.pose), pattern.values) for each in own.planes],
    )


def _rest(plane: Plane, scene: Array, pattern: Array) -> Array:
    """The plane less its background, which is first fitted to it in gain, place and blur. Only gaps are 0."""
    rest = with_gaps(plane.values - scene - pattern, plane)
    across, down = (cv2.Sobel(scene, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    terms = [scene, pattern, across, down, cv2.Laplacian(scene, -1)]
    table = np.array([sample(each).ravel() for each in (*terms, rest)], np.float64)
    table = table[:, np.isfinite(table.sum(axis=0))]
    if table.shape[1] > 20 * len(terms):
        weights, misses = np.zeros(len(terms)), table[-1]
        for _ in range(2):  # Targets must not pull the fit.
            rows = table / np.sqrt(misses**2 + (3 * deviation(misses[None]) + plane.least_noise) ** 2 + 1e-30)
            square = np.einsum("ip,jp->ij", rows, rows)  # With `@`, idle BLAS threads would spin on a core.
            weights = np.linalg.lstsq(square[:-1, :-1], square[:-1, -1], rcond=1e-9)[0]
            misses = table[-1] - np.einsum("i,ip->p", weights, table[:-1])
        for term, weight in zip(terms, weights, strict=True):
            cv2.scaleAdd(term, -weight, rest, rest)
    return cv2.patchNaNs(rest + 1e-15, 0)
