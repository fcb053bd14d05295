"""From the outputs of spotter's graph to detections and masks."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, Prediction
from dimspot.model_info import ModelInfo
from dimspot.spotter.detail import detail
from dimspot.tiles import tiles

STRIDE = 16
TILE, HALO = 1024, 64
LEAST_PEAK = 0.15
"""Weaker peaks of the finder are never looked at."""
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
        boxes, scores, kinds, squares, masks = self._candidates(planes)
        score_map = np.zeros(planes.shape[1:], np.float32)
        mask = np.zeros(planes.shape[1:], bool)
        rows, places = [], []
        boxes[:, :2] -= boxes[:, 2:] / 2
        # Outlines tell two close targets from one, so only boxes need suppressing.
        order = (
            np.argsort(-scores, kind="stable")
            if self._outlines
            else cv2.dnn.NMSBoxes(boxes, scores, 0, NMS_IOU)
        )
        for row in order:
            shape = _outline(squares[row], masks[row], mask) if self._outlines else _filled(boxes[row], mask)
            if shape is None or (missing is not None and missing[shape[0]][shape[1]].all()):
                continue
            region, pixels, place = shape
            score_map[region][pixels & ~mask[region]] = scores[row]
            mask[region] |= pixels
            rows.append(row)
            places.append(place)
        table = np.array(places, np.float64).reshape(-1, 6)
        names = np.array(self.classes)[kinds[rows].argmax(axis=1)]
        found = Detections(table[:, :4], table[:, 4:], scores[rows].astype(np.float64), names)
        return Prediction(found, score_map, mask=mask)

    def _candidates(self, planes: Array) -> list[Array]:
        # A score is at most the root of its peak, so this loses none.
        least = np.array(max(self.min_score**2, LEAST_PEAK), np.float32)
        parts = []
        for tile in tiles(planes.shape[1:], (TILE, TILE), HALO):
            boxes, scores, kinds, squares, masks = self._graph(padded(planes[:, *tile.padded])[None], least)
            keep = scores >= self.min_score
            if tile.core != tile.padded:
                corner = np.array([tile.padded[1].start, tile.padded[0].start], np.float32)
                boxes[:, :2] += corner
                squares[:, :2] += corner
                # Two tiles may place a target on their seam differently: both keep it, and one is suppressed.
                for axis, core in enumerate(tile.core[::-1]):
                    keep &= (squares[:, axis] > core.start - HALO / 8) & (
                        squares[:, axis] < core.stop + HALO / 8
                    )
            parts.append([output[keep] for output in (boxes, scores, kinds, squares, masks)])
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def padded(planes: Array) -> Array:
    """(C, H, W) with zeros added, up to multiples of the network's stride."""
    below, beside = (-side % STRIDE for side in planes.shape[1:])
    return np.pad(planes, ((0, 0), (0, below), (0, beside))) if below or beside else planes


Shape = tuple[tuple[slice, slice], Array, list[float]] | None
"""A part of the frame, the target's pixels in that part, and its x, y, w, h, cx, cy."""


def _outline(square: Array, logits: Array, taken: Array) -> Shape:
    """The blob in the middle of a glimpse. None if it is outside the frame, or a better detection's."""
    x, y, side = map(int, square)
    left, top = max(x - side // 2, 0), max(y - side // 2, 0)
    region = np.s_[top : y + side // 2, left : x + side // 2]
    if not taken[region].size or min(x, y) + side // 2 <= 0:
        return None
    logits = logits if side == len(logits) else cv2.resize(logits, (side, side))
    logits = logits[top - y + side // 2 :, left - x + side // 2 :][
        : len(taken[region]), : taken[region].shape[1]
    ]
    rows, columns = np.ogrid[top - y : top - y + logits.shape[0], left - x : left - x + logits.shape[1]]
    seed = np.argmax(np.minimum(logits, 1) - (rows * rows + columns * columns) * (100 / side**2))
    blobs = logits > 0
    blobs.flat[seed] = True
    _, labels, stats, centres = cv2.connectedComponentsWithStats(blobs.view(np.uint8))
    pixels = labels == (label := labels.flat[seed])
    if taken[region][pixels].any():
        return None
    (x, y, width, height, _), (cx, cy) = stats[label], centres[label]
    return region, pixels, [left + x, top + y, width, height, left + cx, top + cy]


def _filled(box: Array, taken: Array) -> Shape:
    x, y, width, height = box.tolist()
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, taken.shape[1]), min(y + height, taken.shape[0])
    if right <= left or bottom <= top:
        return None
    region = np.s_[
        round(top) : max(round(bottom), int(top) + 1), round(left) : max(round(right), int(left) + 1)
    ]
    place = [left, top, right - left, bottom - top, (left + right - 1) / 2, (top + bottom - 1) / 2]
    return region, np.ones(taken[region].shape, bool), place
