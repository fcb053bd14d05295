"""Spotter's training patches. In its input the background is near 0, so targets can be pasted anywhere."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.pixels import fit
from dimspot.spotter.detail import detail
from dimspot.training.data import Loaded, Patches

PASTED_BOXES, PASTED_OUTLINES = 1.0, 0.3
"""Targets pasted into a patch, on average. More points on clutter raise false alarms in new scenes."""
LEAST_CONTRAST = 5
"""Of a pasted target's peak, in deviations of the clutter that it lands on."""
CALM = 12
"""The same over a wider place, where single frames are outlined."""
DECOYS = 0.2
"""The share of patches that show only altered clutter, where single frames are outlined."""
STILL = 0.15
"""The share of patches with boxes that are shown without motion, so that still images work too."""
UNKNOWN = -1
"""In the mask: within the box of a target that has no outline."""
_CODES_PER_UNIT = 22
_VALUES = np.sinh((np.arange(256, dtype=np.float32) - 128) / _CODES_PER_UNIT)


class SpotPatches(Patches):
    """The last channel of a patch is its mask."""

    def __init__(self, *arguments: Any, neighbours: int, outlines: bool, **keywords: Any) -> None:
        super().__init__(*arguments, upright=not outlines, **keywords)
        self._neighbours, self._decoys = neighbours, DECOYS if outlines and not neighbours else 0
        if outlines and not any(frame.mask for frame in self._subset.frames):
            self._decoys = 1  # A borrowed data set with no outlines to teach lends its clutter.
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
        if rng.random() < self._decoys:
            image, truth = self._decoy(item, clutter, rng), Detections.empty()
        else:
            image, truth = self._scene(item, clutter, rng)
        image[..., :-1] = _disturbed(image[..., :-1], rng)
        return self._augment.with_boxes(image, self._table(truth), int(rng.integers(2**31)))

    def _decoy(self, item: Loaded, clutter: Array, rng: Generator) -> Array:
        """Clutter as another scene might hold it: farther away, or with light and dark exchanged."""
        size = np.round(np.multiply(self._shape, np.exp(rng.uniform(0, 0.9)))).astype(int)
        top, left = (clutter[rng.integers(len(clutter))] - size * rng.uniform(0.25, 0.75, 2)).astype(int)
        image, _ = _part(item, top, left, size, size)
        grown = Detections.from_boxes(item.truth.shifted(-left, -top).boxes + np.array([-4, -4, 8, 8]))
        image[grown.to_mask(image.shape)] = image[..., -1] = 0
        image = cv2.resize(image, tuple(self._shape[::-1]), interpolation=cv2.INTER_LINEAR)
        image[..., :-1] *= rng.choice([-1, 1]) * np.exp(rng.uniform(0, 0.6))
        return image

    def _scene(self, item: Loaded, clutter: Array, rng: Generator) -> tuple[Array, Detections]:
        zoom = _zoom(item, rng)
        size = np.round(np.divide(self._shape, zoom)).astype(int)
        top, left = self._corner(item, clutter, rng, size)
        image, truth = _part(item, top, left, size, self._shape)
        # A target's trail in the differences fits in a box that people drew, but not in a tight one.
        tight = self._neighbours and item.mask is not None
        pasted = PASTED_BOXES if item.mask is None else PASTED_OUTLINES
        for _ in range(0 if tight or not self._with_targets else rng.poisson(pasted)):
            truth = self._paste(image, truth, rng)
        if self._neighbours and not tight and rng.random() < STILL:
            image[..., 1:-1] = 0
        return image, truth

    def _paste(self, image: Array, truth: Detections, rng: Generator) -> Detections:
        """Add some frame's target to `image`, if it finds a place where it shows. Returns the new truth."""
        item, _ = self._load(self._with_targets[rng.integers(len(self._with_targets))])
        if (cutout := _cutout(item, rng)) is None:
            return truth
        piece, own = (
            cutout if item.mask is not None or rng.random() < 0.5 else _at_another_range(*cutout, rng)
        )
        shape = np.array(piece.shape[:2])
        if (shape > 0.7 * np.array(image.shape[:2])).any():
            return truth
        top, left = rng.integers(np.array(image.shape[:2]) - shape)
        there, own = image[top : top + shape[0], left : left + shape[1]], own.shifted(left, top)
        overlaps = (2 * np.abs(truth.centres - own.centres) < truth.boxes[:, 2:] + shape[::-1]).all(axis=1)
        peak = np.abs(piece[..., 0]).max()
        gain = max(np.exp(rng.uniform(-0.5, 0.3)), LEAST_CONTRAST * there[..., 0].std() / peak)
        # A lone frame tells a spot from a lamp or a window only by the calm around it.
        around = image[max(top - 16, 0) : top + shape[0] + 16, max(left - 16, 0) : left + shape[1] + 16, 0]
        drowned = gain > 3 or (self._decoys and gain * peak < CALM * around.std())
        if drowned or overlaps.any() or there[..., -1].any():
            return truth
        there[..., :-1] += gain * piece[..., :-1]
        there[..., -1] = piece[..., -1]
        return Detections.join([truth, own.clipped(image.shape)])


def _cutout(item: Loaded, rng: Generator) -> tuple[Array, Detections] | None:
    """One target, faded to 0 at the edges. None where it would bring another, or clutter, along."""
    x, y, w, h = item.truth.boxes[rng.integers(len(item.truth))]
    margin, zoom = 3 + 0.15 * max(w, h), _zoom(item, rng)
    size = np.ceil(np.array([h, w]) + 2 * margin).astype(int)
    piece, own = _part(item, round(y - margin), round(x - margin), size, np.round(size * zoom).astype(int))
    rim = np.r_[piece[[0, -1], :, 0].ravel(), piece[:, [0, -1], 0].ravel()]
    down, across = (
        np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.7 * margin * zoom) for n in piece.shape[:2]
    )
    piece[..., 0] -= np.median(rim)
    piece[..., :-1] *= np.outer(down.clip(max=1), across.clip(max=1))[..., None]
    return (piece, own) if len(own) == 1 and np.abs(piece[..., 0]).max() > 3 * rim.std() + 1e-3 else None


def _at_another_range(piece: Array, own: Detections, rng: Generator) -> tuple[Array, Detections]:
    """The target grows or shrinks, and its box keeps the margin that people gave it."""
    zoom, strength = np.exp(rng.uniform(-1, 0.4)), np.abs(piece[..., 0])
    extent = np.minimum(
        cv2.boundingRect((strength > 0.3 * strength.max()).view(np.uint8))[2:], own.boxes[0, 2:]
    )
    sides, old = own.boxes[0, 2:] + (zoom - 1) * extent, np.array(piece.shape[1::-1])
    new = np.ceil(old * zoom).astype(int)
    right, down = np.maximum(old - new + 1, 0) // 2
    piece = cv2.resize(piece, new.tolist(), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    corner = (own.centres[0] + 0.5) * new / old + (right, down) - sides / 2
    return np.pad(piece, ((down, down), (right, right), (0, 0))), Detections.from_boxes(
        [*corner, *sides], own.classes
    )


def _zoom(item: Loaded, rng: Generator) -> float:
    """Only outlines are resized whole: the margin of a box that people drew does not grow with its target."""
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
