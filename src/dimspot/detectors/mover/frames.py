"""From the frames of a scene to the planes that are searched."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane, deviation, middle, peeked, sample
from dimspot.pixels import fit, grey
from dimspot.pixels.motion import Camera
from dimspot.pixels.stream import SceneFrame

ROUNDING_NOISE = 0.25
"""The least noise of whole grey levels after the filter. A flat sky still steps by one level."""
MOST_REPEATS = 4
"""A frame that comes again shows nothing new, and is not added twice. A frozen stream must still move on."""
FIRST_FRAMES = 16
"""Those by which the usual frame interval is judged."""
LONGEST_GAP = 8
"""In usual intervals. No path is followed across a longer pause, which is shortened to this."""
LEAST_PATTERN_FRAMES = 5
"""The median of fewer still holds the stars."""
PATTERN_OVER_NOISE = 2.0
"""A pattern that is so much stronger than the noise can hide the scene from the camera's tracker."""


class Waiting(NamedTuple):
    """A frame whose result is still to come."""

    number: int
    """Of its plane."""
    shape: tuple[int, ...]
    context: bool
    blind: bool
    """Whether most of the recent frames had nothing by which to follow the camera."""


def planes_of(frames: Iterable[SceneFrame], waiting: deque[Waiting]) -> Iterator[Plane]:
    """The distinct frames of one scene. Each frame, repeated or not, is also noted in `waiting`."""
    first, frames = peeked(frames, FIRST_FRAMES)
    levels, interval = _Levels.of(first), _usual_interval(first)
    blind = float(np.mean([frame.blind for frame in first]))
    del first
    last, number, repeats, time = None, -1, 0, 0.0
    for frame in frames:
        step = 1.0
        if last and interval and frame.time is not None and last.time is not None and frame.time > last.time:
            step = min((frame.time - last.time) / interval, LONGEST_GAP)
        time += step
        again = last is not None and repeats < MOST_REPEATS and np.array_equal(frame.pixels, last.pixels)
        last, number, repeats = frame, number + (not again), (repeats + 1) * again
        blind += (frame.blind - blind) / FIRST_FRAMES  # Faint stars are matched now and then, by chance.
        waiting.append(Waiting(number, frame.pixels.shape, frame.context, blind > 0.5))
        if not again:
            missing = None if frame.missing is None else fit(frame.missing, levels.shape)
            yield Plane(levels.values(frame), number, time, frame.pose, missing, levels.least_noise)


def _usual_interval(frames: Sequence[SceneFrame]) -> float | None:
    steps = np.diff(np.array([frame.time for frame in frames], np.float64))
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else None


@dataclass(frozen=True)
class _Levels:
    """How a scene's frames become float32, whatever their own depth and scale."""

    shape: tuple[int, ...]
    offset: float
    unit: float
    least_noise: float

    @classmethod
    def of(cls, frames: Sequence[SceneFrame]) -> "_Levels":
        first = grey(frames[0].pixels)
        offset, last = float(np.median(sample(first))), fit(grey(frames[-1].pixels), first.shape)
        if first.dtype.kind != "f":
            return cls(first.shape, offset, 1, ROUNDING_NOISE)
        if np.mean(sample(first) == sample(last)) > 0.5:  # With no noise to go by, it is taken as 8-bit.
            span = max(float(np.ptp(grey(frame.pixels))) for frame in frames)
            return cls(first.shape, offset, span / 255 or 1, ROUNDING_NOISE)
        return cls(first.shape, offset, float(np.median(np.abs(sample(first) - offset))) or 1, 0)

    def values(self, frame: SceneFrame) -> Array:
        levels = fit(grey(frame.pixels), self.shape)
        values = np.subtract(levels, self.offset, dtype=np.result_type(levels.dtype, np.float32))
        return (values / self.unit).astype(np.float32, copy=False)


def seen_through_pattern(planes: Iterable[Plane], count: int) -> Iterator[Plane]:
    """The same planes. Where a strong pattern made the camera seem still, it is followed without that.

    The first `count` planes decide, and their median on the sensor stands for the pattern.
    """
    first, planes = peeked(planes, count)
    if len(first) < LEAST_PATTERN_FRAMES or not all(
        np.array_equal(each.pose, first[0].pose) for each in first
    ):
        return planes
    pattern = middle([plane.values for plane in first[:: len(first) // 9 + 1]])
    rows, change = pattern[::8], (first[1].values - first[0].values)[::8]
    grain, wider, noise = (deviation(np.diff(each, 2)) for each in (rows, rows[:, ::2], change))
    # A scene differs more between pixels that are farther apart, and a pattern does not.
    return (
        _followed_without(planes, pattern) if grain > max(0.8 * wider, PATTERN_OVER_NOISE * noise) else planes
    )


def _followed_without(planes: Iterable[Plane], pattern: Array) -> Iterator[Plane]:
    camera, pose, grain = Camera(), np.eye(3), np.diff(pattern[::8], 2)
    for plane in planes:
        gain = np.vdot(np.diff(plane.values[::8], 2), grain) / np.vdot(grain, grain)
        motion = camera.follow(plane.values - gain * pattern, plane.missing)
        pose = pose if motion is None else motion @ pose
        yield replace(plane, pose=pose)


def shrunk(plane: Plane, factor: int) -> Plane:
    """With `factor` times fewer pixels to a side, in which a larger target is a spot."""
    height, width = (side // factor for side in plane.values.shape)

    def small(values: Array) -> Array:
        whole = values[: height * factor, : width * factor].astype(np.float32, copy=False)
        return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)

    shift = (1 - factor) / 2
    shrink = np.array([[1, 0, shift], [0, 1, shift], [0, 0, factor]]) / factor
    pose = (
        plane.pose if np.array_equal(plane.pose, np.eye(3)) else shrink @ plane.pose @ np.linalg.inv(shrink)
    )
    return replace(
        plane,
        values=small(plane.values),
        pose=pose,
        missing=None if plane.missing is None else small(plane.missing) > 0,
    )
