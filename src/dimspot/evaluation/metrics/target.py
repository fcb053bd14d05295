"""Matching detections to targets by the distance between centres."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.tally import Metrics, Table, ratio

MATCH_DISTANCE = 3.0
"""Pixels, as in the infrared benchmarks."""
SCR_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 20)
SIZE_EDGES = (0, 2, 3, 4, 6, 8, 12, 16, 32, 64)
"""Of the square root of a target's box area, in pixels."""
LARGEST_RATIO, LARGEST_EXTRA = 3, 32
"""A hit's longer side is at most this many times its target's, plus this many pixels."""
_PAIRS_AT_ONCE = 2**14
"""Bounds the memory that a frame with many targets and many detections takes."""


def near_pairs(targets: Array, boxes: Array, centres: Array) -> tuple[Array, Array]:
    """The indices (target, detection) of every pair that could match: by detection, then nearest first.

    A detection's centre must lie inside the ellipse that fits the target's box, with each half-axis at least
    `MATCH_DISTANCE`. A blob far larger than the target is clutter, wherever its centre falls.
    """
    halves, sides = targets[:, 2:] / 2, np.maximum(boxes[:, 2], boxes[:, 3])
    middles, reaches = targets[:, :2] + halves - 0.5, np.maximum(halves, MATCH_DISTANCE)
    largest = LARGEST_RATIO * targets[:, 2:].max(axis=1, keepdims=True) + LARGEST_EXTRA
    pairs, step = [], _PAIRS_AT_ONCE // max(len(boxes), 1) + 1
    for start in range(0, max(len(targets), 1), step):
        part = slice(start, start + step)
        across, down = (centres.T[:, None] - middles.T[:, part, None]) / reaches.T[:, part, None]
        distance = np.hypot(across, down)
        target, detection = ((distance < 1) & (sides <= largest[part])).nonzero()
        pairs.append((target + start, distance[target, detection], detection))
    target, distance, detection = map(np.concatenate, zip(*pairs, strict=True))
    order = np.lexsort((target, distance, detection))
    return target[order], detection[order]


def match(truth: Detections, found: Detections) -> Array:
    """The index of each detection's target, or -1. Best score first, each takes the nearest free one."""
    order = (-found.scores).argsort(kind="stable")
    targets, ranks = near_pairs(truth.boxes, found.boxes[order], found.centres[order])
    matches, taken = [-1] * len(found), set()
    wanted, named = truth.classes.tolist(), found.classes.tolist()
    for target, detection in zip(targets.tolist(), order[ranks].tolist(), strict=True):
        if target not in taken and matches[detection] < 0 and wanted[target] == named[detection]:
            matches[detection] = target
            taken.add(target)
    return np.array(matches, int)


class PdByBin:
    """The share of targets found, by some measure of each. The last bin has no upper end."""

    def __init__(self, name: str, edges: Sequence[int]) -> None:
        self._name, self._edges = name, edges
        self._values: list[float] = []
        self._found: list[bool] = []

    def add(self, values: Array, found: Array) -> None:
        """A value of NaN is not known."""
        self._values += values.tolist()
        self._found += found.tolist()

    def curve(self) -> Table:
        """One row per bin that holds a target, at its lower edge."""
        labels = [f"{low} to {high}" for low, high in pairwise(self._edges)] + [f"{self._edges[-1]} and up"]
        targets, found = (
            np.histogram(values, [*self._edges, np.inf])[0]
            for values in (self._values, np.compress(self._found, self._values))
        )
        rows = np.flatnonzero(targets)
        return {
            self._name: [self._edges[row] for row in rows.tolist()],
            "range": [labels[row] for row in rows],
            "targets": targets[rows].tolist(),
            "pd": (found[rows] / targets[rows]).tolist(),
        }


def target_metrics(hits: int, detections: int, targets: int, frames: int) -> Metrics:
    """F1, precision, recall and false alarms per frame, from counts over all frames."""
    return {
        "target_f1": ratio(2 * hits, targets + detections),
        "target_precision": ratio(hits, detections or targets),
        "target_recall": ratio(hits, targets),
        "false_alarms_per_frame": ratio(detections - hits, frames),
    }
