"""From a lone frame to the input of a one-stage network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.networks.detail import BLOCK, BLOCKS, LEAST_UNIT, centre
from dimspot.detectors.spotter.detector import STRIDE
from dimspot.pixels import fit, grey
from dimspot.pixels.stream import SceneFrame, scene_frames
from dimspot.pixels.tiles import pad_to_stride

WHITE = 255
DETAIL_FLOOR, LEVEL_FLOOR = LEAST_UNIT * WHITE, 10
"""The least unit of each channel, in grey levels. Without one, a smooth scene's ripples pass for targets."""
DARK_RATIO = 1.5
"""Of the SIRST and IRSTD-1k training images, about 1% pass for black-hot at this, and most once inverted."""
LEAST_DARK = 3
"""In the detail's units. Smudges on an empty sky are fainter, and SIRST's training targets are stronger."""
_MOST_SPANS = 200
"""No pixel is stretched to more than this many times `WHITE`, so that levels fit in 16-bit floats."""


@dataclass(frozen=True)
class StillInputs:
    """What a one-stage network sees: the frame less its local mean, in units of the mean distance from that.

    Training cuts patches from the grey levels, and `exposure.normalised` repeats this on each, in torch.
    """

    level: bool = False
    """Whether a second channel holds the frame less its whole mean, in units of its deviation."""
    before: ClassVar[int] = 0
    after: ClassVar[int] = 0
    size: ClassVar[None] = None

    def planes(self, frame: SceneFrame) -> Array:
        """(channels, H, W) float32. Missing pixels count towards neither unit."""
        scene = None if frame.missing is None or frame.missing.all() else (~frame.missing).view(np.uint8)
        return self._normalised(grey_levels(frame.pixels), scene)

    def of_frames(self, window: Sequence[Array]) -> Array:
        """(H, W, 1) the `grey_levels` of one stored frame, with its missing pixels filled."""
        (frame,) = scene_frames(window, camera=False)
        return grey_levels(frame.pixels)[..., None]

    def finish(self, planes: Array) -> Array:
        """(H, W, channels) the network's input, from any part of (H, W, 1) grey levels."""
        return np.moveaxis(self._normalised(planes[..., 0].astype(np.float32), None), 0, 2)

    def _normalised(self, levels: Array, scene: Array | None) -> Array:
        """This overwrites `levels`."""
        others = []
        if self.level:
            mean, deviation = (each.item() for each in cv2.meanStdDev(levels, mask=scene))
            others.append((levels - mean) / math.hypot(deviation, LEVEL_FLOOR))
        detail = np.subtract(levels, _local_mean(levels), out=levels)
        count = levels.size if scene is None else np.count_nonzero(scene)
        detail *= 1 / math.hypot(cv2.norm(detail, cv2.NORM_L1, scene) / count, DETAIL_FLOOR)
        return np.stack([detail, *others]) if others else detail[None]


def looks_black_hot(detail: Array) -> bool:
    """Whether the strongest small spot in (H, W) `detail` is dark, by a margin, and is no lone dead pixel."""

    def extremes(plane: Array) -> tuple[float, float]:
        spots = cv2.blur(plane, (3, 3))
        spots -= cv2.blur(plane, (11, 11))
        return cv2.minMaxLoc(spots)[:2]

    darkest, brightest = extremes(detail)
    return (
        -darkest > max(DARK_RATIO * brightest, LEAST_DARK)
        and -extremes(cv2.medianBlur(detail, 3))[0] > brightest
    )


def _local_mean(levels: Array) -> Array:
    """Unlike `detail.high_pass`, it repeats the frame's edge, as a patch that reaches past the frame does."""
    whole = pad_to_stride(levels, STRIDE)
    blocks = cv2.resize(whole, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA)
    means = cv2.blur(blocks, (BLOCKS, BLOCKS), borderType=cv2.BORDER_REPLICATE)
    return fit(cv2.resize(means, whole.shape[::-1]), levels.shape)


def grey_levels(pixels: Array) -> Array:
    """(H, W) float32 from a finite frame of any type.

    An 8-bit frame keeps its levels. Any other is stretched until most of its scene spans 0 to `WHITE`, and
    its targets may lie far outside that.
    """
    values = grey(pixels).astype(np.result_type(pixels.dtype, np.float32), order="C")
    if pixels.dtype == np.uint8:
        return values
    span, limit = centre(values)
    if limit is not None:
        values, span = values.clip(-limit, limit), max(span, limit / _MOST_SPANS)
    return (values / (span or 1) * WHITE + WHITE / 2).astype(np.float32, copy=False)
