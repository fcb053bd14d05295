"""Choosing a detector's threshold on validation data."""

from dimspot.datasets.subset import Subset
from dimspot.detector import Detector
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.metrics.scorer import as_one_class, by_class
from dimspot.evaluation.score import predictions
from dimspot.io.progress import console


def choose_threshold(detector: Detector, subset: Subset) -> float:
    """The `min_score` with the best `target_f1`, in the middle of those that tie."""
    sweep = Sweep(detector.probabilities)
    for sample, prediction, _ in predictions(detector, subset, f"threshold {detector.name}"):
        if prediction.confidence is not None:
            sweep.add_map(sample.truth, prediction.confidence)
        elif by_class(detector.classes):
            sweep.add_detections(sample.truth, prediction.detections)
        else:
            sweep.add_detections(as_one_class(sample.truth), as_one_class(prediction.detections))
    if (best := sweep.best_threshold()) is None:
        console.print(f"{detector.name} hits no target at any threshold, so it keeps {detector.min_score:g}.")
        return detector.min_score
    return best
