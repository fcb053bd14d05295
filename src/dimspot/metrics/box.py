"""COCO's AP and per-class precision-recall curves: the figures of pycocotools, for all frames at once."""

from collections.abc import Sequence

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.metrics.tally import Metrics, Table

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
        true_frames, frames = _frame_numbers(self._truth), _frame_numbers(self._found)
        order = np.argsort(-found.scores, kind="stable")
        precision = np.empty((len(IOUS), len(classes), len(RECALLS)))
        for number, name in enumerate(classes):
            targets, rows = np.flatnonzero(truth.classes == name), order[(found.classes == name)[order]]
            hits = _hits(truth.boxes[targets], true_frames[targets], found.boxes[rows], frames[rows])
            precision[:, number] = [_precision(row, len(targets)) for row in hits]
        curves = {
            "class": np.repeat(classes, len(RECALLS)).tolist(),
            "recall": np.tile(RECALLS, len(classes)).tolist(),
            "precision": precision[0].ravel().tolist(),
        }
        means = precision.mean(axis=(1, 2))
        return {"ap": float(means.mean()), "ap50": float(means[0]), "ap75": float(means[5])}, curves


def _frame_numbers(frames: Sequence[Detections]) -> Array:
    return np.repeat(np.arange(len(frames)), [len(frame.scores) for frame in frames])


def _hits(targets: Array, true_frames: Array, boxes: Array, frames: Array) -> Array:
    """(IoUs, N) whether each of `boxes`, best first, takes a target: the free one that it overlaps most.

    Frames do not affect each other, so one step serves the nth best box of every frame.
    """
    hits, free = np.zeros((len(IOUS), len(boxes)), bool), np.ones((len(IOUS), len(targets)), bool)
    by_frame = np.argsort(frames, kind="stable")
    counts = np.bincount(frames, minlength=true_frames[-1] + 1)
    first, counts = (counts.cumsum() - counts)[true_frames], counts[true_frames]
    targets, boxes = _corners(targets), _corners(boxes[by_frame])
    for rank in range(counts.max()):
        target = np.flatnonzero(counts > rank)
        box = first[target] + rank
        iou = _iou(targets.take(target, axis=1), boxes.take(box, axis=1))
        near = np.flatnonzero(iou >= IOUS[0])
        # Of equal overlaps, pycocotools takes the last.
        near = near[np.lexsort((-near, -iou[near], box[near]))]
        level, pair = np.nonzero((iou[near] >= IOUS[:, None]) & free[:, target[near]])
        best = np.diff(box[near][pair] * len(IOUS) + level, prepend=-1) != 0
        level, pair = level[best], near[pair[best]]
        hits[level, by_frame[box[pair]]], free[level, target[pair]] = True, False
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
