"""The search of every straight path through a few frames, for the places where a longer look may pay."""

from collections.abc import Sequence

import cv2
import numpy as np

from dimspot.detections import Array

CAP = 3.5
"""The most deviations that one frame adds, so that a cosmic ray cannot carry a path."""
RANGE = 8.0
"""The deviations of a whole sum that 8 bits hold. Sums in 8 bits are four times as quick as in floats."""


def velocities(times: Array, max_speed: float) -> Array:
    """(V, 2) the velocities tried: one for each whole-pixel step between the halves of `times`."""
    half = len(times) // 2
    gap = times[half:].mean() - times[:half].mean()
    steps = np.arange(-int(max_speed * gap + 0.5), int(max_speed * gap + 0.5) + 1)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return grid[np.hypot(*grid.T) <= max_speed * gap + 0.5] / gap


def best_sums(planes: Sequence[Array], times: Array, max_speed: float) -> tuple[Array, Array]:
    """The greatest and the least sum over all straight paths through each pixel.

    Each half of the frames is summed once for a coarse velocity, and those sums are shared by the four
    paths that are nearest to it.

    Args:
        planes: Two or more (H, W) aligned residues, in deviations.
        times: (T,) theirs, in frame intervals.
        max_speed: In pixels an interval.

    Returns:
        Two (H, W) planes in deviations, at the places that the paths have in the middle of the first half.
    """
    half, (height, width) = len(planes) // 2, planes[0].shape
    centres = np.where(np.arange(len(times)) < half, times[:half].mean(), times[half:].mean())
    gap, unit = centres[-1] - centres[0], 127 / (RANGE * np.sqrt(len(planes)))
    # As flat arrays with a margin, in which a shift is a slice.
    margin = int(max_speed * (gap + np.abs(times - centres).max())) + 4
    stride = width + margin
    flat = np.zeros((len(planes), height + 4 * margin, stride), np.int8)
    flat[:, 2 * margin : -2 * margin, :width] = [
        np.rint(np.clip(plane, -CAP, CAP) * unit) for plane in planes
    ]
    flat = flat.reshape(len(planes), -1)
    start, length = margin * stride, (height + 2 * margin) * stride
    greatest, least, total = np.zeros((3, height * stride), np.int8)
    halves = np.empty((2, length), np.int8)

    steps = np.rint(velocities(times, max_speed) * gap).astype(int)
    coarse, owners = np.unique(steps // 2, axis=0, return_inverse=True)
    for index in range(len(coarse)):
        own = steps[owners == index]
        shifts = start + np.rint(np.outer(times - centres, own.mean(axis=0) / gap)).astype(int) @ (1, stride)
        for out, frames in zip(halves, (range(half), range(half, len(planes))), strict=True):
            first, *others = (flat[at, shifts[at] : shifts[at] + length] for at in frames)
            for other in others:
                first = cv2.add(first, other, out)
            if not others:
                out[:] = first
        for shift in start + own @ (1, stride):
            cv2.add(halves[0, start : start + len(total)], halves[1, shift : shift + len(total)], total)
            np.maximum(greatest, total, out=greatest)
            np.minimum(least, total, out=least)
    scale = np.float32(RANGE / 127)
    return greatest.reshape(height, stride)[:, :width] * scale, least.reshape(height, stride)[
        :, :width
    ] * scale


def peaks(sums: Array, least: float, most: int) -> Array:
    """(N, 2) x, y of the `most` highest peaks of an (H, W) plane that reach `least`, one for each plateau."""
    ranked = sums + 0.05 * cv2.blur(sums, (3, 3)) / RANGE
    rows, columns = np.nonzero((sums >= least) & (ranked >= cv2.dilate(ranked, np.ones((5, 5), np.uint8))))
    best = np.argsort(-ranked[rows, columns], kind="stable")[:most]
    return np.column_stack([columns[best], rows[best]]).astype(np.float32)
