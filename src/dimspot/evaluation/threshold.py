"""Choosing a detector's threshold on validation data."""

from collections.abc import Mapping

from dimspot.datasets.subset import Subset
from dimspot.detector import Detector
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.metrics.scorer import paired
from dimspot.evaluation.score import classes_of, predictions
from dimspot.io.progress import console


def choose_threshold(
    detector: Detector,
    subset: Subset,
    *,
    rename: Mapping[str, str] | None = None,
    ignore_classes: bool = False,
) -> float:
    """The `min_score` with the best `target_f1`, in the middle of those that tie.

    Args:
        detector: It is left as it is.
        subset: The validation frames.
        rename: The labels' name for each of the detector's classes that is called otherwise.
        ignore_classes: Whether to take all classes for one.
    """
    classes, sweep = classes_of(detector, subset, rename, ignore_classes).names, Sweep(detector.probabilities)
    # A detector that lists only what reaches its threshold says nothing of lower ones.
    least = 0.0 if detector.probabilities else detector.min_score
    for sample, prediction, _ in predictions(detector, subset, f"threshold {detector.name}"):
        truth, found, crowds = paired(classes, sample.truth, prediction.detections, sample.crowds)
        if prediction.confidence is None:
            sweep.add_detections(truth, found, crowds)
        else:
            sweep.add_map(truth, prediction.confidence, crowds)
            least = 0.0
    if (best := sweep.best_threshold(least)) is None:
        console.print(f"{detector.name} hits no target at any threshold, so it keeps {detector.min_score:g}.")
        return detector.min_score
    return best
