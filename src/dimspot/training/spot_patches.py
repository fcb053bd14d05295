"""Spotter's training patches. In its input the background is near 0, so targets can be pasted anywhere."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.pixels import fit
from dimspot.spotter.detail import detail
from dimspot.training.data import Loaded, Patches

PASTED = 1.0
"""Targets pasted into a patch, on average."""
LEAST_CONTRAST = 5
"""Of a pasted target's peak, in deviations of the clutter that it lands on."""
STILL = 0.15
"""The share of patches with boxes that are shown without motion, so that still images work too."""
UNKNOWN = -1
"""In the mask: within the box of a target that has no outline."""
_CODES_PER_UNIT = 22
_VALUES = np.sinh((np.arange(256, dtype=np.float32) - 128) / _CODES_PER_UNIT)


class SpotPatches(Patches):
    """The last channel of a patch is its mask."""

    def __init__(self, *arguments: Any, neighbours: int, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._neighbours = neighbours
        self._with_targets = [at for at, frame in enumerate(self._subset.frames) if frame.boxes]

    def _read(self, index: int) -> Loaded:
        sample = self._subset.sample(index, self._neighbours, self._neighbours)
        planes = detail([fit(frame, sample.frame.shape) for frame in sample.window])
        image = np.moveaxis(planes, 0, 2)
        if sample.frame.mask:
            return Loaded([image.astype(np.float16, order="C")], [], sample.truth, sample.mask)
        # Boxes need no fine levels, so twice as many frames fit in memory.
        codes = (np.arcsinh(image) * _CODES_PER_UNIT + 128.5).clip(0, 255).astype(np.uint8, order="C")
        return Loaded([codes], [], sample.truth, None)

    def _cut(self, item: Loaded, clutter: Array, rng: Generator) -> tuple[Array, Array]:
        zoom = _zoom(item, rng)
        size = np.round(np.divide(self._shape, zoom)).astype(int)
        top, left = self._corner(item, clutter, rng, size)
        image, truth = _part(item, top, left, size, self._shape)
        # A target's trail in the differences fits in a box that people drew, but not in a tight one.
        tight = self._neighbours and item.mask is not None
        for _ in range(0 if tight or not self._with_targets else rng.poisson(PASTED)):
            truth = self._paste(image, truth, rng)
        image[..., :-1] = _disturbed(image[..., :-1], rng)
        if self._neighbours and not tight and rng.random() < STILL:
            image[..., 1:-1] = 0
        return self._augment.with_boxes(image, self._table(truth), int(rng.integers(2**31)))

    def _paste(self, image: Array, truth: Detections, rng: Generator) -> Detections:
        item, _ = self._load(self._with_targets[rng.integers(len(self._with_targets))])
        x, y, w, h = item.truth.boxes[rng.integers(len(item.truth))]
        margin = 3 + 0.15 * max(w, h)
        size = np.ceil(np.array([h, w]) + 2 * margin).astype(int)
        zoom = _zoom(item, rng)
        shape = np.round(size * zoom).astype(int)
        if (shape > 0.6 * np.array(image.shape[:2])).any():
            return truth
        piece, own = _part(item, round(y - margin), round(x - margin), size, shape)
        top, left = rng.integers(np.array(image.shape[:2]) - shape)
        own = own.shifted(left, top)
        there = image[top : top + shape[0], left : left + shape[1]]
        apart = np.abs(truth.centres - (left + shape[1] / 2, top + shape[0] / 2))
        if (
            len(own) != 1
            or there[..., -1].any()
            or (2 * apart < truth.boxes[:, 2:] + shape[::-1]).all(1).any()
        ):
            return truth
        rim = np.r_[piece[[0, -1], :, 0].ravel(), piece[:, [0, -1], 0].ravel()]
        fade = [
            np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.7 * margin * zoom), 1) for n in shape
        ]
        piece[..., 0] -= np.median(rim)
        light = piece[..., :-1] * np.outer(*fade)[..., None]
        peak = np.abs(light[..., 0]).max()
        # A target that its own scene's clutter drowns would bring that clutter along.
        if peak < 3 * rim.std() + 1e-3:
            return truth
        gain = max(np.exp(rng.uniform(-0.5, 0.3)), LEAST_CONTRAST * there[..., 0].std() / peak)
        if gain > 3:
            return truth
        there[..., :-1] += gain * light
        there[..., -1] = piece[..., -1]
        return Detections.join([truth, own])


def _zoom(item: Loaded, rng: Generator) -> float:
    """People draw a box with a margin that does not grow with the target, so only outlines are resized."""
    return np.exp(rng.uniform(-0.35, 0.35)) if item.mask is not None and rng.random() < 0.35 else 1


def _part(item: Loaded, top: int, left: int, size: Array, shape: Any) -> tuple[Array, Detections]:
    """`size` (H, W) pixels and their mask, resized to `shape`, with the targets whose middles lie in them."""
    source = item.frames[0]
    rows, columns = np.s_[max(top, 0) : top + size[0], max(left, 0) : left + size[1]]
    known = source[rows, columns]
    image = np.zeros((*size, source.shape[2] + 1), np.float32)
    inside = image[rows.start - top :, columns.start - left :][: known.shape[0], : known.shape[1]]
    inside[..., :-1] = _VALUES[known] if item.mask is None else known
    truth = item.truth.shifted(-left, -top)
    if item.mask is None:
        image[..., -1] = UNKNOWN * truth.to_mask(image.shape)
    else:
        inside[..., -1] = item.mask[rows, columns]
    truth = truth[((truth.centres > -0.5) & (truth.centres < size[::-1] - 0.5)).all(axis=1)].clipped(
        image.shape
    )
    if tuple(size) != tuple(shape):
        image = cv2.resize(image, (int(shape[1]), int(shape[0])))
    return image, Detections.from_boxes(truth.boxes * np.tile(np.divide(shape, size)[::-1], 2), truth.classes)


def _disturbed(planes: Array, rng: Generator) -> Array:
    """As another camera, or a scene with more or less clutter elsewhere, would show it."""
    planes = planes * np.float32(np.exp(rng.uniform(-0.35, 0.35)))
    draw = rng.random()
    if planes.shape[2] > 1:  # Time may run backwards.
        return planes[..., [0, *range(planes.shape[2] - 1, 0, -1)]] if draw < 0.5 else planes
    if draw < 0.15:
        return planes + rng.uniform(0.1, 0.6) * rng.standard_normal(planes.shape, np.float32)
    if draw < 0.3:  # Blurred or sharpened.
        return planes + rng.uniform(-0.6, 0.6) * (planes - cv2.GaussianBlur(planes, (3, 3), 0)[..., None])
    return planes
