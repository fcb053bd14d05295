"""A small picture of a frame's scene, by which it is compared with other frames."""

import math
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels import fit, grey
from dimspot.pixels.order import median, quantile

LARGEST_SIDE = 600
"""Frames are halved until they are no larger."""
DROPPED_ROWS = 0.02
"""Sensors drop a row now and then. Frames whose sides differ by a greater share show different scenes."""
LEVELS_PER_UNIT = 12
"""Grey levels of the picture for each mean deviation of the detail. Bright stars saturate."""
THUMBNAIL = 24
CUT_OVER_NOISE, CUT_OVER_CONTRAST = 4.0, 0.15
"""At a cut, thumbnails differ by these multiples of their noise and of their contrast, whatever the gain."""
CODEC_NOISE = 0.2
"""The least noise of an 8-bit thumbnail. Compression smooths the grain away, and moves whole blocks."""
_GRAIN = np.random.default_rng(0).standard_normal((192, 192), np.float32)


class _Thumbnail(NamedTuple):
    levels: Array
    """About their median."""
    contrast: float

    @classmethod
    def of(cls, smooth: Array) -> "_Thumbnail":
        sides = [min(THUMBNAIL, side) for side in smooth.shape[::-1]]
        levels = cv2.resize(smooth, sides, interpolation=cv2.INTER_AREA)
        levels -= median(levels)
        return cls(levels, median(np.abs(levels)))


