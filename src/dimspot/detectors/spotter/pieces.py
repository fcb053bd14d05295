"""Parts of frames, and targets cut out of them. They add up, as spotter's input has a background near 0."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.training.data import TrainingFrame

UNKNOWN = -1
"""In the mask: within the box of a target that has no outline."""
ZOOMED, ZOOMS = 0.45, (-0.4, 0.55)
"""The share of outlined parts that are resized, and the range of the factor's logarithm."""
LOG_RANGE = (-1, 0.4)
"""The range of the logarithm of the factor by which a boxed target is resized: mostly, it moves away."""
LEAST_PEAK = 3
"""Of a target that is cut out, in deviations of the clutter on its rim."""
_GLOW = 4
"""Pixels around a target's box that may still show it."""
_CODES_PER_UNIT = 22
"""Of asinh, so that a byte spans 170 units either way in steps of under 5%."""
_VALUES = np.sinh((np.arange(256, dtype=np.float32) - 128) / _CODES_PER_UNIT)


class Piece(NamedTuple):
    """A part of a frame, with its mask and its targets."""

    planes: Array
    """(H, W, C)."""
    mask: Array
    truth: Detections


def quantised(planes: Array) -> Array:
    """One byte a value. Boxes need no finer levels, so more frames fit in memory."""
    return (np.arcsinh(planes) * _CODES_PER_UNIT + 128.5).clip(0, 255).astype(np.uint8, order="C")


def zoom_for(frame: TrainingFrame, rng: Generator) -> float:
    """Only outlines are resized whole: the margin of a box that people drew does not grow with its target."""
    return np.exp(rng.uniform(*ZOOMS)) if frame.mask is not None and rng.random() < ZOOMED else 1


def part(frame: TrainingFrame, corner: Sequence[int], size: Array, shape: Sequence[int] | Array) -> Piece:
    """`size` (H, W) pixels, resized to `shape`, with the targets whose middles lie in them."""
    (top, left), truth = corner, frame.truth.shifted(-corner[1], -corner[0])
    planes = _cut(frame.planes, top, left, size)
    if frame.mask is None:
        mask = truth.to_mask(planes.shape) * np.float32(UNKNOWN)
    else:
        mask = _cut(frame.mask, top, left, size)[..., 0]
    truth = truth[((truth.centres > -0.5) & (truth.centres < size[::-1] - 0.5)).all(axis=1)].clipped(
        mask.shape
    )
    if tuple(size) == tuple(shape):
        return Piece(planes, mask, truth)
    boxes = truth.boxes * np.tile(np.divide(shape, size)[::-1], 2)
    return Piece(
        _resized(planes, shape), _resized(mask, shape)[..., 0], Detections.from_boxes(boxes, truth.classes)
    )


def clutter_part(frame: TrainingFrame, corner: Sequence[int], size: Array, shape: Sequence[int]) -> Array:
    """The same part's planes, with its targets blanked."""
    planes = _cut(frame.planes, corner[0], corner[1], size)
    boxes = frame.truth.shifted(-corner[1], -corner[0]).boxes + np.multiply(_GLOW, (-1, -1, 2, 2))
    planes[Detections.from_boxes(boxes).to_mask(planes.shape)] = 0
    return _resized(planes, shape)


def _cut(source: Array, top: int, left: int, size: Array) -> Array:
    """(H, W, C) float32, with zeros beyond the frame."""
    known = np.atleast_3d(source)[max(top, 0) : max(top + size[0], 0), max(left, 0) : max(left + size[1], 0)]
    result = np.zeros((*size, known.shape[2]), np.float32)
    if known.size:
        values = cv2.LUT(known, _VALUES) if known.dtype == np.uint8 else known
        result[max(-top, 0) :, max(-left, 0) :][: known.shape[0], : known.shape[1]] = np.atleast_3d(values)
    return result


def _resized(planes: Array, shape: Sequence[int] | Array, method: int = cv2.INTER_LINEAR) -> Array:
    return np.atleast_3d(cv2.resize(planes, (int(shape[1]), int(shape[0])), interpolation=method))


def cutout(frame: TrainingFrame, rng: Generator) -> Piece | None:
    """One target, faded to 0 at the edges. None where it would bring another, or clutter, along."""
    x, y, w, h = frame.truth.boxes[rng.integers(len(frame.truth))]
    margin, zoom = 3 + 0.15 * max(w, h), zoom_for(frame, rng)
    size = np.ceil(np.array([h, w]) + 2 * margin).astype(int)
    piece = part(frame, (round(y - margin), round(x - margin)), size, np.round(size * zoom).astype(int))
    planes, own = piece.planes, piece.planes[..., 0]
    rim = np.sort(np.concatenate([own[0], own[-1], own[:, 0], own[:, -1]]))
    down, across = (np.minimum(np.arange(n), np.arange(n)[::-1]) / (0.7 * margin * zoom) for n in own.shape)
    own -= rim[len(rim) // 2]
    planes *= np.outer(np.minimum(down, 1), np.minimum(across, 1))[..., None]
    if len(piece.truth) != 1 or np.abs(own).max() <= LEAST_PEAK * rim.std() + 1e-3:
        return None
    return piece if frame.mask is not None or rng.random() < 0.5 else _at_another_range(piece, rng)


def _at_another_range(piece: Piece, rng: Generator) -> Piece:
    """The target grows or shrinks, and its box keeps the margin that people gave it."""
    zoom, strength = np.exp(rng.uniform(*LOG_RANGE)), np.abs(piece.planes[..., 0])
    sides, old = piece.truth.boxes[0, 2:], np.array(strength.shape[::-1])
    extent = np.minimum(cv2.boundingRect((strength > 0.3 * strength.max()).view(np.uint8))[2:], sides)
    sides, new = sides + (zoom - 1) * extent, np.ceil(old * zoom).astype(int)
    right, down = (np.maximum(old - new + 1, 0) // 2).tolist()
    planes = _resized(piece.planes, new[::-1], cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    planes = _cut(planes, -down, -right, np.add(new[::-1], (2 * down, 2 * right)))
    corner = (piece.truth.centres[0] + 0.5) * new / old + (right, down) - sides / 2
    truth = Detections.from_boxes([*corner, *sides], piece.truth.classes)
    return Piece(planes, truth.to_mask(planes.shape) * np.float32(UNKNOWN), truth)
