"""From the outputs of spotter's graph to detections and masks."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, Prediction
from dimspot.detectors.spotter.detail import detail
from dimspot.detectors.spotter.shapes import Shape, filled, outlines
from dimspot.io.model_info import ModelInfo
from dimspot.pixels.tiles import tiles

STRIDE = 32
TILE, HALO, SEAM = 1024, 96, 8
LEAST_PEAK = 0.2
"""Of the finder's weaker peaks, only a tile's strongest is looked at."""
NMS_IOU = 0.3


class SpotterDetector(Detector):
    """The score map holds each detection's score on its pixels."""

    probabilities = True

    def __init__(self, graph: Callable[..., Sequence[Array]], info: ModelInfo) -> None:
        self.name, self.classes, self.min_score = info.detector, tuple(info.classes), info.min_score
        self.before = self.after = info.settings["neighbours"]
        self._graph, self._outlines = graph, info.settings["outlines"]

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        planes = detail(window)
        boxes, strengths, kinds, squares, masks = self._candidates(planes)
        scores = _scores(strengths, kinds)
        score_map = np.zeros(planes.shape[1:], np.float32)
        mask = np.zeros(planes.shape[1:], bool)
        shapes: list[tuple[int, Shape]] = []
        if self._outlines:
            order = np.argsort(-scores, kind="stable")
            blobs = [(row, outlines(squares[row], masks[row], mask.shape)) for row in order]
            # Targets a few pixels apart share a peak. Where each has its own, that comes first.
            shapes += [(row, shape) for row, own in blobs for shape in own[:1]]
            shapes += [(row, shape) for row, own in blobs for shape in own[1:]]
        else:
            boxes[:, :2] -= boxes[:, 2:] / 2
            kept = cv2.dnn.NMSBoxes(boxes, scores, 0, NMS_IOU)
            shapes += [(row, shape) for row in kept for shape in filled(boxes[row], mask.shape)]
        taken = []
        for row, (region, pixels, place) in shapes:
            new = pixels & ~mask[region]
            twice = self._outlines and np.count_nonzero(new) < np.count_nonzero(pixels)
            if not (twice or (missing is not None and missing[region][pixels].all())):
                score_map[region][new], mask[region][new] = scores[row], True
                taken.append((row, place))
        rows, places = [row for row, _ in taken], [place for _, place in taken]
        found = self._listed(np.array(places, np.float64).reshape(-1, 6), strengths[rows], kinds[rows])
        return Prediction(found, score_map, mask=mask)

    def _listed(self, places: Array, strengths: Array, kinds: Array) -> Detections:
        """Best first. A target also stands under a less likely class, if that score too is kept."""
        scores = strengths[:, None] * kinds
        scores[np.arange(len(kinds)), kinds.argmax(axis=1)] = _scores(strengths, kinds)
        order = np.argsort(-scores, axis=None, kind="stable")[: np.count_nonzero(scores >= self.min_score)]
        rows, columns = np.divmod(order, len(self.classes))
        names = np.array(self.classes)[columns]
        return Detections(places[rows, :4], places[rows, 4:], scores[rows, columns].astype(np.float64), names)

    def _candidates(self, planes: Array) -> list[Array]:
        # A score is at most the fourth root of its peak, so weaker ones could not reach `min_score`.
        least = np.array(max(self.min_score**4, LEAST_PEAK), np.float32)
        parts = []
        for tile in tiles(planes.shape[1:], (TILE, TILE), HALO):
            boxes, scores, kinds, squares, masks = self._graph(padded(planes[:, *tile.padded])[None], least)
            keep = _scores(scores, kinds) >= self.min_score
            if tile.core != tile.padded:
                corner = np.array([tile.padded[1].start, tile.padded[0].start], np.float32)
                boxes[:, :2] += corner
                squares[:, :2] += corner
                # Two tiles may place a target on their seam differently: both keep it, and one is suppressed.
                for axis, core in enumerate(tile.core[::-1]):
                    keep &= (squares[:, axis] > core.start - SEAM) & (squares[:, axis] < core.stop + SEAM)
            parts.append([output[keep] for output in (boxes, scores, kinds, squares, masks)])
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def _scores(strengths: Array, kinds: Array) -> Array:
    """Doubt about the class lowers a score a little: enough to rank it lower, and not to hide a target."""
    return strengths * kinds.max(axis=1) ** 0.25


def padded(planes: Array) -> Array:
    """(C, H, W) with zeros added, up to multiples of the network's stride."""
    below, beside = (-side % STRIDE for side in planes.shape[1:])
    return np.pad(planes, ((0, 0), (0, below), (0, beside))) if below or beside else planes
