"""From the outputs of spotter's graph to detections and masks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Annotated, Literal, NamedTuple, cast

import cv2
import numpy as np
from pydantic import ConfigDict, Field, with_config

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, Prediction
from dimspot.detectors.networks.detail import SHRINK, DetailFrame, prepare
from dimspot.detectors.networks.inputs import STACKERS
from dimspot.detectors.spotter.shapes import Shape, filled, outlines
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo, checked
from dimspot.pixels.overlap import overlapped
from dimspot.pixels.stream import SceneFrame
from dimspot.pixels.tiles import tiles

STRIDE = 32
"""The network's coarsest scale. The sides of its input are multiples of this."""
TILE, HALO = 1024, 96
"""A larger frame is cut into tiles, each with this margin of context, so that memory stays bounded."""
LEAST_PEAK = 0.2
"""Of the finder's weaker peaks, only a tile's strongest becomes a proposal."""
NOISE_PEAK_SHARE = 0.5
"""Nor do those below this share of `min_score`, under the temporal normaliser. That brings the noise up until
a frame has hundreds of such peaks, and to inspect them would take most of the time."""
WEAK_SHARE = 0.2
"""A proposal that scores this share of `min_score` may still continue a track."""
NMS_IOU = 0.3
"""Boxes that overlap more than this show one target."""
LARGE_SIDE = 88
"""Pixels. The second pass wins for boxes from this side up. Training's largest are not much larger."""
EXCESS_MARGINS = 2
"""Enlarging a box enlarges its margin too, by about this many margins."""
WHOLE_SHARE = 1 / 3
"""A smaller box of the first pass that fills this share of such a one shows the whole target, and stands."""
LARGE_FRAME, LARGE_HINT = 1_000_000, 64
"""The second pass runs on frames of so many pixels, and wherever the first has a box of this side."""


@dataclass(frozen=True)
class _Inputs:
    normaliser: Literal["local", "temporal"] = "local"


@with_config(ConfigDict(strict=True))
@dataclass(frozen=True)
class _Settings:
    neighbours: Annotated[int, Field(ge=0, le=4)]
    outlines: bool
    batched: bool = False
    box_margin: Annotated[float, Field(ge=0)] | None = None
    """Pixels by which its boxes exceed their targets. Only a model that learned at any scale has one."""
    inputs: _Inputs = _Inputs()


class _Proposals(NamedTuple):
    """The graph's outputs for the N places that it looked at closely."""

    boxes: Array
    """(N, 4) centre x, centre y, w, h."""
    scores: Array
    """(N,)."""
    class_probabilities: Array
    """(N, classes)."""
    squares: Array
    """(N, 3) the centre and side of each glimpse."""
    masks: Array
    """(N, side, side) logits over each glimpse, or (N, 0) from a model that draws no outlines."""

    def where(self, keep: Array) -> "_Proposals":
        return _Proposals(*(column[keep] for column in self))


