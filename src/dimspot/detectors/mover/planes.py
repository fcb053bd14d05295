"""Frames as `mover` works on them: filtered for spots of one size, and moved into each other's place."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels.order import median
from dimspot.theory.paths import SPREAD

T = TypeVar("T")

SURROUND = 15
"""The side of the square whose mean is taken from each pixel. A smaller one would take part of the target."""
WHITE_GAIN = 0.27
"""What the filter leaves of white noise's deviation."""
BORDER, MOVING_BORDER = 2, 8
"""Pixels left out on each side, where the filter sees a mirror image. That spoils more if the scene moves."""
_HUGE = 1e30


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame's values on the sensor's pixels."""

    values: Array
    """(H, W) float32."""
    number: int
    """Counts the distinct frames of a scene, from 0."""
    time: float
    """In usual frame intervals."""
    pose: Array
    """(3, 3) takes x, y, 1 in the scene's first frame to this one."""
    missing: Array | None = None
    least_noise: float = 0
    """The deviation below which differences come from rounding and compression."""
    weight: float = 1
    """Of a residue, in a sum: the inverse of its noise, so that a frame under glare counts for less."""


def spot_filter(levels: Array) -> Array:
    """(H, W) float32: the filter matched to a spot, less the mean of its surroundings."""
    smooth = cv2.GaussianBlur(levels, (7, 7), SPREAD)
    return smooth - cv2.blur(smooth, (SURROUND, SURROUND))


def moved(
    values: Array, old: Array, new: Array, method: int = cv2.INTER_CUBIC, unseen: float = np.nan
) -> Array:
    """(H, W) values seen from the pose `old`, as seen from `new`. What `old` did not see is NaN."""
    if np.array_equal(old, new):
        return values
    motion = (new @ np.linalg.inv(old))[:2]
    if method == cv2.INTER_CUBIC and np.allclose(motion[:, :2], np.eye(2), atol=1e-9):
        return _shifted(values, motion[:, 2])
    return cv2.warpAffine(values, motion, values.shape[::-1], flags=method, borderValue=unseen)


def _shifted(values: Array, shift: Array) -> Array:
    """As a cubic warp, and quicker, since every pixel has the same weights."""
    whole = np.floor(-shift)
    distances = np.abs(np.arange(-1, 3) - (-shift - whole)[:, None])
    inner, outer = (np.polyval(each, distances) for each in ((1.25, -2.25, 0, 1), (-0.75, 3.75, -6, 3)))
    between = cv2.sepFilter2D(values, -1, *np.where(distances < 1, inner, outer), anchor=(1, 1))
    motion = np.column_stack([np.eye(2), -whole])
    return cv2.warpAffine(between, motion, values.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=np.nan)


def travel(old: Array, new: Array, shape: Sequence[int]) -> float:
    """The farthest that a corner of a frame of `shape` moves between two poses, in pixels."""
    corners = np.array([[0, shape[1], 0, shape[1]], [0, 0, shape[0], shape[0]], [1, 1, 1, 1]])
    return float(np.abs(new @ np.linalg.solve(old, corners) - corners).max())


def middle(planes: Sequence[Array], low: float = -_HUGE) -> Array:
    """Each pixel's median over a few planes, leaving NaN out. `low` is below every value.

    Gaps count in turn as very low and very high, and whole planes are sorted against each other: that is
    far quicker than `np.nanmedian`.
    """
    ranks = [plane.copy() for plane in planes]
    for at, plane in enumerate(ranks):
        cv2.patchNaNs(plane, low if at % 2 else _HUGE)
    for sweep in range(len(ranks)):
        for at in range(sweep % 2, len(ranks) - 1, 2):
            first, second = ranks[at : at + 2]
            ranks[at], ranks[at + 1] = np.minimum(first, second), np.maximum(first, second, out=second)
    result = (ranks[len(ranks) // 2] + ranks[(len(ranks) - 1) // 2]) / 2
    result[np.abs(result) > _HUGE / 4] = np.nan
    return result


def with_gaps(values: Array, plane: Plane) -> Array:
    """Put NaN in (H, W) `values` where `plane` shows no scene, and along its border."""
    border = BORDER if np.array_equal(plane.pose, np.eye(3)) else MOVING_BORDER
    values[:border] = values[-border:] = values[:, :border] = values[:, -border:] = np.nan
    if plane.missing is not None:
        values[plane.missing] = np.nan
    return values


def peeked(items: Iterable[T], count: int) -> tuple[list[T], Iterator[T]]:
    """The first few of `items`, and all of them still to come."""
    items = iter(items)
    ahead = deque(islice(items, count))  # `itertools.tee` would keep dozens of frames after they have passed.
    return list(ahead), chain((ahead.popleft() for _ in range(len(ahead))), items)


def sample(values: Array) -> Array:
    """A few thousand of a plane's pixels, on a grid: enough for a median or a fit."""
    step = int(np.sqrt(values.size / 8000)) | 1  # Odd, so that it falls on all parts of a codec's blocks.
    return values[::step, ::step]


def deviation(values: Array) -> float:
    """The deviation of a plane about 0, by its median. Gaps, which are 0 or NaN, are left out."""
    sizes = np.abs(sample(values))
    sizes = sizes[sizes > 0]
    return 1.4826 * median(sizes) if sizes.size else 0.0
