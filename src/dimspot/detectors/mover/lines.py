"""Straight paths: from a seed in a few frames to the best line through all of a window."""

from dataclasses import dataclass

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane, moved
from dimspot.detectors.mover.seeds import CAP, best_sums, peaks, velocities
from dimspot.detectors.mover.window import Window, square

LEAST_SEED = 4.0
"""Deviations. A target that all of a window can show reaches this in one of its quarters."""
PIXELS_PER_SEED, LEAST_SEEDS = 1000, 40
"""For each sign. They bound the time that clutter can cost."""
_FAR, _NEAR, _FINE = square(3, 1), square(0.7, 0.7), square(0.35, 0.35)


@dataclass(frozen=True)
class Lines:
    """K straight paths."""

    places: Array
    """(K, 2) at the time of the window's newest frame."""
    velocities: Array
    signs: Array
    """(K,) 1 for a bright target and -1 for a dark one."""

    def __getitem__(self, rows: Array) -> "Lines":
        return Lines(self.places[rows], self.velocities[rows], self.signs[rows])

    def __add__(self, other: "Lines") -> "Lines":
        return Lines(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def paths(self, times: Array) -> Array:
        return self.places[:, None] + self.velocities[:, None] * times[:, None]

    def carried(self, old: Plane, new: Plane) -> "Lines":
        """The same lines, in a window that ends with `new` and not with `old`."""
        motion = new.pose @ np.linalg.inv(old.pose)
        places, warp = self.places + self.velocities * (new.time - old.time), motion[:2, :2].T
        return Lines(places @ warp + motion[:2, 2], self.velocities @ warp, self.signs)


def capped(values: Array) -> Array:
    """Nearly as the seeds' search caps them, with a slope left by which a bright target's middle is found."""
    return np.minimum(values, CAP + 0.02 * values)


def seed_lines(window: Window, count: int, max_speed: float) -> Lines:
    """The best straight paths through the last `count` frames."""
    start, times = len(window) - count, window.times[-count:]
    pose = window.planes[-1].pose
    aligned = [moved(plane.values, plane.pose, pose, cv2.INTER_LINEAR, 0) for plane in window.planes[start:]]
    greatest, least = best_sums(aligned, times, max_speed)
    most = max(greatest.size // PIXELS_PER_SEED, LEAST_SEEDS)
    bright, dark = (peaks(sums, LEAST_SEED, most) for sums in (greatest, -least))
    places, signs = (
        np.vstack([bright, dark]),
        np.repeat(np.array([1, -1], np.float32), [len(bright), len(dark)]),
    )
    tried, since = velocities(times, max_speed), times - times[: count // 2].mean()
    sums = _sums_at_pixels(aligned, places, np.rint(since[:, None, None] * tried).astype(int))
    best = tried[(sums * signs[:, None]).argmax(axis=1)]
    return Lines(places + best * since[-1], best, signs)


def _sums_at_pixels(planes: list[Array], places: Array, shifts: Array) -> Array:
    """(K, V) the capped sums from (K, 2) whole `places` along (T, V, 2) whole `shifts`."""
    margin, total = int(np.abs(shifts).max()), np.zeros((len(places), shifts.shape[1]), np.float32)
    for plane, own in zip(planes, shifts, strict=True):
        padded = cv2.copyMakeBorder(np.clip(plane, -CAP, CAP), *[margin] * 4, cv2.BORDER_CONSTANT)
        steps = (1, padded.shape[1])
        total += padded.take(((places.astype(int) + margin) @ steps)[:, None] + own @ steps)
    return total


def turned(
    window: Window, lines: Lines, start: int, end: int, offsets: Array, rough: bool = False
) -> tuple[Lines, Array]:
    """Each line, turned about one of its ends to the best of `offsets` at the other, and its significance.

    The lines run from frame `start` to the newest. `end` is 0 to move the first, and -1 to move the last.
    """
    times = window.times[start:]
    pivot = times[-1 - end]
    shares = (times - pivot) / (times[end] - pivot)
    values = window.along(lines.paths(times), start, offsets, shares, rough=rough)
    weights = window.weights[start:] / np.linalg.norm(window.weights[start:])
    sums = np.einsum("t,tkg->kg", weights, capped(values * lines.signs[:, None]))
    change = offsets[sums.argmax(axis=1)] / (times[end] - pivot)
    result = Lines(lines.places - change * pivot, lines.velocities + change, lines.signs)
    return result, sums.max(axis=1)


def lengthened(window: Window, lines: Lines, start: int, end: int, new: bool = True) -> tuple[Lines, Array]:
    """The best lines from frame `start` on, near `lines`. If the frames at `end` are `new`, farther too."""
    if new:
        lines, _ = turned(window, lines, start, end, _FAR, rough=True)
    lines, _ = turned(window, lines, start, -1 - end, _NEAR)
    return turned(window, lines, start, end, _NEAR)


def polished(window: Window, lines: Lines, start: int) -> Lines:
    """The same lines, to a third of a pixel."""
    lines, _ = turned(window, lines, start, -1, _FINE)
    return turned(window, lines, start, 0, _FINE)[0]
