"""Running a trained network's ONNX file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from dimspot.detections import Array, Detections
from dimspot.detector import Detector, MapDetector, Prediction
from dimspot.detectors.networks.inputs import CONTRAST_REACH, Inputs, levels
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.errors import DimspotError, suggest
from dimspot.io.model_info import METADATA_KEY, ModelInfo
from dimspot.pixels import fit
from dimspot.pixels.tiles import tiles

TILE = 768
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# Timing every algorithm would start anew with each count of glimpses, and TF32 would move outlines.
_OPTIONS = {PROVIDERS["cuda"]: {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}}
NMS_IOU = 0.45
CANDIDATES, DOUBTFUL = 1000, 0.3
"""Of the priors that score under DOUBTFUL, only those among the best CANDIDATES of a tile are decoded."""

Graph = Callable[..., Sequence[Array]]
"""(1, channels, H, W) in. Out come (1, H, W) probabilities, or (1, P, 4) boxes and (1, P, classes) scores.

Spotter's is `nets.spotter.Spotter.forward`.
"""


class _Network(Detector):
    probabilities = True

    def __init__(self, graph: Graph, info: ModelInfo) -> None:
        self.name, self.classes, self.min_score = info.detector, tuple(info.classes), info.min_score
        self._graph, self._settings = graph, info.settings
        self._inputs = Inputs(**info.settings["inputs"])
        self.after = self._inputs.after

    def _run(self, image: Array) -> list[Array]:
        return [output[0] for output in self._graph(image[None].transpose(0, 3, 1, 2))]


class MaskNetwork(_Network, MapDetector):
    """Tiles overlap by the network's whole receptive field, so they give what the whole frame would."""

    def _maps(self, window: Sequence[Array], missing: Array | None) -> tuple[Array, Array]:
        frames = [self._inputs.convert(frame) for frame in window]
        frame_levels = [levels(frame) for frame in frames]
        stride = self._settings["stride"]
        halo = round_up(self._settings["reach"] + CONTRAST_REACH * self._inputs.contrast, stride)
        result = np.empty(frames[0].shape[:2], np.float32)
        for tile in tiles(result.shape, (TILE, TILE), halo):
            image = self._inputs.stack([frame[tile.padded] for frame in frames], frame_levels)
            result[tile.core] = self._run(pad_to_stride(image, stride))[0][tile.inner]
        return result, result


class BoxNetwork(_Network):
    """A frame much larger than the training frames is cut into tiles of their size, not shrunk to a blur."""

    def _predict(self, window: Sequence[Array], missing: Array | None) -> Prediction:
        frame = window[0]
        height, width = self._settings["frame_size"]
        if frame.shape[0] <= 2 * height and frame.shape[1] <= 2 * width:
            return Prediction(self._find(frame))
        halo = min(height, width) // 6
        parts = []
        for tile in tiles(frame.shape, (height - 2 * halo, width - 2 * halo), halo):
            # Tiles at the frame's edge move inwards, to keep the size and so the scale of their targets.
            top = max(0, min(tile.padded[0].start, frame.shape[0] - height))
            left = max(0, min(tile.padded[1].start, frame.shape[1] - width))
            found = self._find(frame[top : top + height, left : left + width]).shifted(left, top)
            # Neighbours may disagree by a pixel on where a target is: both keep it, and one is suppressed.
            low = np.array([tile.core[1].start, tile.core[0].start]) - halo / 4
            high = np.array([tile.core[1].stop, tile.core[0].stop]) + halo / 4
            parts.append(found[((found.centres >= low) & (found.centres < high)).all(axis=1)])
        return Prediction(_suppress(Detections.join(parts)))

    def _find(self, frame: Array) -> Detections:
        image = self._inputs.convert(frame)
        boxes, scores = self._run(self._inputs.stack([image], [levels(image)]))
        return decode_boxes(boxes, scores, self.classes, frame.shape, self.min_score)


def decode_boxes(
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


def round_up(length: int, stride: int) -> int:
    return -(-length // stride) * stride


def pad_to_stride(image: Array, stride: int) -> Array:
    return fit(image, [round_up(side, stride) for side in image.shape[:2]])


def as_detector(graph: Graph, info: ModelInfo) -> Detector:
    """Training validates through this too, so it scores exactly what `detect` will run."""
    if info.task == "spots":
        return SpotterDetector(graph, info)
    return (BoxNetwork if info.task == "boxes" else MaskNetwork)(graph, info)


def open_network(
    path: Path, *, min_score: float | None = None, threads: int = 1, device: str = "cpu"
) -> Detector:
    if min_score is not None and not 0 < min_score <= 1:
        raise DimspotError(f"{path} scores by probability: give a min_score above 0 and at most 1.")
    graph, info = open_graph(path, threads, device)
    return as_detector(graph, replace(info, min_score=min_score or info.min_score))


def read_info(path: Path) -> ModelInfo:
    """What a model file, ONNX or JSON, says about itself."""
    return ModelInfo.from_json(path.read_bytes(), path) if path.suffix == ".json" else open_graph(path)[1]


def open_graph(path: Path, threads: int = 1, device: str = "cpu") -> tuple[Graph, ModelInfo]:
    if (provider := PROVIDERS.get(device.lower())) is None:
        raise DimspotError(f"There is no device '{device}'. {suggest(device, PROVIDERS)}")
    no_gpu = DimspotError(
        "ONNX Runtime finds no CUDA here. With a GPU, install onnxruntime-gpu in place of onnxruntime."
    )
    if provider not in onnxruntime.get_available_providers():
        raise no_gpu
    if provider == PROVIDERS["cuda"]:
        onnxruntime.preload_dlls()  # Those that pip installed with torch, which are not on the loader's path.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # On a GPU it would warn of each shape that it works out on the processor.
    # Waiting threads would otherwise spin on cores that decoding needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    tuning = _OPTIONS.get(provider, {})
    try:
        # From bytes, so that the file cannot name other files to be read as its weights.
        session = onnxruntime.InferenceSession(path.read_bytes(), options, [(provider, tuning)])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DimspotError(
            f"{path} is damaged or is not ONNX. Give the model.onnx that `dimspot train` wrote. ({error})"
        ) from error
    info = ModelInfo.from_json(session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, ""), path)
    if provider not in session.get_providers():  # It falls back to the processor by itself.
        raise no_gpu
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True))), info
