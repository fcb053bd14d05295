"""COCO's AP and per-class precision-recall curves: the figures of pycocotools, for all frames at once."""

from collections.abc import Sequence

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.tally import Metrics, Table

MAX_DETECTIONS = 100
"""Per frame and class, as in COCO."""
IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


class BoxTally:
    def __init__(self) -> None:
        self._truth: list[Detections] = []
        self._found: list[Detections] = []

    def add(self, truth: Detections, found: Detections) -> None:
        if len(found) > MAX_DETECTIONS:
            order = np.argsort(-found.scores, kind="stable")
            best = [order[found.classes[order] == name][:MAX_DETECTIONS] for name in np.unique(found.classes)]
            found = found[np.concatenate(best)]
        self._truth.append(truth)
        self._found.append(found)

    def result(self) -> tuple[Metrics, Table]:
        """AP, AP50 and AP75, and the curve at IoU 0.5 of each class that has a label."""
        truth, found = Detections.join(self._truth), Detections.join(self._found)
        classes = sorted(set(truth.classes.tolist()))
        if not classes:
            return dict.fromkeys(("ap", "ap50", "ap75")), {"class": [], "recall": [], "precision": []}
        true_kinds, kinds = _kinds(truth, classes), _kinds(found, classes)
        order = np.argsort(-found.scores, kind="stable")
        order = order[kinds[order] >= 0]
        true_groups, groups = (
            np.repeat(np.arange(len(frames)), [len(frame.scores) for frame in frames]) * len(classes) + own
            for frames, own in ((self._truth, true_kinds), (self._found, kinds))
        )
        hits = _hits(truth.boxes, true_groups, found.boxes, groups, order)
        precision = np.empty((len(IOUS), len(classes), len(RECALLS)))
        for kind, count in enumerate(np.bincount(true_kinds)):
            own = hits.take(order[kinds[order] == kind], axis=1)
            precision[:, kind] = [_precision(row, count) for row in own]
        curves = {
            "class": np.repeat(classes, len(RECALLS)).tolist(),
            "recall": np.tile(RECALLS, len(classes)).tolist(),
            "precision": precision[0].ravel().tolist(),
        }
        means = precision.mean(axis=(1, 2))
        return {"ap": float(means.mean()), "ap50": float(means[0]), "ap75": float(means[5])}, curves


def _kinds(targets: Detections, classes: Sequence[str]) -> Array:
    """The place of each target's class among the sorted `classes`, or -1."""
    places = np.searchsorted(classes, targets.classes)
    return np.where(np.take(classes, places, mode="clip") == targets.classes, places, -1)


def _hits(targets: Array, true_groups: Array, boxes: Array, groups: Array, order: Array) -> Array:
    """(IoUs, N) whether each box, in `order`, takes a target: the free one of its group that fits best.

    A group is one class in one frame. One step serves the nth best box of every group.
    """
    hits, free = np.zeros((len(IOUS), len(boxes)), bool), np.ones((len(IOUS), len(targets)), bool)
    order = order[np.argsort(groups[order], kind="stable")]
    first, stop = (np.searchsorted(groups[order], true_groups, side) for side in ("left", "right"))
    targets, boxes, counts = _corners(targets), _corners(boxes), stop - first
    for rank in range(counts.max()):
        target = np.flatnonzero(counts > rank)
        box = order[first[target] + rank]
        iou = _iou(targets.take(target, axis=1), boxes.take(box, axis=1))
        near = np.flatnonzero(iou >= IOUS[0])
        # Of equal overlaps, pycocotools takes the last.
        near = near[np.lexsort((-near, -iou[near], box[near]))]
        level, pair = np.nonzero((iou[near] >= IOUS[:, None]) & free[:, target[near]])
        best = np.diff(box[near][pair] * len(IOUS) + level, prepend=-1) != 0
        level, pair = level[best], near[pair[best]]
        hits[level, box[pair]], free[level, target[pair]] = True, False
    return hits


def _corners(boxes: Array) -> Array:
    """(5, N) left, top, right, bottom and area."""
    x, y, w, h = boxes.T
    return np.stack([x, y, x + w, y + h, w * h])


def _iou(first: Array, second: Array) -> Array:
    width, height = np.maximum(np.minimum(first[2:4], second[2:4]) - np.maximum(first[:2], second[:2]), 0)
    shared = width * height
    return shared / np.maximum(first[4] + second[4] - shared, 1e-300)


def _precision(hits: Array, targets: int) -> Array:
    """The best precision at each of `RECALLS` or more, from whether each box, best first, is a hit."""
    ranks = np.flatnonzero(hits) + 1
    found = np.arange(1, len(ranks) + 1)
    best = np.maximum.accumulate((found / ranks)[::-1])[::-1]
    return np.append(best, 0)[np.searchsorted(found / targets, RECALLS)]
