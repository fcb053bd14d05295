"""Taking away what does not move: the scene, and the sensor's fixed pattern.

Frames are averaged in groups. The scene is the median of nearby groups, aligned. A median over so long a time
leaves slow targets in the residue, and with groups each frame is aligned only once.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.drifters import find_drifters
from dimspot.detectors.mover.sightings import Sighting
from dimspot.detectors.mover.noise import whitened
from dimspot.detectors.mover.pattern import Pattern, sharpened
from dimspot.detectors.mover.planes import Plane, deviation, middle, moved, sample, spot_filter, travel

GROUP = 8
EARLIER_GROUPS, LATER_GROUPS = 6, 2
"""Those on each side of a frame's own that show its scene. Later ones delay the result, so they are fewer."""
GROUPS = EARLIER_GROUPS + 1 + LATER_GROUPS
GROUP_TRAVEL = 0.04
"""A group ends early once the view has moved by this share of its side, so that groups still overlap."""
LEARNING_RATE = 0.12
BORDER, MOVING_BORDER = 2, 8
LEAST_TRAVEL = 0.3
MOST_ZOOM, LEAST_GROUPS = 0.08, 3
SETTLED = 0.25
MOST_PASSES = 5
"""How often a scene's first frames are gone through to learn the pattern, before any is searched."""


@dataclass(frozen=True, eq=False)
class Group:
    planes: list[Plane]
    """Filtered for spots."""
    pose: Array
    mean: Array
    """(H, W) of those planes less the pattern, seen from `pose`. NaN where they do not show the scene."""
    time: float


