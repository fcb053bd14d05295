"""Running a one-stage network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, with_config

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, Prediction
from dimspot.detectors.networks.runtime import Graph
from dimspot.detectors.spotter.detector import STRIDE, WEAK_SHARE, padded
from dimspot.detectors.spotter.stills.decoding import CELL, Blob, Maps, blobs
from dimspot.detectors.spotter.stills.inputs import StillInputs, looks_black_hot
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo, checked
from dimspot.pixels.overlap import overlapped
from dimspot.pixels.stream import SceneFrame
from dimspot.pixels.tiles import Region, tiles

DOUBT = 3
"""The scores of the inverted look are raised to this power, since the polarity is only a guess. On the
validation stills, inverted, that costs a few targets in a hundred."""


@with_config(ConfigDict(strict=True))
@dataclass(frozen=True)
class _Settings:
    inputs: StillInputs
    tile: Annotated[int, Field(gt=0, multiple_of=STRIDE)]
    halo: Annotated[int, Field(ge=0, multiple_of=STRIDE)]
    black_hot: bool = False


class StillsDetector(Detector):
    """Runs an exported one-stage network. Its score map holds each detection's score on its pixels.

    Args:
        graph: Takes (B, C, H, W) planes, and gives the fields of `Maps` for each of the B frames.
        info: What the model file says of itself.
        batch: How many frames of a stream go to the graph at once. More than 1 pays only on a GPU.
    """

    probabilities = True

    def __init__(self, graph: Graph, info: ModelInfo, batch: int = 1) -> None:
        self.name, self.classes, self.min_score = info.detector, tuple(info.classes), info.min_score
        self._graph, self._batch = graph, batch
        self._settings = checked(_Settings, info.settings, info.detector)

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        def batches() -> Iterator[list[SceneFrame]]:
            wanted = (frame for frame in frames if not frame.context)
            for _, alike in groupby(wanted, lambda frame: frame.pixels.shape):
                while batch := list(islice(alike, self._batch)):
                    yield batch

        def predict(batch: Sequence[SceneFrame]) -> list[Prediction]:
            planes = [self._settings.inputs.planes(frame) for frame in batch]
            predictions = []
            for frame, own, found in zip(batch, planes, self._blobs(planes), strict=True):
                # A second look, so that a wrong guess loses no warm target.
                if self._settings.black_hot and looks_black_hot(own[0]):
                    found += [each._replace(score=each.score**DOUBT) for each in self._blobs([-own])[0]]
                predictions.append(self._prediction(found, frame))
            return predictions

        workers = threads if threads > 1 else 0
        for predictions in overlapped(
            predict, batches(), workers, lambda batch: len(batch) * batch[0].pixels.size
        ):
            yield from predictions

    def _blobs(self, planes: Sequence[Array]) -> list[list[Blob]]:
        """The targets in each of several frames' (C, H, W) planes."""
        outputs = self._tiled(padded(np.stack(planes) if planes[1:] else planes[0][None]))
        return [list(blobs(Maps(*own), planes[0].shape[1:])) for own in zip(*outputs, strict=True)]

    def _tiled(self, planes: Array) -> Sequence[Array]:
        """The graph's outputs for whole frames. Joined before they are decoded, they cut no target in two."""
        tile, halo, (height, width) = self._settings.tile, self._settings.halo, planes.shape[2:]
        # A side that is no longer than a tile with its margins gains nothing from being cut.
        rows, columns = (side if side <= tile + 2 * halo else tile for side in (height, width))
        if (rows, columns) == (height, width):
            return self._run(planes)
        wholes: list[Array] = []
        for each in tiles((height, width), (rows, columns), halo):
            parts = self._run(np.ascontiguousarray(planes[..., *each.padded]))
            steps = (CELL, 1, CELL)[: len(parts)]
            wholes = wholes or [
                np.empty((*part.shape[:-2], height // step, width // step), np.float32)
                for part, step in zip(parts, steps, strict=True)
            ]
            for whole, part, step in zip(wholes, parts, steps, strict=True):
                whole[..., *_shrunk(each.core, step)] = part[..., *_shrunk(each.inner, step)]
        return wholes

    def _run(self, planes: Array) -> Sequence[Array]:
        outputs, (count, _, height, width) = self._graph(planes), planes.shape
        cells = height // CELL, width // CELL
        wanted = [(count, *cells), (count, height, width), (count, len(self.classes), *cells)]
        if (shapes := [each.shape for each in outputs]) != wanted[: 2 + (len(self.classes) > 1)]:
            raise DimspotError(
                f"The graph of {self.name} gives {shapes}, which does not fit the task and classes in its "
                "metadata. Correct those, or train the model again."
            )
        return outputs

    def _prediction(self, found: list[Blob], frame: SceneFrame) -> Prediction:
        shape, kept = frame.pixels.shape[:2], []
        score_map, taken = np.zeros(shape, np.float32), np.zeros(shape, bool)
        for blob in sorted(found, key=lambda blob: -blob.score):
            pixels = blob.rows, blob.columns
            unseen = frame.missing is not None and frame.missing[pixels].all()
            if blob.score >= WEAK_SHARE * self.min_score and not unseen and not taken[pixels].any():
                taken[pixels], score_map[pixels] = True, blob.score * (blob.score >= self.min_score)
                kept.append(blob)
        targets, count = self._detections(kept), sum(blob.score >= self.min_score for blob in kept)
        return Prediction(targets[:count], score_map, mask=score_map > 0, weak=targets[count:])

    def _detections(self, kept: Sequence[Blob]) -> Detections:
        places = np.reshape([_place(blob) for blob in kept], (-1, 6))
        probabilities, names = None, np.full(len(kept), self.classes[0])
        if self.classes[1:]:
            probabilities = np.array([blob.classes for blob in kept]).reshape(-1, len(self.classes))
            names = np.array(self.classes)[probabilities.argmax(axis=1)]
        scores = np.array([blob.score for blob in kept])
        return Detections(places[:, :4], places[:, 4:], scores, names, class_probabilities=probabilities)


def _place(blob: Blob) -> list[float]:
    """x, y, w, h, cx, cy."""
    rows, columns = blob.rows, blob.columns
    left, top = columns.min(), rows.min()
    return [left, top, columns.max() - left + 1, rows.max() - top + 1, columns.mean(), rows.mean()]


def _shrunk(region: Region, step: int) -> Region:
    rows, columns = (slice(span.start // step, span.stop // step) for span in region)
    return rows, columns
