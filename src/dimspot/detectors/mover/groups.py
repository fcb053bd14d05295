"""Frames averaged in groups, so that a background of many frames needs each of them aligned only once."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane, moved, travel, with_gaps

GROUP = 8
"""The frames of a group, in a scene that is long enough."""
EARLIER_GROUPS, LATER_GROUPS = 6, 2
"""Those on each side of a frame's own that show its scene. Later ones delay the result, so they are fewer."""
GROUPS = EARLIER_GROUPS + 1 + LATER_GROUPS
GROUP_TRAVEL = 0.04
"""A group ends early once the view has moved by this share of its side, so that groups still overlap."""
MOST_ZOOM, LEAST_GROUPS = 0.08, 3
"""The filter sees a scene differently at another zoom. Groups beyond this share go, down to so few."""


@dataclass(frozen=True, eq=False)
class Group:
    planes: list[Plane]
    """Filtered for spots."""
    pose: Array
    mean: Array
    """(H, W) of those planes less the pattern, seen from `pose`. NaN where they do not show the scene."""
    time: float


def neighbourhoods(planes: Iterable[Plane], size: int, pattern: Array) -> Iterator[tuple[Group, list[Group]]]:
    """Each group of `size` planes, and the GROUPS around it. At a scene's ends those lie to one side.

    The (H, W) `pattern` is taken off as it stands when each group is made.
    """
    held: deque[Group] = deque(maxlen=GROUPS)
    waiting: deque[Group] = deque()
    for batch in _batches(planes, size):
        waiting.append(_group(batch, pattern))
        held.append(replace(waiting[-1], planes=[]))
        while len(held) == GROUPS and len(waiting) > LATER_GROUPS:
            yield _at_its_zoom(waiting.popleft(), held)
    yield from (_at_its_zoom(group, held) for group in waiting)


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


def _group(planes: list[Plane], pattern: Array) -> Group:
    pose = planes[len(planes) // 2].pose
    total, count = np.zeros((2, *pattern.shape), np.float32)
    for plane in planes:
        values = moved(with_gaps(plane.values - pattern, plane), plane.pose, pose)
        count += ~np.isnan(values)
        total += cv2.patchNaNs(values, 0)
    mean = np.divide(total, count, out=np.full_like(total, np.nan), where=2 * count >= len(planes))
    return Group(planes, pose, mean, float(np.mean([plane.time for plane in planes])))


def _at_its_zoom(own: Group, near: Sequence[Group]) -> tuple[Group, list[Group]]:
    zooms = np.abs(np.log([np.linalg.det(group.pose) / np.linalg.det(own.pose) for group in near])) / 2
    limit = max(MOST_ZOOM, np.sort(zooms)[:LEAST_GROUPS][-1])
    return own, [group for group, zoom in zip(near, zooms, strict=True) if zoom <= limit]