def residues(planes: Iterable[Plane], with_drifters: bool) -> Iterator[tuple[Plane, list[Sighting]]]:
    """What moves in each frame of one scene, in deviations of its own noise and clutter."""
    planes = _at_one_gain(planes)
    first = list(islice(planes, GROUP * GROUPS))
    pattern = Pattern([raw for raw, _ in first])
    size = max(len(first) // GROUPS, 1)
    _learn_pattern([plane for _, plane in first], size, pattern)
    filtered = (plane for _, plane in chain(_drained(first), planes))
    for own, near in _windows(_group(members, pattern) for members in _batches(filtered, size)):
        means = _aligned(own, near)
        scene = _scene(means)
        rests = _rests(own, scene, pattern)
        spread = middle([np.abs(mean - scene) for mean in means], low=0)
        spread[spread > 1e29] = 0
        times = np.array([group.time for group in near]) - own.time
        drifters = find_drifters(means, times, scene, spread) if with_drifters else []
        if _camera_moves(near):
            pattern.correct(_clipped_mean(rests) * LEARNING_RATE)
        for plane in whitened(own.planes, rests, own.pose, scene, spread):
            motion = plane.pose @ np.linalg.inv(own.pose)
            places = [
                (motion @ (*(each.centre + each.velocity * (plane.time - own.time)), 1))[:2]
                for each in drifters
            ]
            yield plane, [replace(each, centre=place) for each, place in zip(drifters, places, strict=True)]


def _learn_pattern(planes: Sequence[Plane], size: int, pattern: Pattern) -> None:
    """Go through a scene's first frames until what they show of the pattern is lost in their noise."""
    poses = [plane.pose for plane in planes]
    if max(travel(poses[0], pose, pattern.values.shape) for pose in poses) < LEAST_TRAVEL:
        return
    for _ in range(MOST_PASSES):
        means, levels = [], []
        for own, near in _windows(_group(members, pattern) for members in _batches(planes, size)):
            rests = _rests(own, _scene(_aligned(own, near)), pattern)
            means.append(np.mean(rests, axis=0))
            levels.append(max(deviation(rests[0]), planes[0].least_noise))
        step = middle(means[:: len(means) // (2 * GROUPS) + 1])
        pattern.correct(sharpened(step, poses))
        if deviation(step) < SETTLED * np.median(levels):
            return


def _drained(items: list[tuple[Plane, Plane]]) -> Iterator[tuple[Plane, Plane]]:
    while items:
        yield items.pop(0)


def _at_one_gain(planes: Iterable[Plane]) -> Iterator[tuple[Plane, Plane]]:
    """Each frame, and that filtered, at the gain of the first: by the contrast that it shares with the last."""
    last = None
    for plane in planes:
        values, gain = spot_filter(plane.values), 1.0
        if last:
            centre = np.array([values.shape[1] / 2, values.shape[0] / 2, 1])
            shift = (plane.pose @ np.linalg.solve(last.pose, centre) - centre)[1::-1].round().astype(int)
            old, new = (
                _contrast(each[tuple(slice(max(by, 0), min(by, 0) or None) for by in way * shift)])
                for each, way in ((last.values, -1), (values, 1))
            )
            gain = old / new if old and new else 1.0
        last = replace(plane, values=values * gain, least_noise=plane.least_noise * gain)
        yield replace(plane, values=plane.values * gain), last


def _contrast(values: Array) -> float:
    sizes = np.abs(values[::3, ::3])
    return float(np.minimum(sizes, 2 * deviation(values)).mean()) if sizes.size else 0.0


def _batches(planes: Iterable[Plane], size: int) -> Iterator[list[Plane]]:
    batch: list[Plane] = []
    for plane in planes:
        batch.append(plane)
        shape = plane.values.shape
        if len(batch) == size or travel(batch[0].pose, plane.pose, shape) > GROUP_TRAVEL * max(shape):
            yield batch
            batch = []
    if batch:
        yield batch


def _group(planes: list[Plane], pattern: Pattern) -> Group:
    pose = planes[len(planes) // 2].pose
    total, count = np.zeros((2, *planes[0].values.shape), np.float32)
    for plane in planes:
        values = moved(_with_gaps(plane.values - pattern.values, plane), plane.pose, pose)
        count += values == values
        total += cv2.patchNaNs(values, 0)
    mean = np.divide(total, count, out=np.full_like(total, np.nan), where=2 * count >= len(planes))
    return Group(planes, pose, mean, float(np.mean([plane.time for plane in planes])))


def _with_gaps(values: Array, plane: Plane) -> Array:
    """Put NaN where `plane` shows no scene, and along its border, where the filter saw a mirror image."""
    border = BORDER if np.array_equal(plane.pose, np.eye(3)) else MOVING_BORDER
    values[:border] = values[-border:] = values[:, :border] = values[:, -border:] = np.nan
    if plane.missing is not None:
        values[plane.missing] = np.nan
    return values


def _windows(groups: Iterable[Group]) -> Iterator[tuple[Group, list[Group]]]:
    """Each group, and the GROUPS around it. At a scene's ends those lie to one side."""
    held: deque[Group] = deque(maxlen=GROUPS)
    waiting: deque[Group] = deque()
    for group in groups:
        held.append(replace(group, planes=[]))
        waiting.append(group)
        while len(held) == GROUPS and len(waiting) > LATER_GROUPS:
            yield _with_alike(waiting.popleft(), held)
    yield from (_with_alike(group, held) for group in waiting)


def _with_alike(own: Group, near: Sequence[Group]) -> tuple[Group, list[Group]]:
    """The filter sees a scene differently at another zoom, so groups at nearly the same are preferred."""
    zooms = np.abs(np.log([np.linalg.det(group.pose) / np.linalg.det(own.pose) for group in near])) / 2
    limit = max(MOST_ZOOM, np.sort(zooms)[:LEAST_GROUPS][-1])
    return own, [group for group, zoom in zip(near, zooms, strict=True) if zoom <= limit]


def _clipped_mean(rests: Sequence[Array]) -> Array:
    limit = 3 * deviation(rests[0])
    return sum(np.clip(rest, -limit, limit) for rest in rests) / np.float32(len(rests))


def _camera_moves(groups: Sequence[Group | Plane]) -> bool:
    return any(not np.array_equal(group.pose, groups[0].pose) for group in groups)


def _aligned(own: Group, near: Sequence[Group]) -> list[Array]:
    return [moved(group.mean, group.pose, own.pose) for group in near]


def _scene(means: Sequence[Array]) -> Array:
    """(H, W) the median of aligned groups. NaN where too few of them saw the place."""
    scene = middle(means)
    seen = sum((mean == mean).view(np.uint8) for mean in means)
    scene[(seen < min(3, len(means))) | (np.abs(scene) > 1e29)] = np.nan
    return scene


def _rests(own: Group, scene: Array, pattern: Pattern) -> list[Array]:
    return [_rest(plane, moved(scene, own.pose, plane.pose), pattern.values) for plane in own.planes]


def _rest(plane: Plane, scene: Array, pattern: Array) -> Array:
    """The plane less its background, which is first fitted to it in gain, place and blur. Gaps are 0."""
    rest = _with_gaps(plane.values - scene - pattern, plane)
    across, down = (cv2.Sobel(scene, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))
    terms = [scene, pattern, across, down, cv2.Laplacian(scene, -1)]
    table = np.stack([sample(each).ravel() for each in (*terms, rest)], axis=1).astype(np.float64)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) > 20 * len(terms):
        weights, misses = np.zeros(len(terms)), table[:, -1]
        for _ in range(2):  # Targets must not pull the fit.
            rows = table / np.hypot(misses, 4 * np.median(np.abs(misses)) + 1e-30)[:, None]
            square = rows.T @ rows
            weights = np.linalg.lstsq(square[:-1, :-1], square[:-1, -1], rcond=1e-9)[0]
            misses = table[:, -1] - table[:, :-1] @ weights
        for term, weight in zip(terms, weights, strict=True):
            cv2.scaleAdd(term, -weight, rest, rest)
    return cv2.patchNaNs(rest, 0)
