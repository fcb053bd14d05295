"""Patches for a spotter that learns outlines, or that sees the temporal normaliser's planes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.datasets.augment import Photometric
from dimspot.datasets.subset import Subset
from dimspot.detections import Array, Detections
from dimspot.training.data import TrainingFrame
from dimspot.training.patches import Patch, Patches

UNKNOWN = -1
"""In the mask: within the box of a target that has no outline."""
ZOOMED, LOG_ZOOM = 0.45, (-0.4, 0.55)
"""The share of outlined patches that are resized, and the range of the factor's logarithm."""
GAIN, TEXTURE = (0.7, 1.4), 0.3
"""See `Photometric`."""


class Part(NamedTuple):
    """A part of a frame, with its mask and its targets."""

    planes: Array
    """(H, W, C)."""
    mask: Array
    truth: Detections


class SpotterPatches(Patches):
    """The last channel of a patch is its mask."""

    def __init__(self, subset: Subset, *, outlines: bool, **keywords: Any) -> None:
        super().__init__(subset, upright=not outlines, **keywords)
        # Noise or blur would have to agree between a frame and its differences, so only lone frames get any.
        self._photometric = Photometric(GAIN, texture=0 if self._inputs.after else TEXTURE)

    def _read(self, index: int) -> TrainingFrame:
        frame = super()._read(index)
        return frame if self._subset.frames[index].mask else replace(frame, mask=None)

    def _cut(self, frame: TrainingFrame, clutter: Array, rng: Generator) -> Patch:
        # The margin of a box that people drew does not grow with its target, so only outlines are resized.
        zoom = np.exp(rng.uniform(*LOG_ZOOM)) if frame.mask is not None and rng.random() < ZOOMED else 1
        size = np.round(np.divide(self._shape, zoom)).astype(int).tolist()
        planes, mask, truth = part(
            frame, self._corner(frame, clutter, rng, np.array(size)), size, self._shape
        )
        if self._inputs.after and rng.random() < 0.5:  # Time may run backwards.
            planes = planes.take([0, *range(planes.shape[2] - 1, 0, -1)], axis=2)
        image = cv2.merge([self._photometric(planes, rng), mask])
        return self._mirror.with_boxes(image, self._table(truth), rng)


def part(frame: TrainingFrame, corner: Sequence[int], size: Sequence[int], shape: Sequence[int]) -> Part:
    """A part of `size` (H, W) at `corner` (y, x), resized to `shape`, with the targets centred in it."""
    (top, left), truth = corner, frame.truth.shifted(-corner[1], -corner[0])

    def cut(source: Array) -> Array:
        return zero_padded(source[top : top + size[0], left : left + size[1]].astype(np.float32), size)

    mask = truth.to_mask(size) * np.float32(UNKNOWN) if frame.mask is None else cut(frame.mask)
    planes, mask = (cv2.resize(each, (shape[1], shape[0])) for each in (cut(frame.planes), mask))
    inside = ((truth.centres > -0.5) & (truth.centres < np.subtract(size[::-1], 0.5))).all(axis=1)
    boxes = truth[inside].clipped(size).boxes * np.tile(np.divide(shape, size)[::-1], 2)
    return Part(np.atleast_3d(planes), mask, Detections.from_boxes(boxes, truth.classes[inside]))


def zero_padded(image: Array, shape: Sequence[int]) -> Array:
    """(H, W, ...) with zeros below and on the right up to `shape`, as detection pads a frame."""
    return cv2.copyMakeBorder(
        image, 0, shape[0] - len(image), 0, shape[1] - image.shape[1], cv2.BORDER_CONSTANT
    )
