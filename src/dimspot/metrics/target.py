"""Matching detections to targets by the distance between centres."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.metrics.tally import Metrics, Table, ratio

MATCH_DISTANCE = 3.0
"""Pixels."""
SCR_EDGES = (0, 1, 2, 3, 4, 6, 8, 12, 20)
SIZE_EDGES = (0, 2, 3, 4, 6, 8, 12, 16, 32, 64)
"""Of the square root of a target's box area, in pixels."""


def near_pairs(targets: Array, boxes: Array, centres: Array) -> tuple[Array, Array]:
    """The indices (target, detection) of every pair that could match: by detection, then nearest first.

    A detection's centre must lie inside the ellipse that fits the target's box, with each half-axis at least
    `MATCH_DISTANCE`. A blob far larger than the target is clutter, wherever its centre falls.
    """
    sides = boxes[:, 2:].max(axis=1)
    pairs = [np.empty((3, 0))]
    for index, box in enumerate(targets):
        middle, reach = box[:2] + box[2:] / 2 - 0.5, np.maximum(box[2:] / 2, MATCH_DISTANCE)
        distance = np.hypot(*((centres - middle) / reach).T)
        near = np.flatnonzero((distance < 1) & (sides <= 3 * box[2:].max() + 32))
        pairs.append(np.stack([np.full(len(near), index), distance[near], near]))
    table = np.hstack(pairs)
    target, _, detection = table[:, np.lexsort(table)].astype(int)
    return target, detection


def match(truth: Detections, found: Detections) -> Array:
    """The index of each detection's target, or -1. Best score first, each takes the nearest free one."""
    order = np.argsort(-found.scores, kind="stable")
    targets, ranks = near_pairs(truth.boxes, found.boxes[order], found.centres[order])
    matches, free = np.full(len(found), -1), np.ones(len(truth), bool)
    for target, detection in zip(targets, order[ranks], strict=True):
        if free[target] and matches[detection] < 0 and truth.classes[target] == found.classes[detection]:
            matches[detection], free[target] = target, False
    return matches


class PdByBin:
    """The share of targets found, by some measure of each. The last bin has no upper end."""

    def __init__(self, name: str, edges: Sequence[int]) -> None:
        self._name, self._edges = name, edges
        self._targets, self._found = np.zeros((2, len(edges)), int)

    def add(self, values: Array, found: Array) -> None:
        known = ~np.isnan(values)
        bins = np.searchsorted(self._edges, values[known], "right") - 1
        np.add.at(self._targets, bins, 1)
        np.add.at(self._found, bins, found[known])

    def curve(self) -> Table:
        """One row per bin that holds a target, at its lower edge."""
        labels = [f"{low} to {high}" for low, high in pairwise(self._edges)] + [f"{self._edges[-1]} and up"]
        rows = np.flatnonzero(self._targets)
        return {
            self._name: [self._edges[row] for row in rows.tolist()],
            "range": [labels[row] for row in rows],
            "targets": self._targets[rows].tolist(),
            "pd": (self._found[rows] / self._targets[rows]).tolist(),
        }


def target_metrics(hits: int, detections: int, targets: int, frames: int) -> Metrics:
    return {
        "target_f1": ratio(2 * hits, targets + detections),
        "target_precision": ratio(hits, detections or targets),
        "target_recall": ratio(hits, targets),
        "false_alarms_per_frame": ratio(detections - hits, frames),
    }
