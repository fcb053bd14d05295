"""Opening an ONNX file in ONNX Runtime."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from dimspot.detections import Array
from dimspot.detector import Detector
from dimspot.detectors.dinov2.weights import PREFIX, dinov2_weights
from dimspot.detectors.networks.foreign import describe_foreign
from dimspot.detectors.networks.track_classifier import open_track_classifier
from dimspot.errors import DimspotError, call_with, suggest
from dimspot.io.model_info import METADATA_KEY, ModelInfo

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
GPU_BATCH = 8
"""One small frame leaves a GPU mostly idle. A processor gains nothing from more."""
INTEGER_SWITCH = "integers"
"""An optional input, with which a graph that can do so computes in 8 bits. A GPU has no such kernels."""
_FATAL_ONLY = 4
"""ONNX Runtime's log level. Its errors are raised anyway, and on a GPU it warns of harmless things."""

Graph = Callable[..., Sequence[Array]]
"""A network's outputs from its inputs, of which the first is (B, channels, H, W) float32."""


def open_graph(
    path: Path, /, *, min_score: float | None = None, threads: int = 1, device: str = "cpu", **foreign: Any
) -> tuple[Graph, ModelInfo]:
    """A network's graph and its metadata.

    Args:
        path: An ONNX file.
        min_score: A probability, in place of the file's threshold.
        threads: How many cores one run may use.
        device: "cpu" or "cuda".
        **foreign: For a mask model from elsewhere, the keywords of `describe_foreign`.
    """
    session = _session(path.read_bytes(), str(path), threads, device)
    info = _info(session, path, foreign)
    threshold = info.min_score if min_score is None else min_score
    if not isinstance(threshold, Real) or not 0 < threshold <= 1:
        raise DimspotError(f"{path} scores by probability: give a min_score above 0 and at most 1.")
    return _graph(session, str(path)), replace(info, min_score=threshold)


def load_graph(content: bytes, name: str, threads: int) -> Graph:
    """The graph of an ONNX file's `content`, on the processor. Errors call the model `name`."""
    return _graph(_session(content, name, threads, "cpu"), name)


def _info(session: onnxruntime.InferenceSession, path: Path, foreign: dict[str, Any]) -> ModelInfo:
    if (text := session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)) is None:
        return call_with(str(path), describe_foreign, foreign, session, path)
    if foreign:
        key = min(foreign)
        raise DimspotError(f"{path} has no setting '{key}'. {suggest(key, ['min_score', 'device'])}")
    return ModelInfo.from_json(text, path)


def _graph(session: onnxruntime.InferenceSession, name: str) -> Graph:
    names = [each.name for each in session.get_inputs() if not each.name.startswith(PREFIX)]
    frozen = [each.name for each in session.get_inputs() if each.name.startswith(PREFIX)]
    if frozen and (unknown := set(frozen) - dinov2_weights().keys()):
        raise DimspotError(f"{name} asks for {min(unknown)}, which DINOv2-small lacks. Export it again.")
    switches = {
        each.name: np.array(session.get_providers()[0] == PROVIDERS["cpu"])
        for each in session.get_overridable_initializers()
        if each.name == INTEGER_SWITCH
    }

    def graph(*inputs: Array) -> list[Array]:
        # Looked up at each run, so that they are not pickled with the graph.
        weights = {each: dinov2_weights()[each] for each in frozen}
        try:
            return session.run(None, dict(zip(names, inputs, strict=True)) | switches | weights)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise DimspotError(
                f"{name} fails on an input of {inputs[0].shape}. Check its settings, such as `stride`, or "
                f"export it again. ({error})"
            ) from error

    return graph


def as_detector(runner: Callable[..., Detector], graph: Graph, info: ModelInfo, device: Any) -> Detector:
    """The detector of an opened graph. On a GPU, one that takes a `batch` sends several frames at once."""
    batches = str(device).lower() == "cuda" and "batch" in inspect.signature(runner).parameters
    detector = runner(graph, info, batch=GPU_BATCH) if batches else runner(graph, info)
    detector.track_classifier = open_track_classifier(info, load_graph)
    return detector


def read_info(path: Path) -> ModelInfo:
    """What a model file, ONNX or JSON, says about itself."""
    if path.suffix.lower() == ".json":
        return ModelInfo.from_json(path.read_bytes(), path)
    return _info(_session(path.read_bytes(), str(path), 1, "cpu"), path, {})


class _Session(onnxruntime.InferenceSession):
    """Is pickled as the arguments of `_session`, so that a detector can be sent to another process."""

    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _session, self.arguments


def _session(content: bytes, name: str, threads: int, device: str) -> onnxruntime.InferenceSession:
    if (provider := PROVIDERS.get(str(device).lower())) is None:
        raise DimspotError(f"There is no device '{device}'. {suggest(str(device), PROVIDERS)}")
    no_gpu = DimspotError(
        "ONNX Runtime finds no CUDA here. With a GPU, install onnxruntime-gpu in place of onnxruntime."
    )
    if provider not in onnxruntime.get_available_providers():
        raise no_gpu
    tuning = {}
    if provider == PROVIDERS["cuda"]:
        onnxruntime.preload_dlls()  # Those that pip installed with torch, which are not on the loader's path.
        # Timing every algorithm would start anew with each count of proposals, and TF32 would move outlines.
        tuning = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
    # Waiting threads would otherwise spin on cores that decoding needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A model may name other files to be read as its weights. They are looked for where there can be none.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        session = _Session(content, options, [(provider, tuning)])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise DimspotError(
            f"{name} is damaged or is not ONNX. Give the model.onnx that `dimspot train` wrote, or an ONNX "
            f"file that holds its own weights. ({error})"
        ) from error
    if provider not in session.get_providers():  # It falls back to the processor by itself.
        raise no_gpu
    session.arguments = content, name, threads, device
    return session