class SpotterDetector(Detector):
    """Runs an exported spotter. Its score map holds each detection's score on that detection's pixels.

    Args:
        graph: Takes (B, C, H, W) planes and the least peak, and gives the columns of `_Proposals`. One that
            takes several frames at once adds the (N,) index of each proposal's frame.
        info: What the model file says of itself.
        batch: How many frames of a stream go to such a graph at once. More than 1 pays only on a GPU.
    """

    probabilities = True

    def __init__(self, graph: Callable[..., Sequence[Array]], info: ModelInfo, batch: int = 1) -> None:
        self.name, self.classes, self.min_score = info.detector, tuple(info.classes), info.min_score
        settings = checked(_Settings, info.settings, info.detector)
        self.before = self.after = settings.neighbours
        self._graph, self._outlines = graph, settings.outlines
        self._stacked = STACKERS[settings.inputs.normaliser]
        self._peak_share = NOISE_PEAK_SHARE if settings.inputs.normaliser == "temporal" else 0
        self._batch = batch if settings.batched else 1
        self._margin = settings.box_margin

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        def predict(batch: Sequence[Sequence[DetailFrame]]) -> list[Prediction]:
            stacks = [self._stacked(window) for window in batch]
            proposals = self._propose(np.stack(stacks) if stacks[1:] else stacks[0][None])
            if self._margin is not None:
                proposals = [
                    self._with_large_targets(*each, self._margin)
                    for each in zip(proposals, batch, strict=True)
                ]
            owners = (window[self.before] for window in batch)
            return [
                self._decode(each, own.pixels.shape, own.missing)
                for each, own in zip(proposals, owners, strict=True)
            ]

        batches = self._batches(cast(Iterator[list[DetailFrame]], self._windows(map(prepare, frames))))
        workers = threads if threads > 1 else 0
        for predictions in overlapped(
            predict, batches, workers, lambda batch: len(batch) * batch[0][0].pixels.size
        ):
            yield from predictions

    def _batches(self, windows: Iterable[list[DetailFrame]]) -> Iterator[list[list[DetailFrame]]]:
        """Runs of windows whose frames are of one size."""
        for _, alike in groupby(windows, lambda window: window[self.before].pixels.shape):
            while batch := list(islice(alike, self._batch)):
                yield batch

    def _propose(self, planes: Array) -> list[_Proposals]:
        """For each frame of (B, C, H, W) planes, the proposals of all its tiles."""
        # A score is at most the fourth root of its peak, so weaker peaks could not reach `min_score`.
        least = np.array(max(self.min_score**4, LEAST_PEAK, self._peak_share * self.min_score), np.float32)
        parts: list[list[_Proposals]] = [[] for _ in planes]
        # A side that is no longer than a tile with its margins gains nothing from being cut.
        rows, columns = (side if side <= TILE + 2 * HALO else TILE for side in planes.shape[2:])
        for tile in tiles(planes.shape[2:], (rows, columns), HALO):
            boxes, scores, probabilities, squares, masks, *frames = self._graph(
                padded(planes[..., *tile.padded]), least
            )
            if probabilities.shape[1] != len(self.classes):
                raise DimspotError(
                    f"{self.name} tells {probabilities.shape[1]} classes apart, but its metadata names "
                    f"{len(self.classes)}. Correct that, or train the model again."
                )
            # Doubt about the class lowers a score enough to rank it lower, and not enough to hide a target.
            scores = scores * probabilities.max(axis=1) ** 0.25
            keep = scores >= WEAK_SHARE * self.min_score
            if tile.core != tile.padded:
                corner = np.array([tile.padded[1].start, tile.padded[0].start], np.float32)
                boxes[:, :2] += corner
                squares[:, :2] += corner
                keep &= tile.keeps(squares[:, :2], HALO)
            proposals = _Proposals(boxes, scores, probabilities, squares, masks)
            for at, own in enumerate(parts):
                own.append(proposals.where(keep & (frames[0] == at) if frames else keep))
        return [_Proposals(*map(np.concatenate, zip(*own, strict=True))) for own in parts]

    def _with_large_targets(
        self, first: _Proposals, window: Sequence[DetailFrame], margin: float
    ) -> _Proposals:
        """The `first` pass's proposals, with the second's large targets in place of their parts."""
        pixels = window[self.before].pixels
        hinted = first.boxes[:, 2:].max(initial=0) >= LARGE_HINT
        if min(pixels.shape) < LARGE_SIDE or not (hinted or pixels.size >= LARGE_FRAME):
            return first
        (second,) = self._propose(self._stacked([frame.shrunk for frame in window])[None])
        boxes = second.boxes * SHRINK
        boxes[:, 2:] = np.maximum(boxes[:, 2:] - EXCESS_MARGINS * margin, 2 * SHRINK)
        # A large frame may be upscaled or soft, so that even small targets show only when it is shrunk.
        least = 0 if pixels.size >= LARGE_FRAME else LARGE_SIDE
        second = second._replace(boxes=boxes).where(boxes[:, 2:].max(axis=1) >= least)
        centres, sides = np.hsplit(second.boxes, 2)
        inside = (2 * np.abs(first.boxes[:, None, :2] - centres) < sides).all(axis=2)
        filling = first.boxes[:, 2:].prod(axis=1)[:, None] >= WHOLE_SHARE * sides.prod(axis=1)
        exact = (first.scores >= self.min_score) & (first.boxes[:, 2:].max(axis=1) < LARGE_SIDE)
        new = ~(inside & (filling | (sides.max(axis=1) < LARGE_SIDE)))[exact].any(axis=0)
        parts = inside[:, new & (second.scores >= self.min_score)].any(axis=1)
        return _Proposals(*map(np.concatenate, zip(first.where(~parts), second.where(new), strict=True)))

    def _decode(self, proposals: _Proposals, size: Sequence[int], missing: Array | None) -> Prediction:
        scores = proposals.scores
        score_map, mask = np.zeros(size, np.float32), np.zeros(size, bool)
        rows, places = [], []
        for row, (region, pixels, place) in self._shapes(proposals, size):
            new = pixels & ~mask[region]
            twice = self._outlines and np.count_nonzero(new) < np.count_nonzero(pixels)
            if not (twice or (missing is not None and missing[region][pixels].all())):
                if scores[row] >= self.min_score:
                    score_map[region][new], mask[region][new] = scores[row], True
                rows.append(row)
                places.append(place)
        table, probabilities = np.reshape(places, (-1, 6)), proposals.class_probabilities[rows]
        found = Detections(
            table[:, :4],
            table[:, 4:],
            scores[rows].astype(np.float64),
            np.array(self.classes)[probabilities.argmax(axis=1)],
            class_probabilities=probabilities if self.classes[1:] else None,
        )
        order, count = np.argsort(-found.scores, kind="stable"), np.sum(scores[rows] >= self.min_score)
        return Prediction(found[order[:count]], score_map, mask=mask, weak=found[order[count:]])

    def _shapes(self, proposals: _Proposals, size: Sequence[int]) -> Iterator[tuple[int, Shape]]:
        """Each target's shape with its proposal's row, in the order in which they may claim pixels."""
        if self._outlines:
            order = np.argsort(-proposals.scores, kind="stable")
            blobs = [(row, outlines(proposals.squares[row], proposals.masks[row], size)) for row in order]
            # Targets a few pixels apart share a peak. Where each has a peak of its own, that comes first.
            central = ((row, shape) for row, own in blobs for shape in own[:1])
            beside = ((row, shape) for row, own in blobs for shape in own[1:])
            yield from sorted(
                chain(central, beside), key=lambda each: proposals.scores[each[0]] < self.min_score
            )
        else:
            centres, sides = np.hsplit(proposals.boxes, 2)
            boxes = np.hstack([centres - sides / 2, sides])
            kept = cv2.dnn.NMSBoxes(boxes, proposals.scores, 0, NMS_IOU)
            yield from ((row, shape) for row in kept for shape in filled(boxes[row], size, self._margin or 0))


def padded(planes: Array) -> Array:
    """(..., H, W) planes with zeros added below and on the right, up to multiples of `STRIDE`."""
    short = [(0, 0)] * (planes.ndim - 2) + [(0, -side % STRIDE) for side in planes.shape[-2:]]
    return np.pad(planes, short) if short[-2][1] or short[-1][1] else planes
