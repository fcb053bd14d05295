"""The latest residues of a scene, and their values along paths."""

from collections.abc import Sequence

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane

HERE = np.zeros((1, 2), np.float32)
_ROW = 64
"""OpenCV's `remap` is quick only on long rows of places."""


def square(reach: float, step: float) -> Array:
    """(G, 2) offsets x, y on a grid, with 0, 0 in the middle."""
    steps = np.arange(-round(reach / step), round(reach / step) + 1) * step
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2).astype(np.float32)


class Window:
    """Paths are (K, T, 2) places x, y in T consecutive frames, as the newest frame would show them."""

    def __init__(self, planes: Sequence[Plane]) -> None:
        self.planes, self.first = planes, planes[0].number
        self.times = np.array([plane.time for plane in planes]) - planes[-1].time
        self.weights = np.array([plane.weight / planes[-1].weight for plane in planes], np.float32)
        views = np.array([plane.pose for plane in planes]) @ np.linalg.inv(planes[-1].pose)
        self._warps, self._shifts = views[:, :2, :2].swapaxes(1, 2), views[:, None, :2, 2]

    def __len__(self) -> int:
        return len(self.planes)

    def on_sensor(self, paths: Array, start: int) -> Array:
        """The pixels of each frame, from `start` on, that show the places of `paths`."""
        frames = slice(start, start + paths.shape[1])
        return (paths.swapaxes(0, 1) @ self._warps[frames] + self._shifts[frames]).swapaxes(0, 1)

    def in_scene(self, pixels: Array, start: int) -> Array:
        """The inverse of `on_sensor`."""
        frames = slice(start, start + pixels.shape[1])
        return ((pixels.swapaxes(0, 1) - self._shifts[frames]) @ np.linalg.inv(self._warps[frames])).swapaxes(
            0, 1
        )

    def along(
        self,
        paths: Array,
        start: int,
        offsets: Array = HERE,
        shares: Array | None = None,
        rough: bool = False,
    ) -> Array:
        """(T, K, G) the values along `paths`, each moved by each of (G, 2) `offsets`, times (T,) `shares`.

        `rough` values are interpolated linearly, which is quicker but too low between pixels.
        """
        method = cv2.INTER_LINEAR if rough else cv2.INTER_CUBIC
        count, size = paths.shape[1], len(paths) * len(offsets)
        moves = offsets @ self._warps[start : start + count]
        moves = moves if shares is None else moves * shares[:, None, None]
        # As complex numbers, since NumPy is slow at adding along a last axis of two.
        pixels, moves = (
            np.ascontiguousarray(each, np.float32).view(np.complex64)
            for each in (self.on_sensor(paths, start).swapaxes(0, 1), moves)
        )
        places = np.zeros((count, size // _ROW + 1, _ROW, 1), np.complex64)
        places.reshape(count, -1)[:, :size] = (pixels + moves.swapaxes(1, 2)).reshape(count, size)
        values = [
            cv2.remap(plane.values, own, None, method).ravel()[:size]
            for plane, own in zip(self.planes[start:], places.view(np.float32), strict=False)
        ]
        return np.reshape(values, (count, len(paths), len(offsets)))
