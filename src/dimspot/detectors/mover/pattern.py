"""What stays fixed on the sensor while the scene moves: stuck pixels, stripes, and uneven pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import WHITE_GAIN, Plane, deviation, middle, spot_filter

PARTS = 9
"""The first frames are averaged in so many runs."""
LEAST_SHOWN, FINEST = 0.15, 0.25
"""The least share of an error that residues are taken to show, up to so many cycles a pixel."""
LIMIT = 3.0
"""In deviations of the pattern. A stronger spot that is no stuck pixel may be a target that is followed."""


class Pattern:
    """An estimate of the pattern, filtered for spots. It starts from shapes and learns from motion."""

    def __init__(self, planes: Sequence[Plane]) -> None:
        """`planes` are the first frames of a scene, unfiltered."""
        size = -(-len(planes) // PARTS)
        means = [
            np.mean([each.values for each in planes[at : at + size]], axis=0)
            for at in range(0, len(planes), size)
        ]
        mean = middle(means)
        # The optics spread the scene over several pixels, so what differs from all around is the sensor's. So
        # may a target that the camera follows, but it does not keep to one pixel throughout.
        sharp = [each - cv2.medianBlur(each, 3) for each in means]
        steady = np.zeros_like(mean).clip(np.min(sharp, axis=0), np.max(sharp, axis=0))
        self._grain = WHITE_GAIN * deviation(mean - cv2.medianBlur(mean, 3))
        stuck, everything = spot_filter(steady), spot_filter(mean)
        self._stuck = 1.5 * cv2.dilate(np.abs(stuck), np.ones((3, 3), np.uint8))
        # Until the camera has moved, the rest is shared out as a Wiener filter would.
        energy = cv2.GaussianBlur((everything - stuck) ** 2, None, 2)
        share = np.minimum(self._grain**2 / (energy + 1e-30), 1)
        self.values = stuck + share * (everything - stuck)
        """(H, W) float32, which `correct` changes in place."""

    def correct(self, step: Array) -> None:
        """Add (H, W) `step`, which is what residues have shown to be fixed on the sensor."""
        values = self.values + step
        limit = LIMIT * max(self._grain, deviation(values)) + self._stuck
        np.clip(values, -limit, limit, out=self.values)


def sharpened(step: Array, poses: Sequence[Array]) -> Array:
    """What the pattern is wrong by, if (H, W) `step` of that is left in the residues of frames with `poses`.

    The scene takes up the part of a wrong pattern that the camera's motion does not move, which is most of
    its coarse detail. That part is restored by its spectrum, or hundreds of passes would be needed.
    """
    height, width = step.shape
    rows, columns = np.fft.fftfreq(height), np.fft.rfftfreq(width)
    shown = np.zeros((len(rows), len(columns)))
    for place in ((0, 0, 1), (width, 0, 1), (0, height, 1), (width, height, 1)):
        x, y, _ = (np.array(poses) @ np.linalg.solve(poses[len(poses) // 2], place)).T
        kept = np.exp(2j * np.pi * np.outer(rows, y)) @ np.exp(2j * np.pi * np.outer(x, columns)) / len(poses)
        shown = np.maximum(shown, 1 - np.abs(kept) ** 2)
    # Detail finer than the filter passes comes from resampling, and would grow from pass to pass.
    passed = np.exp(-((np.hypot(rows[:, None], columns) / FINEST) ** 4))
    gain = 1 + (1 / np.maximum(shown, LEAST_SHOWN) - 1) * passed
    return np.fft.irfft2(np.fft.rfft2(step) * gain, step.shape).astype(np.float32)
