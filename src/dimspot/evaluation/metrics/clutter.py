"""Signal-to-clutter ratio, its gain, and the background suppression factor."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.tally import Metrics
from dimspot.pixels.ring import SCR_MARGIN


class Contrast(NamedTuple):
    """A target against its local background. NaN where the frame holds no pixel of one or the other."""

    signal: float
    deviation: float

    @property
    def scr(self) -> float:
        if self.deviation:
            return self.signal / self.deviation
        return math.inf if self.signal else 0.0


def surroundings(box: Sequence[float], shape: Sequence[int]) -> tuple[tuple[slice, slice], Array, Array]:
    """A window of a frame around `box`, and in that window the box and the box grown by `SCR_MARGIN`."""
    x, y = (max(int(corner) - SCR_MARGIN - 1, 0) for corner in box[:2])
    right, bottom = (start + int(side) + 2 * SCR_MARGIN + 4 for start, side in ((x, box[2]), (y, box[3])))
    size = max(min(bottom, shape[0]) - y, 0), max(min(right, shape[1]) - x, 0)
    filled = Detections.from_boxes(box).shifted(-x, -y).to_mask(size)
    kernel = np.ones((2 * SCR_MARGIN + 1,) * 2, np.uint8)
    grown = cv2.dilate(filled.view(np.uint8), kernel).view(bool) if filled.any() else filled
    return np.s_[y:bottom, x:right], filled, grown


def contrast(image: Array, mask: Array, box: Sequence[float]) -> Contrast:
    """Of the target whose pixels are those of the (H, W) `mask` inside `box`, in the (H, W) `image`."""
    region, filled, grown = surroundings(box, image.shape)
    pixels = image[region].astype(np.float64)
    target = filled & mask[region]
    around = grown & ~target
    if not target.any() or not around.any():
        return Contrast(math.nan, math.nan)
    # About one of its own pixels, so that a flat background has a deviation of exactly 0.
    pixels -= pixels[around][0]
    background = pixels[around]
    return Contrast(abs(float(pixels[target].mean() - background.mean())), float(background.std()))


class ClutterTally:
    """Medians of SCRG and local BSF over targets, and of BSF over frames.

    An output with no deviation is counted. It ranks above every number if the target survives in it, and
    as 0 if not. A median that is infinite is None.
    """

    def __init__(self) -> None:
        self._values: dict[str, list[float]] = {"scrg": [], "bsf": [], "bsf_local": []}
        self._flat_frames = self._flat_backgrounds = 0

    def add(self, image: Array, output: Array, targets: Sequence[tuple[Contrast, Contrast]]) -> None:
        """`targets` holds each target's contrast in the (H, W) `image` and in the (H, W) `output`."""
        (range_in, spread_in), (range_out, spread_out) = _spread(image), _spread(output)
        self._flat_frames += not range_out
        if range_in:
            self._values["bsf"].append(spread_in / spread_out if range_out else 0)
        for before, after in targets:
            self._flat_backgrounds += after.deviation == 0
            if 0 < before.scr < math.inf:
                self._values["scrg"].append(after.scr / before.scr)
                scaled = before.deviation / range_in * range_out
                # With no deviation the output's SCR is infinite or 0, and so is its BSF.
                self._values["bsf_local"].append(scaled / after.deviation if after.deviation else after.scr)

    def metrics(self) -> Metrics:
        medians = {
            key: float(np.median(values)) if values else math.inf for key, values in self._values.items()
        }
        used = any(self._values.values()) or self._flat_frames or self._flat_backgrounds
        return {key: value if math.isfinite(value) else None for key, value in medians.items()} | {
            "flat_backgrounds": self._flat_backgrounds if used else None,
            "flat_maps": self._flat_frames if used else None,
        }


def _spread(image: Array) -> tuple[float, float]:
    """An image's range, and its deviation once it is scaled to run from 0 to 1."""
    image = image.astype(np.result_type(image.dtype, np.float32), copy=False)
    low, high = float(image.min()), float(image.max())
    return high - low, cv2.meanStdDev(image - low)[1].item() / (high - low) if high > low else 0.0
