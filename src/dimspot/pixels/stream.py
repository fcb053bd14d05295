"""A sequence as an ordered stream of frames, each with its time and the camera's pose."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import Array
from dimspot.pixels import as_frame
from dimspot.pixels.missing import fill_missing
from dimspot.pixels.motion import Camera

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TimedFrame:
    """A frame of a sequence, with what its source knows of it. A bare array stands for one with no time."""

    pixels: ArrayLike
    """(H, W) or (H, W, bands)."""
    time: float | None = None
    """Seconds on any clock that the whole sequence shares."""
    context: bool = False
    """Whether the frame is given only as a neighbour of others, and needs no result of its own."""


@dataclass(frozen=True, eq=False)
class SceneFrame:
    """A frame as a detector gets it."""

    pixels: Array
    """(H, W) or (H, W, bands), with the gaps filled."""
    missing: Array | None
    """(H, W) booleans that mark the pixels which show no scene, or None where there are none."""
    time: float | None = None
    context: bool = False
    scene: int = 0
    """Goes up at each cut. Frames of different scenes are never each other's neighbours."""
    motion: Array | None = None
    """(3, 3) takes x, y, 1 in the frame before to this one. None where a scene starts, or nobody asked."""
    pose: Array = field(default_factory=lambda: np.eye(3))
    """(3, 3) takes x, y, 1 in the scene's first frame to this one."""
    blind: bool = False
    """Whether the frame had nothing by which to follow the camera, which was then taken to be still."""

    def to(self, other: "SceneFrame") -> Array:
        """(3, 3) takes x, y, 1 in this frame to the same place of the scene in `other`."""
        return other.pose @ np.linalg.inv(self.pose)


def scene_frames(frames: Iterable[ArrayLike | TimedFrame], camera: bool) -> Iterator[SceneFrame]:
    """Check each frame and fill its gaps. With `camera`, also follow the camera's motion and tell cuts."""
    follower, scene, pose = Camera(), 0, np.eye(3)
    for given in frames:
        frame = given if isinstance(given, TimedFrame) else TimedFrame(given)
        pixels, missing = fill_missing(as_frame(frame.pixels))
        motion = follower.follow(pixels, missing) if camera else None
        if motion is not None:
            pose = motion @ pose
        elif camera:
            scene, pose = scene + 1, np.eye(3)
        yield SceneFrame(pixels, missing, frame.time, frame.context, scene, motion, pose, follower.blind)


def scenes(frames: Iterable[SceneFrame]) -> Iterator[Iterator[SceneFrame]]:
    """The frames from one cut to the next."""
    return (run for _, run in groupby(frames, lambda frame: frame.scene))


def around(frames: Mapping[int, T], index: int, before: int, after: int) -> list[T]:
    """Frame `index` among its neighbours. One that is missing is mirrored from the other side."""
    steps = range(-before, after + 1)
    return [frames.get(index + step, frames.get(index - step, frames[index])) for step in steps]


def windows(frames: Iterable[T], before: int, after: int) -> Iterator[list[T]]:
    """For each frame, those that a temporal detector sees. Only one window is held in memory."""
    held: dict[int, T] = {}
    reach, last = max(before, after), -1
    for last, frame in enumerate(frames):
        held[last] = frame
        held.pop(last - 2 * reach - 1, None)
        if last >= reach:
            yield around(held, last - reach, before, after)
    for index in range(max(last + 1 - reach, 0), last + 1):
        yield around(held, index, before, after)