class View:
    """The scene's detail, less stuck pixels and stripes, on a scale that gain and offset do not change."""

    def __init__(self, frame: Array, missing: Array | None, last: "View | None") -> None:
        """`frame` takes the size of the `last` view's, if that is nearly its own."""
        if last and np.abs(np.divide(frame.shape[:2], last.shape) - 1).max() <= DROPPED_ROWS:
            frame, missing = fit(frame, last.shape), None if missing is None else fit(missing, last.shape)
        self.shape: tuple[int, ...] = frame.shape[:2]
        levels = grey(frame)
        if levels.dtype not in (np.uint8, np.uint16):  # About a level of its own, so that float32 is enough.
            levels = (levels - median(levels[::16, ::16])).astype(np.float32)
        self.may_be_compressed = levels.dtype == np.uint8
        self._halvings = max(int(np.ceil(np.log2(max(self.shape) / LARGEST_SIDE))), 0)
        self._missing, self._sample = missing, levels[:: len(levels) // 32 + 1].astype(np.float32)
        self._smooth = _smoothed(levels, self._halvings)

    @cached_property
    def _detail(self) -> Array:
        return _high_pass(self._smooth)

    @cached_property
    def _gain(self) -> float:
        return LEVELS_PER_UNIT / max(cv2.norm(self._detail, cv2.NORM_L1) / self._detail.size, 1e-30)

    @cached_property
    def picture(self) -> Array:
        """(h, w) in 8 bits, about 128."""
        return cv2.addWeighted(self._detail, self._gain, self._detail, 0, 128, dtype=cv2.CV_8U)

    @cached_property
    def _thumbnail(self) -> "_Thumbnail":
        return _Thumbnail.of(self._smooth)

    def to_frame(self, motion: Array) -> Array:
        """A (3, 3) motion in the view's pixels, in those of the frame."""
        return motion * [[1, 1, self.scale], [1, 1, self.scale], [1, 1, 1]]

    @property
    def scale(self) -> float:
        """The frame's pixels for each of the view's."""
        return 2.0**self._halvings

    @property
    def outline(self) -> Array:
        """(3, 4) x, y, 1 of the view's corners."""
        height, width = self.picture.shape
        return np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])

    def jump_from(self, last: "View") -> Array:
        """The shift x, y that makes `last` most like this view. The pattern's own, none, is left out."""
        size = np.array([cv2.getOptimalDFTSize(side * 5 // 4) for side in self.picture.shape])
        planes = np.zeros((2, *size), np.float32)
        planes[:, : len(self.picture), : self.picture.shape[1]] = np.subtract(
            [self.picture, last.picture], 128.0
        )
        product = cv2.mulSpectrums(cv2.dft(planes[0]), cv2.dft(planes[1]), 0, conjB=True)
        likeness = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        likeness[np.ix_(range(-2, 3) % size[0], range(-2, 3) % size[1])] = 0
        peak = np.unravel_index(likeness.argmax(), likeness.shape)
        return ((peak + size // 2) % size - size // 2)[::-1]

    def near_gaps(self, reach: int) -> Array:
        """(h, w) booleans: within `reach` of the view's edge or of a missing pixel, which do not move."""
        gaps = np.zeros(self.picture.shape, np.uint8)
        if self._missing is not None:
            gaps = cv2.resize(self._missing * np.uint8(255), gaps.shape[::-1], interpolation=cv2.INTER_AREA)
        square = np.ones((2 * reach + 1,) * 2, np.uint8)
        return cv2.dilate(gaps, square, borderType=cv2.BORDER_CONSTANT, borderValue=255) > 127

    @cached_property
    def _grain(self) -> float:
        """The deviation of what differs from pixel to pixel: noise, and the sensor's fixed pattern."""
        steps = np.abs(np.diff(self._sample, 2, axis=1))
        return float(np.minimum(steps, quantile(steps, 0.9)).mean()) / 1.85 if steps.size else 0.0

    def grain_strength(self) -> float:
        """The strength of a strong corner in a picture of nothing but this frame's grain."""
        detail = _high_pass(_smoothed(_GRAIN, min(self._halvings, 2))) / 2 ** max(self._halvings - 2, 0)
        strengths = cv2.cornerMinEigenVal(detail * (self._grain * self._gain / 255), 7)
        return max(quantile(strengths, 0.99), 1e-7)

    def likeness(self, points: Array, other: "View", places: Array, side: int) -> Array:
        """(N,) the correlation of squares at (N, 2) `points` with those at `places` in `other`."""
        ours, theirs = _squares(self.picture, points, side), _squares(other.picture, places, side)
        return np.vecdot(ours, theirs) / np.sqrt(np.vecdot(ours, ours) * np.vecdot(theirs, theirs) + 1)

    def resembles(self, last: "View", motion: Array) -> bool:
        """Whether this may show the scene of `last`, moved by the (3, 3) `motion`, at another gain."""
        old, new = last._thumbnail, self._thumbnail
        if not np.array_equal(motion, np.eye(3)):
            moved = self._smooth.copy()
            cv2.warpAffine(
                last._smooth, motion[:2], moved.shape[::-1], moved, borderMode=cv2.BORDER_TRANSPARENT
            )
            old = _Thumbnail.of(moved)
        cell = max(math.sqrt(math.prod(self.shape) / new.levels.size), 1)
        noise = max(self._grain / cell, last._grain / cell, CODEC_NOISE * self.may_be_compressed)
        # Both ways, since a flat frame is any other at a gain of 0.
        for source, target in ((old, new), (new, old)):
            gain = min(max(target.contrast / max(source.contrast, 1e-30), 1 / 4), 4)
            difference = median(np.abs(target.levels - gain * source.levels))
            if difference > CUT_OVER_NOISE * noise + CUT_OVER_CONTRAST * target.contrast:
                return False
        return True


def _squares(picture: Array, centres: Array, side: int) -> Array:
    """(N, pixels) every second pixel of the squares at (N, 2) `centres`, less each one's mean."""
    steps = np.arange(0, side, 2, dtype=np.float32) - side // 2
    x, y = centres[:, :1] + np.tile(steps, len(steps)), centres[:, 1:] + steps.repeat(len(steps))
    squares = cv2.remap(picture, x, y, cv2.INTER_LINEAR).astype(np.float32)
    return squares - cv2.reduce(squares, 1, cv2.REDUCE_AVG)


def _smoothed(levels: Array, halvings: int) -> Array:
    """The median takes stuck pixels and cosmic rays away, and leaves stars, which the optics have spread."""
    levels = cv2.medianBlur(np.ascontiguousarray(levels), 3).astype(np.float32)
    for _ in range(halvings):
        levels = cv2.pyrDown(levels)
    return levels if halvings else cv2.GaussianBlur(levels, (5, 5), 1)


def _high_pass(smooth: Array) -> Array:
    detail = smooth - cv2.blur(smooth, (17, 17))
    detail -= cv2.reduce(detail, 0, cv2.REDUCE_AVG)
    detail -= cv2.reduce(detail, 1, cv2.REDUCE_AVG)
    return detail
