"""Every metric at once, one frame at a time."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.clutter import ClutterTally, contrast
from dimspot.evaluation.metrics.pixel import MapTally, MaskTally, to_unit
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.metrics.tally import Metrics, Table
from dimspot.evaluation.metrics.target import SCR_EDGES, SIZE_EDGES, PdByBin, match, target_metrics


@dataclass(frozen=True)
class Scores:
    metrics: Metrics
    curves: dict[str, Table]
    """`roc`, `pr`, `pixel_pr`, `pd_by_scr` and `pd_by_size`. One that is not defined has no rows."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What became of one frame's targets."""

    found: Detections
    """The detections that reach the threshold."""
    matches: Array
    """For each of them, the index of its target, or -1 for a false alarm."""
    scr: Array
    """Each target's SCR, or NaN where it is not known."""


def as_one_class(targets: Detections) -> Detections:
    return replace(targets, classes=np.full(len(targets), DEFAULT_CLASS))


def by_class(predicted: Collection[str]) -> bool:
    """Whether a hit must name its target's class: not for a detector that knows only one."""
    return len(predicted) > 1


class Scorer:
    """Keeps counts and boxes, never pixels."""

    def __init__(self, min_score: float, *, probabilities: bool, classes: bool) -> None:
        """With `classes` false, all class names are taken for one."""
        self._min_score, self._probabilities, self._classes = min_score, probabilities, classes
        self._masks, self._maps, self._clutter = MaskTally(), MapTally(), ClutterTally()
        self._boxes, self._sweep = BoxTally(), Sweep(probabilities)
        self._by_scr, self._by_size = PdByBin("scr", SCR_EDGES), PdByBin("size", SIZE_EDGES)
        self._hits = self._detections = self._targets = self._frames = 0

    def add(
        self, truth: Detections, mask: Array | None, prediction: Prediction, image: Array | None = None
    ) -> Outcome:
        """Score one frame, given its (H, W) true `mask` and finite grey `image` where there are such.

        A prediction without a `confidence` map may hold detections below the threshold, for AP and the ROC.
        """
        found = prediction.detections
        if not self._classes:
            truth, found = as_one_class(truth), as_one_class(found)
        if prediction.confidence is None:
            matches = self._sweep.add_detections(truth, found)
            self._boxes.add(truth, found)
            # The best choose first, so their matches do not depend on the others.
            if not (kept := found.scores >= self._min_score).all():
                found, matches = found[kept], matches[kept]
        else:
            tree = self._sweep.add_map(truth, prediction.confidence)
            faint = self._sweep.faint(tree, self._min_score, DEFAULT_CLASS)
            self._boxes.add(truth, Detections.join([found, faint]))
            matches = match(truth, found)

        scr = np.full(len(truth), np.nan)
        if mask is not None:
            self._add_pixels(mask, prediction)
            if image is not None:
                scr = self._add_clutter(truth, mask, image, prediction.score_map)

        hit = np.zeros(len(truth), bool)
        hit[matches[matches >= 0]] = True
        self._by_scr.add(scr, hit)
        self._by_size.add(np.sqrt(truth.boxes[:, 2] * truth.boxes[:, 3]), hit)
        self._hits += int(np.count_nonzero(hit))
        self._detections += len(found)
        self._targets += len(truth)
        self._frames += 1
        return Outcome(found, matches, scr)

    def _add_pixels(self, mask: Array, prediction: Prediction) -> None:
        if prediction.mask is None:
            return
        self._masks.add(mask, prediction.mask)
        if prediction.confidence is None:
            self._maps.add(mask, prediction.mask)
        elif self._probabilities:
            self._maps.add(mask, prediction.confidence)
        else:
            self._maps.add(mask, to_unit(prediction.confidence, self._min_score))

    def _add_clutter(self, truth: Detections, mask: Array, image: Array, output: Array | None) -> Array:
        """Returns each target's SCR in `image`."""
        boxes = truth.boxes.tolist()
        before = [contrast(image, mask, box) for box in boxes]
        if output is not None:
            after = (contrast(output, mask, box) for box in boxes)
            self._clutter.add(image, output, list(zip(before, after, strict=True)))
        return np.array([target.scr for target in before])

    def result(self) -> Scores:
        ap, pr = self._boxes.result()
        metrics = {
            **target_metrics(self._hits, self._detections, self._targets, self._frames),
            **self._sweep.metrics(),
            **ap,
            **self._masks.metrics(),
            **self._maps.metrics(),
            **self._clutter.metrics(),
            "frames": self._frames,
            "targets": self._targets,
        }
        curves = {
            "roc": self._sweep.curve(),
            "pr": pr,
            "pixel_pr": self._maps.curve(),
            "pd_by_scr": self._by_scr.curve(),
            "pd_by_size": self._by_size.curve(),
        }
        return Scores(metrics, curves)
