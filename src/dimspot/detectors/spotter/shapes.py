"""Where in the frame the targets of one glimpse lie."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array

_SECOND_BLOB_REACH = 10
"""Pixels from a glimpse's middle within which a further blob is a target too."""
_SECOND_BLOB_LOGIT = 2
"""What such a blob's best pixel must reach, since it has no peak of the finder's to speak for it."""
_TOUCHING = 3
"""Pixels. A box that the frame's edge cuts is drawn no further from it than this."""
_OFF_CENTRE_PENALTY = 100
"""Logits that a pixel loses for each squared side of the glimpse that it lies from the middle."""


class Shape(NamedTuple):
    """One target's pixels and place."""

    region: tuple[slice, slice]
    pixels: Array
    """The target's, within `region`."""
    place: list[float]
    """x, y, w, h, cx, cy."""


def outlines(square: Array, logits: Array, frame: Sequence[int]) -> list[Shape]:
    """The blob in the middle of a glimpse, then those beside it.

    Args:
        square: (3,) the glimpse's centre x, centre y and side, in pixels.
        logits: (S, S) the network's mask over the glimpse.
        frame: The frame's (H, W).
    """
    x, y, side = map(int, square)
    half = side // 2
    left, top, right, bottom = (
        max(x - half, 0),
        max(y - half, 0),
        min(x + half, frame[1]),
        min(y + half, frame[0]),
    )
    if right <= left or bottom <= top:
        return []
    logits = logits if side == len(logits) else cv2.resize(logits, (side, side))
    logits = logits[top - y + half : bottom - y + half, left - x + half : right - x + half]
    distances = np.arange(top - y, bottom - y)[:, None] ** 2 + np.arange(left - x, right - x) ** 2
    seed = np.argmax(np.minimum(logits, 1) - distances * (_OFF_CENTRE_PENALTY / side**2))
    blobs = logits > 0
    blobs.flat[seed] = True
    count, labels, stats, centres = cv2.connectedComponentsWithStats(blobs.view(np.uint8))
    chosen = [labels.flat[seed]]
    if count > 2:
        near = np.hypot(*(centres - (x - left, y - top)).T) <= _SECOND_BLOB_REACH
        chosen += [
            label
            for label in np.unique(labels[logits > _SECOND_BLOB_LOGIT])
            if near[label] and label != chosen[0]
        ]
    places = np.hstack([stats[:, :4], centres]) + np.array([left, top, 0, 0, left, top])
    return [Shape(np.s_[top:bottom, left:right], labels == label, places[label].tolist()) for label in chosen]


def filled(box: Array, frame: Sequence[int], margin: float = 0) -> list[Shape]:
    """The part of a box (x, y, w, h) that is inside a frame of (H, W), if any.

    `margin` is how much wider than their targets the model's boxes are.
    """
    x, y, width, height = box.tolist()
    left, top, right, bottom = max(x, 0), max(y, 0), min(x + width, frame[1]), min(y + height, frame[0])
    if right <= left or bottom <= top:
        return []
    first_row, first_column = min(round(top), frame[0] - 1), min(round(left), frame[1] - 1)
    rows = slice(first_row, max(round(bottom), first_row + 1))
    columns = slice(first_column, max(round(right), first_column + 1))
    pixels = np.ones((rows.stop - rows.start, columns.stop - columns.start), bool)
    centre = _middle(left, right, frame[1], margin), _middle(top, bottom, frame[0], margin)
    return [Shape((rows, columns), pixels, [left, top, right - left, bottom - top, *centre])]


def _middle(low: float, high: float, side: int, margin: float) -> float:
    """Of the target in a box from `low` to `high`, along a frame's `side`.

    The frame's edge cuts off half of the margin beside it, on average, so the target lies nearer that edge.
    """
    cut_low, cut_high = (max(1 - gap / _TOUCHING, 0) for gap in (low, side - high))
    return (low + high - 1) / 2 + (cut_high - cut_low) * min(margin, high - low) / 8
