"""Scoring a detector on the whole frames of a split."""

import copy
import statistics
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from dimspot.datasets.store import Frame
from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import DEFAULT_CLASS, Array
from dimspot.detector import Detector, MapDetector, Prediction
from dimspot.errors import DimspotError
from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.classes import Classes, pair_classes
from dimspot.evaluation.metrics.scorer import Outcome, Scorer, Scores
from dimspot.io.progress import track
from dimspot.io.regions import covered
from dimspot.pixels.missing import grey_scene

T = TypeVar("T")

LOWER_IS_BETTER = frozenset({"fa", "mae", "false_alarms_per_frame"})
LEAST_BOX_SCORE = 0.01
"""The probability down to which boxes are listed, so that AP and the ROC reach past the threshold."""


@dataclass(frozen=True)
class Evaluation(Scores):
    breakdown: Breakdown
    """Every mistake, crops, and the figures by class and by clip."""
    notes: list[str]
    """How the classes were paired, where that is not plain."""
    latency_ms: float
    """The median time for one frame's prediction."""


def evaluate(
    detector: Detector,
    subset: Subset,
    title: str,
    *,
    rename: Mapping[str, str] | None = None,
    ignore_classes: bool = False,
) -> Evaluation:
    """All metrics and curves of a detector, at its `min_score`.

    Args:
        detector: It gets each clip as an ordered stream, as in `dimspot detect`.
        subset: The frames to score.
        title: The heading of the progress bar.
        rename: The labels' name for each of the detector's classes that is called otherwise.
        ignore_classes: Whether to take all classes for one.
    """
    classes = classes_of(detector, subset, rename, ignore_classes)
    scorer = Scorer(detector.min_score, probabilities=detector.probabilities, classes=classes.names)
    breakdown, times = Breakdown(), []
    for sample, prediction, seconds in predictions(detector, subset, title):
        outcome, image = score_sample(scorer, sample, prediction)
        frame = sample.frame
        breakdown.add(frame.clip, None if _is_still(subset, frame) else frame.index, outcome, image)
        times.append(seconds)
    scores = scorer.result()
    return Evaluation(scores.metrics, scores.curves, breakdown, classes.notes, 1e3 * statistics.median(times))


def classes_of(
    detector: Detector, subset: Subset, rename: Mapping[str, str] | None = None, ignore_classes: bool = False
) -> Classes:
    """Pair a detector's classes with a data set's. A score map names no class, whatever it is called."""
    if isinstance(detector, MapDetector):
        return pair_classes([DEFAULT_CLASS], subset.dataset.classes, None, ignore_classes)
    try:
        return pair_classes(detector.classes, subset.dataset.classes, rename, ignore_classes)
    except DimspotError as error:
        raise DimspotError(f"{detector.name} on {subset.dataset.folder.name}: {error}") from None


def score_sample(scorer: Scorer, sample: Sample, prediction: Prediction) -> tuple[Outcome, Array]:
    """Add one of `predictions` to `scorer`. Returns its outcome and the frame's (H, W) grey levels."""
    image = grey_scene(sample.window[0])
    mask = sample.mask if sample.frame.mask and not sample.frame.grown else None
    return scorer.add(sample.truth, mask, prediction, image, sample.crowds, sample.ignored), image


def predictions(detector: Detector, subset: Subset, title: str) -> Iterator[tuple[Sample, Prediction, float]]:
    """Each sample, its prediction and the seconds that took. Boxes reach below the detector's threshold."""
    if not len(subset):
        raise DimspotError(
            f"{subset.dataset.folder} has no labelled frame in this split, so {detector.name} cannot be "
            "scored. Add labelled clips, or plant targets with `inject:`."
        )
    require_neighbours(detector.name, max(detector.before, detector.after), subset)
    threshold = detector.min_score
    lowered = detector.probabilities and not isinstance(detector, MapDetector)
    if lowered:
        detector = copy.copy(detector)
        detector.min_score = min(threshold, LEAST_BOX_SCORE)
    for sample, prediction, seconds in track(_streamed(detector, subset), title, len(subset)):
        if lowered and prediction.score_map is not None:
            prediction = replace(prediction, mask=prediction.score_map >= threshold)
        yield sample, _outside(prediction, sample.ignored), seconds


def require_neighbours(name: str, reach: int, subset: Subset) -> None:
    """Refuse a data set that skipped frames which the detector `name` would see in `detect`.

    Args:
        name: For the message.
        reach: How many frames before and after each one the detector looks at.
        subset: The frames that it is to be trained or scored on.
    """
    clips = subset.dataset.clips
    spans = {clip: range(min(frames), max(frames) + 1) for clip, frames in clips.items()}
    for frame in subset.frames if reach else ():
        stored, near = clips[frame.clip], range(frame.index - reach, frame.index + reach + 1)
        alone = len(stored) == 1 and not _is_still(subset, frame)
        if alone or any(index in spans[frame.clip] and index not in stored for index in near):
            dataset = subset.dataset.folder.name
            raise DimspotError(
                f"{name} looks at {reach} frame{'s' * (reach > 1)} on each side, but the data set {dataset} "
                f"skipped those around frame {frame.index} of {frame.clip}, so its scores would not be those "
                f"of `detect`. Give datasets.{dataset} `neighbours: {reach}` in params.yaml."
            )


def _is_still(subset: Subset, frame: Frame) -> bool:
    return frame.index == 0 and len(subset.dataset.clips[frame.clip]) == 1


def _streamed(detector: Detector, subset: Subset) -> Iterator[tuple[Sample, Prediction, float]]:
    for stream in subset.streams(detector.before, detector.after):
        reading: list[float] = []
        working: list[float] = []
        results = _timed(detector.predict_sequence(_timed(stream.frames, reading)), working)
        for prediction, sample in zip(results, stream.samples, strict=True):
            yield sample, prediction, working.pop() - sum(reading)
            reading.clear()


def _timed(items: Iterable[T], seconds: list[float]) -> Iterator[T]:
    """Append to `seconds` how long each item took to come."""
    start = time.perf_counter()
    for item in items:
        seconds.append(time.perf_counter() - start)
        yield item
        start = time.perf_counter()


def _outside(prediction: Prediction, ignored: Array | None) -> Prediction:
    """What `detect --ignore` would leave of a prediction."""
    if ignored is None:
        return prediction
    found, confidence = prediction.detections, prediction.confidence
    return replace(
        prediction,
        detections=found[~covered(found, ignored)],
        confidence=None if confidence is None else np.where(ignored, 0, confidence),
    )
