"""From frames to a network's input. Training and detection both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.filters.contrast import lcm
from dimspot.pixels import grey

LIMIT = 6.0
"""Inputs lie between -LIMIT and LIMIT."""
CONTRAST_REACH = 13
"""How far the contrast channel looks, in pixels."""


class Levels(NamedTuple):
    """A frame's median, and its pixels' mean distance from it."""

    centre: float
    spread: float


def levels(frame: Array) -> Levels:
    step = max(1, int(np.sqrt(frame.size / 20_000)))
    centre = float(np.median(frame[::step, ::step]))
    # Over every pixel, so that the only target on a flat frame counts.
    strips = np.array_split(frame, 1 + frame.size // 2**20)
    total = sum(np.abs(_less(strip, centre)).sum(dtype=np.float64) for strip in strips)
    return Levels(centre, float(total) / frame.size or 1.0)


def _less(frame: Array, centre: float) -> Array:
    return np.subtract(frame, centre, dtype=np.result_type(frame.dtype, np.float32))


@dataclass(frozen=True)
class Inputs:
    """What a network sees.

    Each frame is measured against its own levels and compressed by asinh. Bit depth, offset and gain then
    make no difference, and neither a saturated star nor a hot pixel drowns a dim target.
    """

    colour: bool = False
    after: int = 0
    """Later frames, stacked after the frame's own channels."""
    contrast: bool = False
    """Whether the last channel is the frame's local contrast map."""
    size: int | None = None
    """The side of the square that frames are resized to."""

    def convert(self, frame: Array) -> Array:
        """The frame as grey or RGB, at the network's size."""
        if not (self.colour and frame.shape[2:] == (3,)):
            frame = grey(frame)
        if self.size is None:
            return frame
        if frame.dtype not in (np.uint8, np.float32):
            frame = frame.astype(np.float64 if frame.itemsize > 2 else np.float32)
        shrinks = min(frame.shape[:2]) > self.size
        method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        return cv2.resize(frame, (self.size, self.size), interpolation=method)

    def stack(self, frames: Sequence[Array], frame_levels: Sequence[Levels]) -> Array:
        """(H, W, channels) float32 from the same part of converted frames, given the whole frames' levels."""
        scaled = [
            np.arcsinh(_less(frame, centre) / spread).clip(-LIMIT, LIMIT).astype(np.float32, copy=False)
            for frame, (centre, spread) in zip(frames, frame_levels, strict=True)
        ]
        planes = [plane for s in scaled for plane in [s] * (3 if self.colour and s.ndim == 2 else 1)]
        if self.contrast:
            # LCM is a ratio of brightnesses, so it takes the frame with its median at 1.
            brightness = 1 + grey(scaled[0]) / (LIMIT + 1)
            planes.append(4 * np.log(lcm(brightness)))
        return np.dstack(planes)
