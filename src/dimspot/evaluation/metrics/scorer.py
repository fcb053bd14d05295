"""Every metric at once, one frame at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.detector import Prediction
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.metrics.clutter import ClutterTally, contrast
from dimspot.evaluation.metrics.crowds import crowd_pixels, in_crowd
from dimspot.evaluation.metrics.outline import outline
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
    """What became of one frame's targets and detections."""

    truth: Detections
    found: Detections
    """The detections that reach the threshold and do not fall on a crowd, with the labels' class names."""
    matches: Array
    """For each of them, the index of its target, or -1 for a false alarm."""
    scr: Array
    """Each target's SCR, or NaN where it is not known."""
    by_class: bool
    """Whether a hit had to name its target's class."""


def as_one_class(targets: Detections) -> Detections:
    """The same targets, all of the default class."""
    return replace(targets, classes=np.full(len(targets), DEFAULT_CLASS))


def paired(
    classes: Mapping[str, str] | None, truth: Detections, found: Detections, crowds: Detections
) -> tuple[Detections, Detections, Detections]:
    """The three in one set of class names. `classes` is `Classes.names`: None makes all classes one."""
    if classes is None:
        return as_one_class(truth), as_one_class(found), as_one_class(crowds)
    names = np.array([classes.get(name, name) for name in found.classes.tolist()], np.str_)
    return truth, replace(found, classes=names), crowds


class Scorer:
    """Every metric of a detector, from one frame at a time. It keeps counts and boxes, never pixels.

    Args:
        min_score: The detector's threshold.
        probabilities: Whether its scores run from 0 to 1.
        classes: The labels' name for each predicted class, from `pair_classes`. None takes all for one.
    """

    def __init__(self, min_score: float, *, probabilities: bool, classes: Mapping[str, str] | None) -> None:
        self._min_score, self._probabilities, self._classes = min_score, probabilities, classes or None
        self._masks, self._maps, self._clutter = MaskTally(), MapTally(), ClutterTally()
        self._boxes, self._sweep = BoxTally(), Sweep(probabilities)
        self._by_scr, self._by_size = PdByBin("scr", SCR_EDGES), PdByBin("size", SIZE_EDGES)
        self._hits = self._detections = self._targets = self._frames = 0

    def add(
        self,
        truth: Detections,
        mask: Array | None,
        prediction: Prediction,
        image: Array | None = None,
        crowds: Detections | None = None,
        ignored: Array | None = None,
    ) -> Outcome:
        """Score one frame.

        Args:
            truth: The labelled targets.
            mask: (H, W) the labelled mask, or None where the labels are boxes or points.
            prediction: Without a `confidence` map, it may hold detections below the threshold, for AP.
            image: (H, W) the frame's finite grey levels, for SCR.
            crowds: Regions in which a detection is no false alarm. One of the class "" holds for every class.
            ignored: (H, W) further pixels that no pixel metric counts.
        """
        targets, found, crowds = paired(
            self._classes, truth, prediction.detections, crowds or Detections.empty()
        )
        if prediction.confidence is None:
            matches = self._sweep.add_detections(targets, found, crowds)
            self._boxes.add(targets, found, crowds)
            # The best choose first, so their matches do not depend on the others.
            kept = found.scores >= self._min_score
        else:
            tree = self._sweep.add_map(targets, prediction.confidence, crowds)
            faint = self._sweep.faint(tree, self._min_score, DEFAULT_CLASS)
            self._boxes.add(targets, Detections.join([found, faint]), crowds)
            matches, kept = match(targets, found), np.ones(len(found), bool)
        kept &= (matches >= 0) | ~in_crowd(crowds, found.centres, found.classes)
        found, matches = (found if self._classes else prediction.detections)[kept], matches[kept]

        self._add_pixels(truth, mask, prediction, crowds, ignored)
        scr = np.full(len(truth), np.nan)
        if image is not None:
            scr = self._add_clutter(truth, mask, image, prediction.score_map)

        hit = np.isin(np.arange(len(truth)), matches)
        self._by_scr.add(scr, hit)
        self._by_size.add(np.sqrt(truth.boxes[:, 2] * truth.boxes[:, 3]), hit)
        self._hits += int(np.count_nonzero(hit))
        self._detections += len(found)
        self._targets += len(truth)
        self._frames += 1
        return Outcome(truth, found, matches, scr, self._classes is not None)

    def _add_pixels(
        self,
        truth: Detections,
        mask: Array | None,
        prediction: Prediction,
        crowds: Detections,
        ignored: Array | None,
    ) -> None:
        if prediction.mask is None:
            return
        shape = prediction.mask.shape
        mask = truth.to_mask(shape) if mask is None else mask
        if crowds:
            ignored = crowd_pixels(crowds, truth, shape) | (False if ignored is None else ignored)
        self._masks.add(mask, prediction.mask, ignored)
        if prediction.confidence is None:
            self._maps.add(mask, prediction.mask, ignored)
        elif self._probabilities:
            self._maps.add(mask, prediction.confidence, ignored)
        else:
            self._maps.add(mask, to_unit(prediction.confidence, self._min_score), ignored)

    def _add_clutter(
        self, truth: Detections, mask: Array | None, image: Array, output: Array | None
    ) -> Array:
        """Returns each target's SCR in `image`."""
        pixels, boxes = outline(image, truth) if mask is None else (mask, truth.boxes.tolist())
        before = [contrast(image, pixels, box) for box in boxes]
        if output is not None:
            after = (contrast(output, pixels, box) for box in boxes)
            self._clutter.add(image, output, list(zip(before, after, strict=True)))
        return np.array([target.scr for target in before])

    def result(self) -> Scores:
        """The metrics and curves of all frames so far."""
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
