"""Hits and false alarms at every threshold: the ROC, centre-distance AP and the best threshold."""

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.blob_tree import BlobTree, blob_tree
from dimspot.evaluation.metrics.crowds import in_crowd
from dimspot.evaluation.metrics.tally import Metrics, Table
from dimspot.evaluation.metrics.target import match, near_pairs

PROBABILITIES = np.r_[np.arange(1, 1000) / 1000, 0.9995, 0.9999, 0.99999, 1]
# Steps of about 1%, rounded so that a chosen threshold is short to write.
UNBOUNDED = np.array(sorted({float(f"{value:.3g}") for value in np.logspace(-6, 12, 3601).tolist()}))
FLOOD_SHARE, FLOOD_PIXELS = 0.005, 2048
"""A frame floods when this share of its background passes, and at least this many pixels."""
TARGET_SPREAD = 4
"""A target's blob may grow to this many times its box before it counts towards a flood."""


class Sweep:
    """Hits and detections at each threshold. Its size does not depend on the number of frames."""

    def __init__(self, probabilities: bool) -> None:
        self.thresholds = PROBABILITIES if probabilities else UNBOUNDED
        self.hits, self.detections = np.zeros((2, len(self.thresholds)), int)
        self._targets = self._frames = 0

    def add_detections(self, truth: Detections, found: Detections, crowds: Detections | None = None) -> Array:
        """Count the detections that reach each threshold, and return what `match` makes of them."""
        matches = match(truth, found)
        hit = matches >= 0
        counted = hit | ~in_crowd(crowds or Detections.empty(), found.centres, found.classes)
        self._add(truth, self._reaching(found.scores[hit]), self._reaching(found.scores[counted]))
        return matches

    def add_map(self, truth: Detections, confidence: Array, crowds: Detections | None = None) -> BlobTree:
        """Count the blobs of an (H, W) map at each threshold, and return them.

        Below some threshold a frame floods: blobs merge until their count falls and means nothing. From there
        down it has no hits, and as many false alarms as it ever had.
        """
        crowds = crowds or Detections.empty()
        background = min(max(int(confidence.size * FLOOD_SHARE), FLOOD_PIXELS), confidence.size // 4)
        budget = background + int(TARGET_SPREAD * _area(truth) + _area(crowds))
        confidence = confidence.astype(np.result_type(confidence.dtype, np.float32), copy=False)
        tree = blob_tree(confidence, self.thresholds, budget)
        outside = ~in_crowd(crowds, tree.centres)
        targets, blobs = near_pairs(truth.boxes, tree.boxes, tree.centres)
        # A blob can hit only the nearest of the targets in its reach.
        blobs, nearest = np.unique(blobs, return_index=True)
        hits, false = np.zeros_like(self.hits), self._count(tree, outside)
        for target in np.unique(targets):
            own = blobs[targets[nearest] == target]
            hits += self._count(tree, own) > 0
            false -= self._count(tree, own[outside[own]]) > 0
        detections = hits + false
        detections[: tree.floor] = max(detections.max(), 1)
        self._add(truth, hits, detections)
        return tree

    def _add(self, truth: Detections, hits: Array, detections: Array) -> None:
        self.hits += hits
        self.detections += detections
        self._targets += len(truth)
        self._frames += 1

    def _reaching(self, scores: Array) -> Array:
        return len(scores) - np.sort(scores).searchsorted(self.thresholds)

    def _count(self, tree: BlobTree, blobs: Array) -> Array:
        """How many of these rows of `tree` exist at each threshold."""
        low, high, size = tree.low[blobs], tree.high[blobs], len(self.thresholds) + 1
        return (np.bincount(low, minlength=size) - np.bincount(high + 1, minlength=size)).cumsum()[:-1]

    def best_threshold(self, least: float = 0) -> float | None:
        """The middle of the widest run of thresholds with the best F1, or None if none hits a target.

        Nothing is known below a `least` above 0, so that one is kept unless a higher one is better.
        """
        hits = self.hits * (self.thresholds >= least)
        if not hits.any():
            return None
        f1 = hits / (self._targets + self.detections)
        if least > 0 and f1[np.searchsorted(self.thresholds, least)] == f1.max():
            return least
        starts, stops = np.flatnonzero(np.diff(f1 == f1.max(), prepend=False, append=False)).reshape(-1, 2).T
        widest = np.argmax(stops - starts)
        return float(self.thresholds[(starts[widest] + stops[widest] - 1) // 2])

    def curve(self) -> Table:
        """The ROC: the thresholds that no other beats in both Pd and false alarms, by rising Pd."""
        false = self.detections - self.hits
        order = np.lexsort((-self.thresholds, -self.hits, false))
        rows = order[np.diff(np.maximum.accumulate(self.hits[order]), prepend=-1) > 0]
        rows = rows if self._targets else rows[:0]
        return {
            "threshold": self.thresholds[rows].tolist(),
            "false_alarms_per_frame": (false[rows] / self._frames).tolist(),
            "pd": (self.hits[rows] / self._targets).tolist(),
        }

    def metrics(self) -> Metrics:
        """AP is the mean, over the recall after each target, of the best precision at that recall or more."""
        if not self._targets:
            return {"ap_centre": None}
        best = np.zeros(self._targets + 1)
        np.maximum.at(best, self.hits, self.hits / np.maximum(self.detections, 1))
        return {"ap_centre": float(np.maximum.accumulate(best[:0:-1]).mean())}

    def faint(self, tree: BlobTree, min_score: float, name: str) -> Detections:
        """The blobs that peak below `min_score`, each outlined at half its peak."""
        half = np.maximum(np.searchsorted(self.thresholds, tree.peaks / 2), tree.floor)
        # As the map was compared, so that a blob exactly at the threshold is not counted twice.
        below = tree.peaks < min(min_score, float(np.float32(min_score)))
        blobs = Detections(tree.boxes, tree.centres, tree.peaks, np.full(len(half), name))
        return blobs[below & (tree.low <= half) & (half <= tree.high)]


def _area(targets: Detections) -> float:
    return float(targets.boxes[:, 2:].prod(axis=1).sum())
