"""From the maps of a one-stage network to targets."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from dimspot.detections import Array

CELL = 4
"""Presence and class are given once for each square of this side."""
LEAST_PRESENCE, REACH = 0.15, 2
"""Outlines are read only within REACH cells of a presence above this, since only there were they trained."""
_NEAR = np.ones((2 * REACH + 1,) * 2, np.uint8)


class Maps(NamedTuple):
    """The graph's outputs for one frame."""

    presence: Array
    """(H / 4, W / 4) the probability that a cell holds part of a target."""
    outline: Array
    """(H, W) logits."""
    classes: Array | None = None
    """(classes, H / 4, W / 4) probabilities, where there are several."""


class Blob(NamedTuple):
    """One target."""

    rows: Array
    columns: Array
    """With `rows`, its pixels."""
    score: float
    """The greatest presence among its cells."""
    classes: Array | None
    """(classes,) the probabilities of that cell, where there are several."""


def blobs(maps: Maps, shape: Sequence[int]) -> Iterator[Blob]:
    """The 8-connected blobs of positive outline logits that lie near a presence, in a frame of (H, W)."""
    presence = maps.presence[: -(-shape[0] // CELL), : -(-shape[1] // CELL)]
    outline, present = maps.outline[: shape[0], : shape[1]], presence > LEAST_PRESENCE
    if not present.any():
        return
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(present.view(np.uint8), _NEAR))
    for region, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        logits = outline[top * CELL : (top + height) * CELL, left * CELL : (left + width) * CELL]
        near = (regions[top : top + height, left : left + width] == region).repeat(CELL, 0).repeat(CELL, 1)
        for rows, columns in _connected((logits > 0) & near[: len(logits), : logits.shape[1]]):
            rows, columns = rows + top * CELL, columns + left * CELL
            best = presence[rows // CELL, columns // CELL].argmax()
            cell = rows[best] // CELL, columns[best] // CELL
            classes = None if maps.classes is None else maps.classes[:, *cell]
            yield Blob(rows, columns, float(presence[cell]), classes)


def _connected(mask: Array) -> Iterator[tuple[Array, Array]]:
    """The rows and columns of each blob's pixels."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for label, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        rows, columns = np.nonzero(labels[top : top + height, left : left + width] == label)
        yield rows + top, columns + left
