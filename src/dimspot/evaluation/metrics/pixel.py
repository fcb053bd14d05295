"""Metrics of masks and score maps: IoU, Pd and Fa as the infrared benchmarks publish them; F and MAE."""

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.evaluation.metrics.tally import Metrics, Table, ratio
from dimspot.evaluation.metrics.target import MATCH_DISTANCE

BETA_SQUARED = 0.3
"""The weight of recall in F, as the salient-object benchmarks set it."""


class MaskTally:
    """IoU, Pd and Fa, pooled over frames."""

    def __init__(self) -> None:
        self._shared = self._union = self._pixels = self._false_pixels = self._targets = self._found = 0

    def add(self, truth: Array, mask: Array, ignored: Array | None = None) -> None:
        """All are (H, W) booleans. The `ignored` pixels count for nothing."""
        if ignored is not None:
            truth, mask = truth & ~ignored, mask & ~ignored
            self._pixels -= int(np.count_nonzero(ignored))
        self._shared += int(np.count_nonzero(truth & mask))
        self._union += int(np.count_nonzero(truth | mask))
        self._pixels += truth.size
        (targets, _), (centres, areas) = _blobs(truth), _blobs(mask)
        unused = np.ones(len(areas), bool)
        for target in targets:
            # The first in reading order and not the nearest, as in the code behind the published tables.
            near = np.flatnonzero(unused & (np.hypot(*(centres - target).T) < MATCH_DISTANCE))
            unused[near[:1]] = False
        self._targets += len(targets)
        self._found += int((~unused).sum())
        self._false_pixels += int(areas[unused].sum())

    def metrics(self) -> Metrics:
        return {
            "iou": ratio(self._shared, self._union),
            "pd": ratio(self._found, self._targets),
            "fa": ratio(self._false_pixels * 1e6, self._pixels),
        }


def _blobs(mask: Array) -> tuple[Array, Array]:
    """The (N, 2) centroids and (N,) areas of the 8-connected blobs, in reading order."""
    # Masks are sparse, so each run of empty rows or columns shrinks to one.
    rows, columns = (np.flatnonzero(np.convolve(mask.any(axis), [True, True])[:-1]) for axis in (1, 0))
    if not len(rows):
        return np.empty((0, 2)), np.empty(0, int)
    # OpenCV's default algorithm numbers blobs in another order.
    *_, stats, centres = cv2.connectedComponentsWithStatsWithAlgorithm(
        mask[rows].take(columns, axis=1).view(np.uint8), 8, cv2.CV_32S, cv2.CCL_SAUF
    )
    left, top, _, _, areas = stats[1:].T
    return centres[1:] + np.column_stack([columns[left] - left, rows[top] - top]), areas


def to_unit(confidence: Array, min_score: float) -> Array:
    """Map unbounded scores c to 0..1 as c / (c + min_score), so that the operating threshold lies at 0.5."""
    middle = min_score if min_score > 0 else 1.0
    return 1 - middle / (np.maximum(confidence, 0) + middle)


class MapTally:
    """The precision-recall curve of pooled pixels over 256 thresholds, its greatest F, and MAE."""

    def __init__(self) -> None:
        self._all, self._true = np.zeros((2, 256), np.int64)
        self._error, self._frames = 0.0, 0

    def add(self, truth: Array, unit: Array, ignored: Array | None = None) -> None:
        """`unit` is (H, W) scores from 0 to 1; `truth` and the pixels to be `ignored` are (H, W) booleans."""
        if ignored is not None:
            if ignored.all():
                return
            truth, unit = truth[~ignored][None], unit[~ignored][None]
        unit = np.asarray(unit, np.float32)
        grey = cv2.convertScaleAbs(unit, alpha=255)
        inside = np.flatnonzero(truth)
        # OpenCV returns its counts as float32, which is exact only so far.
        for start in range(0, grey.size, 2**24):
            part = grey.ravel()[start : start + 2**24]
            self._all += cv2.calcHist([part], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        self._true += np.bincount(grey.ravel()[inside], minlength=256)
        on_targets = unit.ravel()[inside].sum(dtype=np.float64)
        self._error += (cv2.sumElems(unit)[0] - 2 * on_targets + len(inside)) / truth.size
        self._frames += 1

    def curve(self) -> Table:
        """Row k keeps the pixels above k / 255. A threshold that keeps none has no row."""
        kept, hits = (counts.sum() - counts.cumsum() for counts in (self._all, self._true))
        targets = self._true.sum()
        rows = np.flatnonzero(kept * targets)
        kept, hits = kept[rows], hits[rows]
        return {
            "threshold": (rows / 255).tolist(),
            "recall": (hits / targets).tolist(),
            "precision": (hits / kept).tolist(),
            "f": ((1 + BETA_SQUARED) * hits / (BETA_SQUARED * targets + kept)).tolist(),
        }

    def metrics(self) -> Metrics:
        best = float(np.max(np.array(self.curve()["f"]), initial=0))
        return {"f_max": best if self._true.any() else None, "mae": ratio(self._error, self._frames)}
