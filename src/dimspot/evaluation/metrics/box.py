"""COCO's AP and each class's precision-recall curve, from pycocotools."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.tally import Metrics, Table
from dimspot.io.labels import ANY_CLASS

MAX_DETECTIONS = 100
"""Per frame and class, as in COCO."""
RECALLS = np.linspace(0, 1, 101)


class BoxTally:
    """Keeps each frame's boxes, for pycocotools to score."""

    def __init__(self) -> None:
        self._frames: list[tuple[Detections, Detections, Detections]] = []

    def add(self, truth: Detections, found: Detections, crowds: Detections | None = None) -> None:
        """Add one frame. A crowd of the class `ANY_CLASS` holds for every class."""
        if len(found) > MAX_DETECTIONS:
            order = np.argsort(-found.scores, kind="stable")
            best = [order[found.classes[order] == name][:MAX_DETECTIONS] for name in np.unique(found.classes)]
            found = found[np.concatenate(best)]
        self._frames.append((truth, found, crowds or Detections.empty()))

    @property
    def classes(self) -> list[str]:
        """Those that have a label, sorted."""
        return sorted({name for truth, _, _ in self._frames for name in truth.classes.tolist()})

    def result(self) -> tuple[Metrics, Table]:
        """AP, AP50 and AP75, and the curve at IoU 0.5 of each class that has a label."""
        if not (classes := self.classes):
            return dict.fromkeys(("ap", "ap50", "ap75")), {"class": [], "recall": [], "precision": []}
        # pycocotools adds an epsilon to each denominator, which would leave a perfect score just under 1.
        precision = self.evaluated(classes).eval["precision"][..., 0, 0].round(14)
        curves = {
            "class": np.repeat(classes, len(RECALLS)).tolist(),
            "recall": np.tile(RECALLS, len(classes)).tolist(),
            "precision": precision[0].T.ravel().tolist(),
        }
        return average_precisions(precision), curves

    def evaluated(self, classes: list[str]) -> COCOeval:
        """pycocotools' matches and curves for `classes`, over boxes of every size."""
        labels, detections = [], []
        for image, (truth, found, crowds) in enumerate(self._frames):
            for category, name in enumerate(classes):
                place = {"image_id": image, "category_id": category}
                labels += _rows(truth, [name], place | {"iscrowd": 0})
                labels += _rows(crowds, [name, ANY_CLASS], place | {"iscrowd": 1})
                detections += _rows(found, [name], place)
        with redirect_stdout(io.StringIO()):
            scorer = COCOeval(*(self._coco(rows, len(classes)) for rows in (labels, detections)), "bbox")
            scorer.params.areaRng, scorer.params.maxDets = [[0, np.inf]], [MAX_DETECTIONS]
            scorer.evaluate()
            scorer.accumulate()
        return scorer

    def _coco(self, rows: list[dict[str, Any]], classes: int) -> COCO:
        # From 1, since pycocotools takes a match with id 0 for no match.
        for number, row in enumerate(rows, 1):
            row["id"] = number
        coco: Any = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(self._frames))],
            "categories": [{"id": category} for category in range(classes)],
            "annotations": rows,
        }
        coco.createIndex()
        return coco


def _rows(targets: Detections, classes: list[str], fields: dict[str, int]) -> list[dict[str, Any]]:
    columns = zip(targets.boxes.tolist(), targets.scores.tolist(), targets.classes.tolist(), strict=True)
    return [
        {"bbox": box, "area": abs(box[2] * box[3]), "score": score, **fields}
        for box, score, name in columns
        if name in classes
    ]


def average_precisions(precision: Array) -> Metrics:
    """AP, AP50 and AP75 from precisions whose first axis is COCO's ten IoUs, 0.5 to 0.95."""
    means = precision.reshape(len(precision), -1).mean(axis=1)
    return {"ap": float(means.mean()), "ap50": float(means[0]), "ap75": float(means[5])}
