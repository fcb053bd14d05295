"""The detectors that run the graphs of mask and box networks."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, MapDetector, Prediction
from dimspot.detectors.networks.inputs import CONTRAST_REACH, Inputs
from dimspot.detectors.networks.runtime import Graph
from dimspot.detectors.networks.specs import BoxSpec, MaskSpec, foreground
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo, checked
from dimspot.io.regions import covered
from dimspot.pixels import fit
from dimspot.pixels.stream import SceneFrame
from dimspot.pixels.tiles import Tile, equal_tiles, pad_to_stride, round_up, tiles

TILE = 768
"""The side of a mask network's tiles. It bounds the memory that a large frame takes."""
NMS_IOU = 0.45
"""SSD's own."""
CANDIDATES, DOUBTFUL = 1000, 0.3
"""Of the priors that score under DOUBTFUL, only those among the best CANDIDATES of a tile are decoded."""
_HALO_SHARE = 6
"""A tile of fixed size gives this fraction of its shorter side to the context at each edge."""


class _Network(Detector):
    probabilities = True

    def __init__(self, graph: Graph, info: ModelInfo, inputs: Inputs) -> None:
        self.name, self.classes, self.min_score = info.detector, tuple(info.classes), info.min_score
        self._graph, self._inputs = graph, inputs
        self.before, self.after = inputs.before, inputs.after

    def _misfit(self, outputs: Sequence[Array]) -> DimspotError:
        return DimspotError(
            f"The graph of {self.name} gives {[each.shape for each in outputs]}, which does not fit the task "
            "and classes in its metadata. Correct those, or train the model again."
        )


def _batch(image: Array) -> Array:
    return np.ascontiguousarray(image[None].transpose(0, 3, 1, 2))


class MaskNetwork(_Network, MapDetector):
    """Tiles overlap by the network's whole receptive field, so they give what the whole frame would."""

    def __init__(self, graph: Graph, info: ModelInfo) -> None:
        self._spec = checked(MaskSpec, info.settings, info.detector)
        super().__init__(graph, info, self._spec.inputs)

    def _stream(self, frames: Iterator[SceneFrame], threads: int) -> Iterator[Prediction]:
        return super()._stream(map(self._inputs.prepare, frames), threads)

    def _report(self, window: Sequence[SceneFrame]) -> Prediction:
        return self._predict([self._inputs.planes(window)], window[self.before].missing)

    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        (planes,), spec = window, self._spec
        result = np.empty(planes.shape[:2], np.float32)
        for tile in self._tiles(result.shape):
            image = self._inputs.finish(planes[tile.padded])
            image = fit(image, spec.tile) if spec.tile else pad_to_stride(image, spec.stride)
            outputs = self._graph(np.ascontiguousarray(image[None]) if spec.channels_last else _batch(image))
            chosen = outputs[spec.output] if spec.output < len(outputs) else np.empty(0)
            if (scores := foreground(chosen, image.shape[:2], spec.logits)) is None:
                raise self._misfit(outputs)
            result[tile.core] = scores[tile.inner]
        return result, result

    def _tiles(self, shape: Sequence[int]) -> Iterator[Tile]:
        spec = self._spec
        if spec.tile:
            return equal_tiles(shape, spec.tile, min(spec.tile) // _HALO_SHARE)
        halo = round_up(spec.reach + CONTRAST_REACH * spec.inputs.contrast, spec.stride)
        return tiles(shape, (round_up(TILE, spec.stride),) * 2, halo)


class BoxNetwork(_Network):
    """A frame much larger than the training frames is cut into tiles of their size, not shrunk to a blur."""

    def __init__(self, graph: Graph, info: ModelInfo) -> None:
        self._spec = checked(BoxSpec, info.settings, info.detector)
        super().__init__(graph, info, self._spec.inputs)

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        shape, size = window[self.before].shape, self._spec.frame_size
        if shape[0] <= 2 * size[0] and shape[1] <= 2 * size[1]:
            return Prediction(self._find(window, missing))
        halo, parts = min(size) // _HALO_SHARE, []
        for tile in equal_tiles(shape, size, halo):
            gaps = None if missing is None else missing[tile.padded]
            found = self._find([frame[tile.padded] for frame in window], gaps)
            found = found.shifted(tile.padded[1].start, tile.padded[0].start)
            parts.append(found[tile.keeps(found.centres, halo)])
        return Prediction(_suppress(Detections.join(parts)))

    def _find(self, window: Sequence[Array], missing: Array | None) -> Detections:
        planes = self._inputs.planes([self._inputs.prepare(SceneFrame(frame, missing)) for frame in window])
        outputs = self._graph(_batch(self._inputs.finish(planes)))
        if [each.shape[2:] for each in outputs] != [(4,), (len(self.classes),)]:
            raise self._misfit(outputs)
        boxes, scores = (each[0] for each in outputs)
        found = _decode(boxes, scores, self.classes, window[self.before].shape, self.min_score)
        return found if missing is None else found[~covered(found, missing)]


def _decode(
    boxes: Array, scores: Array, classes: Sequence[str], shape: Sequence[int], min_score: float
) -> Detections:
    """Detections in a frame of `shape`, from (P, 4) boxes as shares of its sides and (P, classes) scores.

    A prior is a target if all classes together reach `min_score`, so doubt about the class hides nothing.
    """
    total = scores.sum(axis=1)
    if np.count_nonzero(total >= min_score) > CANDIDATES:
        # Suppression takes quadratic time, and at a very low threshold most priors pass.
        min_score = max(min_score, min(DOUBTFUL, np.partition(total, -CANDIDATES)[-CANDIDATES]))
    keep = total >= min_score
    pixels = boxes[keep] * np.array([shape[1], shape[0]] * 2)
    names = np.array(classes)[scores[keep].argmax(axis=1)]
    return _suppress(Detections.from_boxes(pixels, names, total[keep]).clipped(shape))


def _suppress(found: Detections) -> Detections:
    """Non-maximum suppression across classes, best first."""
    kept = cv2.dnn.NMSBoxes(found.boxes, found.scores, 0.0, NMS_IOU)
    return found[np.asarray(kept, int)]
