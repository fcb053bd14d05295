"""The local normaliser of `Inputs`: a frame less its local mean, and its differences from its neighbours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels import grey
from dimspot.pixels.stream import SceneFrame

BLOCK, BLOCKS = 8, 5
"""The local mean is that of `BLOCKS` by `BLOCKS` blocks of `BLOCK` pixels a side."""
LEAST_UNIT = 0.012
"""As a share of the scene's span of levels. Without it, a smooth scene's ripples pass for targets."""
_SPIKE = 30
"""A lone pixel counts towards the unit as at most this many spans, which is too little to change it."""
LARGEST_INPUT = 5000
"""In units. Training keeps its patches as 16-bit floats, and multiplies them by gains."""
SHRINK = 4
"""Spotter's second pass, at this fraction of the size, finds the targets that are too large for the first."""
_LEAST_SHIFT = 0.1
"""Pixels. To undo a smaller motion would add more blur than it takes away error."""
_SHIFT_STEP = 1 / 32
"""Pixels. Motion is known no better, so one that is a plain shift to within this is undone as one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DetailFrame(SceneFrame):
    """A frame whose `pixels` are (H, W) floats, with the local mean taken away."""

    unit: float
    """Their mean absolute value, by which the network's input is divided."""
    source: Array
    """The frame's pixels as they came."""

    @cached_property
    def shrunk(self) -> "DetailFrame":
        """The frame as a camera with `SHRINK` times fewer pixels along each side would give it."""
        height, width = (max(side // SHRINK, 1) for side in self.pixels.shape)

        def small(pixels: Array) -> Array:
            whole = pixels[: height * SHRINK, : width * SHRINK]
            return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)

        source = grey(self.source)
        source = source if source.dtype == np.uint8 else source.astype(self.pixels.dtype)
        missing = None if self.missing is None else small(self.missing.view(np.uint8)) > 0
        enlarge = np.array([[SHRINK, 0, (SHRINK - 1) / 2], [0, SHRINK, (SHRINK - 1) / 2], [0, 0, 1]])
        return prepare(SceneFrame(small(source), missing, pose=np.linalg.inv(enlarge) @ self.pose))


def prepare(frame: SceneFrame) -> DetailFrame:
    """The work that a frame needs once, however many windows it stands in."""
    values = grey(frame.pixels).astype(np.result_type(frame.pixels.dtype, np.float32))
    span, limit = (255.0, None) if frame.pixels.dtype == np.uint8 else centre(values)
    plane = high_pass(values if limit is None else values.clip(-limit, limit))
    scene = plane if frame.missing is None or frame.missing.all() else plane[~frame.missing]
    unit = math.hypot(cv2.norm(scene, cv2.NORM_L1) / scene.size, LEAST_UNIT * span) or 1.0
    if limit is not None:
        plane = high_pass(values.clip(-LARGEST_INPUT * unit, LARGEST_INPUT * unit))
    return DetailFrame(**vars(replace(frame, pixels=plane)), unit=unit, source=frame.pixels)


def stacked(window: Sequence[DetailFrame]) -> Array:
    """(C, H, W) float32: the middle frame, then that less each neighbour, in the middle frame's unit."""
    middle = len(window) // 2
    own = window[middle]
    planes = np.empty((len(window), *own.pixels.shape), own.pixels.dtype)
    np.multiply(own.pixels, 1 / own.unit, out=planes[0])
    for plane, other in zip(planes[1:], [*window[:middle], *window[middle + 1 :]], strict=True):
        change(own, other, plane)
    return planes.astype(np.float32, copy=False)


def centre(values: Array) -> tuple[float, float | None]:
    """Take the median from `values`, so that a large offset costs no precision and a flat frame is 0.

    Returns the scene's span of levels and, if any pixel lies far outside it, the level to cut spikes at.
    """
    sample = np.sort(values[:: len(values) // 7 + 1, :: values.shape[1] // 7 + 1], axis=None)
    values -= sample[len(sample) // 2]
    span = float(sample[-1 - len(sample) // 16] - sample[len(sample) // 16])
    peak = cv2.norm(values, cv2.NORM_INF)
    if peak <= _SPIKE * span:
        return span, None
    # A median filter leaves about half of a star's peak, and nothing of a lone pixel or line.
    broad = cv2.norm(cv2.medianBlur(values.astype(np.float32, copy=False), 3), cv2.NORM_INF)
    return span, min(max(_SPIKE * span, 2 * broad), peak) or peak


def high_pass(values: Array) -> Array:
    """Take the local mean from `values`, in place."""
    height, width = values.shape
    # Whole blocks take OpenCV's fast way, and the few pixels left over change the mean but little.
    rows, columns = max(height // BLOCK, 1), max(width // BLOCK, 1)
    blocks = values[: rows * BLOCK, : columns * BLOCK]
    mean = cv2.blur(cv2.resize(blocks, (columns, rows), interpolation=cv2.INTER_AREA), (BLOCKS, BLOCKS))
    values -= cv2.resize(mean, (width, height))
    return values


def change(own: DetailFrame, other: DetailFrame, out: Array) -> Array:
    """`own` less `other` with the camera's motion undone, in the unit of `own`. It is written to `out`."""
    np.subtract(own.pixels, aligned(other, own, out), out=out)
    out *= 1 / own.unit
    return out


def aligned(other: SceneFrame, own: SceneFrame, out: Array) -> Array:
    """`other` as the camera of `own` would see it. Where it shows no scene, `own` stands in for it."""
    height, width = own.pixels.shape
    move = other.to(own)[:2]
    shifts = (move - np.eye(2, 3)) @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
    if np.abs(shifts).max() < _LEAST_SHIFT:
        if other.pixels.shape == own.pixels.shape and other.missing is None:
            return other.pixels
        move, shifts = np.eye(2, 3), np.zeros_like(shifts)
    pixels, shift = other.pixels.astype(out.dtype, copy=False), shifts.mean(axis=1)
    out[:] = own.pixels
    if out.dtype == np.float32 and np.abs(shifts.T - shift).max() < _SHIFT_STEP:
        _shift(pixels, np.rint(shift / _SHIFT_STEP) * _SHIFT_STEP, out)
    else:
        cv2.warpAffine(pixels, move, (width, height), out, borderMode=cv2.BORDER_TRANSPARENT)
    if other.missing is not None:
        gaps = cv2.warpAffine(other.missing.view(np.uint8), move, (width, height))
        np.copyto(out, own.pixels, where=gaps > 0)
    return out


def _shift(pixels: Array, shift: Array, out: Array) -> None:
    """Lay `pixels`, moved by x, y, over `out`. This takes a tenth of the time of a warp."""
    left, top = first = np.maximum(np.ceil(shift), 0).astype(int)
    right, bottom = last = np.minimum(np.floor(shift) + pixels.shape[::-1], out.shape[::-1]).astype(int)
    if left < right and top < bottom:
        cv2.getRectSubPix(pixels, last - first, (first + last - 1) / 2 - shift, out[top:bottom, left:right])
