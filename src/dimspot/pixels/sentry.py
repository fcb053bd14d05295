"""A quick test that the camera has not moved. It spares a still camera the search for motion."""

import numpy as np

from dimspot.detections import Array
from dimspot.pixels import grey
from dimspot.pixels.order import median

REACH = 6
"""Pixels watched on each side of a corner."""
COMMON_SHIFT, OWN_SHIFT = 0.04, 0.15
"""In pixels: the most by which the corners may have moved together, and a typical one by itself."""
LEAST_LIKENESS = 0.8


class Sentry:
    """Watches the squares around some corners of one frame."""

    def __init__(self, frame: Array, corners: Array) -> None:
        """`frame` is (H, W) or (H, W, bands), and `corners` is (N, 2) x, y."""
        steps, self._shape = np.arange(-REACH, REACH + 1), frame.shape
        x, y = (
            np.clip(at.round().astype(int)[:, None] + steps, 0, side - 1)
            for at, side in zip(corners.T, frame.shape[1::-1], strict=True)
        )
        self._places = (y[:, :, None] * frame.shape[1] + x[:, None, :]).reshape(len(corners), -1)
        self._squares = self._read(frame)
        squares = self._squares.reshape(len(corners), len(steps), len(steps))
        slopes = np.stack(np.gradient(squares, axis=(2, 1)), axis=1).reshape(len(corners), 2, -1)
        self._solver = np.linalg.inv(slopes @ slopes.swapaxes(1, 2) + 1e-6 * np.eye(2)) @ slopes

    def sees_no_motion(self, frame: Array) -> bool:
        """Whether `frame` shows those squares where they were, by one step of Lucas and Kanade's method."""
        if frame.shape != self._shape:
            return False
        squares = self._read(frame)
        shifts = (self._solver @ (self._squares - squares)[..., None])[..., 0].T
        likeness = np.vecdot(squares, self._squares)
        right, down, own, alike = map(median, [*shifts, np.hypot(*shifts), likeness])
        return bool(np.hypot(right, down) < COMMON_SHIFT and own < OWN_SHIFT and alike > LEAST_LIKENESS)

    def _read(self, frame: Array) -> Array:
        """(N, pixels) of length 1 about their mean, so that gain and offset make no difference."""
        squares = grey(frame.reshape(-1, *frame.shape[2:]).take(self._places, axis=0)).astype(np.float64)
        squares -= squares.mean(axis=1, keepdims=True)
        return squares / np.maximum(np.sqrt(np.vecdot(squares, squares)), 1e-300)[:, None]
