"""Scoring a detector on the whole frames of a split."""

import copy
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dimspot.datasets.subset import Sample, Subset
from dimspot.detector import Detector, MapDetector, Prediction
from dimspot.errors import DimspotError
from dimspot.evaluation.examples import Example, Examples
from dimspot.evaluation.metrics.scorer import Scorer, Scores, by_class
from dimspot.io.progress import console, track
from dimspot.pixels.missing import grey_scene

LOWER_IS_BETTER = frozenset({"fa", "mae", "false_alarms_per_frame"})
LEAST_BOX_SCORE = 0.01


@dataclass(frozen=True)
class Evaluation(Scores):
    examples: dict[str, list[Example]]
    """Crops of `hits`, `misses` and `false_alarms`."""
    latency_ms: float
    """The median time for one frame's prediction."""


def predictions(detector: Detector, subset: Subset, title: str) -> Iterator[tuple[Sample, Prediction, float]]:
    """Each sample, its prediction and the seconds that took. Boxes reach below the detector's threshold."""
    if not len(subset):
        raise DimspotError(
            f"{subset.dataset.folder} has no labelled frame in this split, so {detector.name} cannot be "
            "scored. Add labelled clips, or plant targets with `inject:`."
        )
    if (reach := max(detector.before, detector.after)) and not subset.has_neighbours(reach):
        console.print(
            f"Warning: {detector.name} is scored without the neighbouring frames that it has in `detect`. If "
            f"{subset.dataset.folder.name} is video, give it `neighbours: {reach}` in params.yaml."
        )
    threshold, listed = detector.min_score, not isinstance(detector, MapDetector)
    if listed:
        detector = copy.copy(detector)
        detector.min_score = min(detector.min_score, LEAST_BOX_SCORE)
    for sample in track(subset.samples(detector.before, detector.after), title, len(subset)):
        start = time.perf_counter()
        prediction = detector.predict(sample.window)
        seconds = time.perf_counter() - start
        if listed and prediction.score_map is not None:
            prediction = replace(prediction, mask=prediction.score_map >= threshold)
        yield sample, prediction, seconds


def evaluate(detector: Detector, subset: Subset, title: str) -> Evaluation:
    """All metrics and curves at the detector's `min_score`. `title` heads the progress bar."""
    scorer = Scorer(
        detector.min_score, probabilities=detector.probabilities, classes=by_class(detector.classes)
    )
    examples, times = Examples(), []
    for sample, prediction, seconds in predictions(detector, subset, title):
        image = grey_scene(sample.window[detector.before])
        examples.add(image, sample.truth, scorer.add(sample.truth, sample.mask, prediction, image))
        times.append(seconds)
    scores = scorer.result()
    return Evaluation(scores.metrics, scores.curves, examples.result(), 1e3 * statistics.median(times))
