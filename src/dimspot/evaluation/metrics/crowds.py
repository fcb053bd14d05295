"""Crowds: labelled regions in which a detection that hits no target is no false alarm either."""

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.target import MATCH_DISTANCE
from dimspot.io.labels import ANY_CLASS


def in_crowd(crowds: Detections, centres: Array, classes: Array | None = None) -> Array:
    """(N,) whether each of (N, 2) `centres` lies in a crowd: one of its own class, if `classes` is given."""
    inside = np.zeros(len(centres), bool)
    for box, name in zip(crowds.boxes, crowds.classes, strict=True):
        offsets = centres + 0.5 - box[:2]
        own = True if classes is None or name == ANY_CLASS else classes == name
        inside |= ((offsets >= 0) & (offsets <= box[2:])).all(axis=1) & own
    return inside


def crowd_pixels(crowds: Detections, truth: Detections, shape: tuple[int, ...]) -> Array:
    """(H, W) the pixels that no pixel metric counts: the crowds, less the surroundings of each target."""
    grown = truth.boxes + MATCH_DISTANCE * np.array([-1, -1, 2, 2])
    return crowds.to_mask(shape) & ~Detections.from_boxes(grown).to_mask(shape)
