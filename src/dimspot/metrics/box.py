"""COCO's AP and per-class precision-recall curves, by pycocotools."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dimspot.detections import Array, Detections
from dimspot.metrics.tally import Metrics, Table

MAX_DETECTIONS = 100
"""Per frame and class, as in COCO."""


class BoxTally:
    def __init__(self) -> None:
        self._truth: list[Detections] = []
        self._found: list[Detections] = []

    def add(self, truth: Detections, found: Detections) -> None:
        order = np.argsort(-found.scores, kind="stable")
        best = [order[found.classes[order] == name][:MAX_DETECTIONS] for name in np.unique(found.classes)]
        self._truth.append(truth)
        self._found.append(found[np.concatenate([order[:0], *best])])

    def result(self) -> tuple[Metrics, Table]:
        """AP, AP50 and AP75, and the curve at IoU 0.5 of each class that has a label."""
        classes = np.unique(Detections.join(self._truth).classes).tolist()
        if not classes:
            return dict.fromkeys(("ap", "ap50", "ap75")), {"class": [], "recall": [], "precision": []}
        precision = self._precision(classes)
        recalls = np.linspace(0, 1, precision.shape[1])
        curves = {
            "class": np.repeat(classes, len(recalls)).tolist(),
            "recall": np.tile(recalls, len(classes)).tolist(),
            "precision": precision[0].T.ravel().tolist(),
        }
        means = precision.mean(axis=(1, 2))
        return {"ap": float(means.mean()), "ap50": float(means[0]), "ap75": float(means[5])}, curves

    def _precision(self, classes: list[str]) -> Array:
        """(IoU 0.5 to 0.95, recall 0 to 1, class)."""
        with contextlib.redirect_stdout(io.StringIO()):
            coco = COCOeval(_coco(self._truth, classes), _coco(self._found, classes), "bbox")
            coco.params.areaRng, coco.params.maxDets = [[0, np.inf]], [MAX_DETECTIONS]
            coco.evaluate()
            coco.accumulate()
        # pycocotools adds an epsilon to each denominator, which keeps a perfect score from being 1.
        return coco.eval["precision"][..., 0, 0].round(12)


def _coco(frames: Sequence[Detections], classes: list[str]) -> COCO:
    """Built directly, because `loadRes` fails where there are no detections."""
    ids = {name: number for number, name in enumerate(classes)}
    rows = (
        {"image_id": image, "category_id": ids[name], "bbox": box, "area": box[2] * box[3], "score": score}
        for image, frame in enumerate(frames)
        for box, score, name in zip(frame.boxes.tolist(), frame.scores.tolist(), frame.classes, strict=True)
        if name in ids
    )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(frames))],
        "categories": [{"id": number} for number in ids.values()],
        # From 1: pycocotools takes a match with id 0 for no match.
        "annotations": [row | {"id": number, "iscrowd": 0} for number, row in enumerate(rows, 1)],
    }
    coco.createIndex()
    return coco
