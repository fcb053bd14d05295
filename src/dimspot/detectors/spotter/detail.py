"""What spotter sees."""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels import grey

_SHRINK, _SMOOTH = 8, 5
"""The local mean is that of `_SMOOTH` by `_SMOOTH` blocks of `_SHRINK` pixels."""
_MATCHED = 240
"""The side of the middle part by which frames are aligned."""
_LEAST_MATCHED = 160
"""In a smaller frame, one bright target and its dip in the local mean could pass for the scene."""
_BLOCKS = 3
_LIMIT = 5000
_FAINT = 0.012
"""The least unit, as a share of the span. Without it, a smooth scene's ripples pass for targets."""


def detail(window: Sequence[Array]) -> Array:
    """(C, H, W) float32: the middle frame less its local mean, then that less each neighbour's.

    The unit is the first channel's mean absolute value. Neighbours are moved to undo the camera's motion.
    """
    middle = window[len(window) // 2]
    # All work is done in place: paging in fresh arrays of this size costs more than the arithmetic.
    planes = np.empty((len(window), *middle.shape[:2]), np.result_type(middle.dtype, np.float32))
    own, align = planes[0], None
    span = _high_pass(middle, own)
    unit = math.hypot(cv2.norm(own, cv2.NORM_L1) / own.size, _FAINT * span)
    if middle.dtype != np.uint8:
        unit = max(unit, cv2.norm(own, cv2.NORM_INF) / _LIMIT) or 1.0
    for plane, frame in zip(
        planes[1:], [*window[: len(window) // 2], *window[len(window) // 2 + 1 :]], strict=True
    ):
        if frame.__array_interface__ == middle.__array_interface__:  # A still image is its own neighbour.
            plane[:] = 0
            continue
        align = align or _Aligner(own, unit)
        _high_pass(frame, plane)
        _subtract_moved(own, plane, *align(plane))
        if frame.dtype != np.uint8:
            np.clip(plane, -_LIMIT * unit, _LIMIT * unit, out=plane)
    planes *= 1 / unit
    return planes.astype(np.float32, copy=False)


def _high_pass(frame: Array, values: Array) -> float:
    """Fill `values` with the frame less its local mean. Returns the scene's span of levels."""
    values[:], span = grey(frame), 255.0
    if frame.dtype != np.uint8:  # So that a large offset costs no precision, and a flat frame is exactly 0.
        sample = np.sort(values[:: len(values) // 7 + 1, :: values.shape[1] // 7 + 1], axis=None)
        values -= sample[len(sample) // 2]
        span = float(sample[-1 - len(sample) // 16] - sample[len(sample) // 16])
    height, width = values.shape
    # Whole blocks take OpenCV's fast way, and the few pixels left over change the mean but little.
    rows, columns = max(height // _SHRINK, 1), max(width // _SHRINK, 1)
    blocks = values[: rows * _SHRINK, : columns * _SHRINK]
    mean = cv2.blur(cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_AREA), (_SMOOTH, _SMOOTH))
    values -= cv2.resize(mean, (width, height))
    return span


def _subtract_moved(own: Array, other: Array, down: int, right: int) -> None:
    """Replace `other` by `own` less it, moved. The strip that the move leaves bare shows no change."""
    height, width = other.shape
    source = other[max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)]
    top, bottom, left, end = max(down, 0), height + min(down, 0), max(right, 0), width + min(right, 0)
    np.subtract(own[top:bottom, left:end], source, out=other[top:bottom, left:end])
    other[:top] = other[bottom:] = other[:, :left] = other[:, end:] = 0


class _Aligner:
    """Finds the whole pixels, down and right, by which to move a frame to make it most like `own`."""

    def __init__(self, own: Array, unit: float) -> None:
        self._unit = unit
        self._part = self._middle(own)

    def _middle(self, plane: Array) -> Array:
        rows, columns = (
            slice(max((side - _MATCHED) // 2, 0), (side + _MATCHED) // 2) for side in plane.shape
        )
        # Clipped, so that many faint stars outvote one bright target.
        return np.clip(plane[rows, columns] / self._unit, -4, 4).astype(np.float32, copy=False)

    @cached_property
    def _spectrum(self) -> Array:
        return cv2.dft(self._part)

    @cached_property
    def _one_pixel(self) -> float:
        """How much the least move changes the frame."""
        part = self._part
        return min(cv2.norm(part[1:], part[:-1]), cv2.norm(part[:, 1:], part[:, :-1]))

    def __call__(self, other: Array) -> tuple[int, int]:
        if min(self._part.shape) < _LEAST_MATCHED:
            return 0, 0
        part = self._middle(other)
        if cv2.norm(self._part, part) < 0.6 * self._one_pixel:
            return 0, 0
        product = cv2.mulSpectrums(self._spectrum, cv2.dft(part), 0, conjB=True)
        peak = divmod(int(cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT).argmax()), part.shape[1])
        down, right = ((at + side // 2) % side - side // 2 for at, side in zip(peak, part.shape, strict=True))
        if not (down or right):
            return 0, 0
        still, moved = (_blocks(self._part - each) for each in (part, np.roll(part, (down, right), (0, 1))))
        # The camera moves the whole scene. Following one target would make it vanish.
        return (down, right) if np.mean(moved + 1e-3 < 0.97 * still) >= 0.5 else (0, 0)


def _blocks(difference: Array) -> Array:
    """(_BLOCKS, _BLOCKS) mean squares."""
    rows, columns = (side // _BLOCKS for side in difference.shape)
    blocks = difference[: rows * _BLOCKS, : columns * _BLOCKS].reshape(_BLOCKS, rows, _BLOCKS, columns)
    return np.einsum("ijkl,ijkl->ik", blocks, blocks) / (rows * columns)
