"""Where in the frame the targets of one glimpse lie."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array

NEAR = 10
"""Pixels from a glimpse's middle within which a further blob is a target too."""
SURE = 2
"""The logit that such a blob must reach."""


class Shape(NamedTuple):
    region: tuple[slice, slice]
    pixels: Array
    """The target's, within `region`."""
    place: list[float]
    """x, y, w, h, cx, cy."""


def outlines(square: Array, logits: Array, frame: Sequence[int]) -> list[Shape]:
    """The blob in the middle of a glimpse, then those beside it. `square` is its centre and side."""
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
    seed = np.argmax(np.minimum(logits, 1) - distances * (100 / side**2))
    blobs = logits > 0
    blobs.flat[seed] = True
    count, labels, stats, centres = cv2.connectedComponentsWithStats(blobs.view(np.uint8))
    chosen = [labels.flat[seed]]
    if count > 2:
        near = np.hypot(*(centres - (x - left, y - top)).T) <= NEAR
        chosen += [label for label in np.unique(labels[logits > SURE]) if near[label] and label != chosen[0]]
    places = np.hstack([stats[:, :4], centres]) + np.array([left, top, 0, 0, left, top])
    return [Shape(np.s_[top:bottom, left:right], labels == label, places[label].tolist()) for label in chosen]


def filled(box: Array, frame: Sequence[int]) -> list[Shape]:
    """The part of a box that is inside the frame, if any."""
    x, y, width, height = box.tolist()
    left, top, right, bottom = max(x, 0), max(y, 0), min(x + width, frame[1]), min(y + height, frame[0])
    if right <= left or bottom <= top:
        return []
    first_row, first_column = min(round(top), frame[0] - 1), min(round(left), frame[1] - 1)
    rows = slice(first_row, max(round(bottom), first_row + 1))
    columns = slice(first_column, max(round(right), first_column + 1))
    pixels = np.ones((rows.stop - rows.start, columns.stop - columns.start), bool)
    place = [left, top, right - left, bottom - top, (left + right - 1) / 2, (top + bottom - 1) / 2]
    return [Shape((rows, columns), pixels, place)]
