"""From the frames of a scene to the planes that are searched."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import cv2
import numpy as np

from dimspot.detectors.mover.planes import Plane, deviation, middle
from dimspot.pixels import fit, grey
from dimspot.pixels.motion import Camera
from dimspot.pixels.stream import SceneFrame

ROUNDING_NOISE = 0.25
"""The least noise of whole grey levels after the filter. Compression leaves steps of one level in a flat sky."""
MOST_REPEATS = 4
"""A frame that comes again shows nothing new, and is not added twice. A frozen stream must still move on."""
FIRST_FRAMES = 16
"""Those by which the usual frame interval and the sensor's pattern are first judged."""
LONGEST_GAP = 8
"""In usual intervals. No path is followed across a longer pause, which is shortened to this."""
PATTERN_OVER_NOISE = 2.0
"""A pattern that is so much stronger than the noise can hide the scene from the camera's tracker."""


def planes_of(frames: Iterable[SceneFrame], waiting: deque[tuple[SceneFrame, int]]) -> Iterator[Plane]:
    """The distinct frames of one scene. Each frame is also put in `waiting`, with the number of its plane."""
    frames = iter(frames)
    first = list(islice(frames, FIRST_FRAMES))
    times = np.array([frame.time for frame in first], np.float64)
    steps = np.diff(times)[np.diff(times) > 0]
    interval = float(np.median(steps)) if len(steps) else None
    shape, offset = first[0].pixels.shape[:2], np.median(grey(first[0].pixels)[::8, ::8])
    last, number, repeats, time = None, -1, 0, 0.0
    for frame in chain(first, frames):
        step = 1.0
        if last and interval and frame.time is not None and last.time is not None and frame.time > last.time:
            step = min((frame.time - last.time) / interval, LONGEST_GAP)
        time += step
        again = last is not None and repeats < MOST_REPEATS and np.array_equal(frame.pixels, last.pixels)
        last, number, repeats = frame, number + (not again), (repeats + 1) * again
        waiting.append((replace(frame, pixels=np.broadcast_to(0, frame.pixels.shape), missing=None), number))
        if not again:
            values = np.subtract(
                fit(grey(frame.pixels), shape), offset, dtype=np.result_type(frame.pixels.dtype, np.float32)
            )
            missing = None if frame.missing is None else fit(frame.missing, shape)
            least = 0 if frame.pixels.dtype.kind == "f" else ROUNDING_NOISE
            yield Plane(values.astype(np.float32, copy=False), number, time, frame.pose, missing, least)


def seen_through_pattern(planes: Iterable[Plane]) -> Iterator[Plane]:
    """The same planes. Where a strong pattern made the camera seem still, it is followed again without that."""
    planes = iter(planes)
    first = list(islice(planes, FIRST_FRAMES))
    still = len(first) > 4 and all(np.array_equal(plane.pose, first[0].pose) for plane in first)
    pattern = middle([plane.values for plane in first[:: len(first) // 8 + 1]]) if still else None
    if pattern is not None:
        grain, noise = (deviation(np.diff(each, 2)) for each in (pattern, first[1].values - first[0].values))
        white = grain > deviation(np.diff(pattern[:, ::2], 2)) * 0.8
        if white and grain > PATTERN_OVER_NOISE * noise:
            yield from _followed_without(chain(first, planes), pattern)
            return
    yield from chain(first, planes)


def _followed_without(planes: Iterable[Plane], pattern: np.ndarray) -> Iterator[Plane]:
    camera, pose, grain = Camera(), np.eye(3), np.diff(pattern[::8], 2)
    for plane in planes:
        gain = np.vdot(np.diff(plane.values[::8], 2), grain) / np.vdot(grain, grain)
        motion = camera.follow(np.maximum(plane.values - gain * pattern, -1e30), plane.missing)
        pose = pose if motion is None else motion @ pose
        yield replace(plane, pose=pose)


def shrunk(plane: Plane, factor: int) -> Plane:
    """With `factor` times fewer pixels to a side, in which a larger target is a spot."""
    if factor == 1:
        return plane
    height, width = (side // factor for side in plane.values.shape)
    values, missing = (
        None
        if each is None
        else cv2.resize(
            np.float32(each[: height * factor, : width * factor]),
            (width, height),
            interpolation=cv2.INTER_AREA,
        )
        for each in (plane.values, plane.missing)
    )
    shift = (1 - factor) / 2
    shrink = np.array([[1, 0, shift], [0, 1, shift], [0, 0, factor]]) / factor
    pose = (
        plane.pose if np.array_equal(plane.pose, np.eye(3)) else shrink @ plane.pose @ np.linalg.inv(shrink)
    )
    return replace(plane, values=values, pose=pose, missing=None if missing is None else missing > 0)
