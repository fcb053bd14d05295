"""A trained network as an ONNX file that carries all it needs, checked against torch."""

import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch.utils.flop_counter import FlopCounterMode

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.evaluation.threshold import choose_threshold
from dimspot.machine import cores
from dimspot.model_info import METADATA_KEY, ModelInfo
from dimspot.network_detectors import as_detector, open_graph
from dimspot.training.task import Task

TOLERANCE = 1e-3
CHECKED_SIDE = 512


def export(task: Task, path: Path, origin: dict[str, Any]) -> None:
    """Write `path`. A network that lists its detections gets the best threshold on validation data."""
    (whole, *rest), kind = task.example(), task.info.task
    frame = whole if kind == "boxes" else whole[..., :CHECKED_SIDE, :CHECKED_SIDE]
    with FlopCounterMode(display=False) as counter:
        expected = task.graph(frame, *rest)
    flops = counter.get_total_flops() * whole.size // frame.size
    parameters = sum(weights.numel() for weights in task.parameters())
    info = replace(task.info, parameters=parameters, flops=flops, origin=origin)
    # Only a box network has one size. The others are traced on one size and checked on another.
    traced = frame if kind == "boxes" else np.zeros((1, frame.shape[1], 64, 96), np.float32)
    model = _trace(task, [traced, *rest])
    _save(model, info, path)
    graph, _ = open_graph(path, cores())
    for ours, theirs in zip(graph(frame, *rest), expected, strict=True):
        if not np.allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE):
            raise DimspotError(
                f"{info.detector} in ONNX differs from torch by {np.abs(ours - theirs).max():.3g}. "
                "If its loss ran away, lower its learning_rate; otherwise reinstall the locked versions."
            )
    if kind != "masks":
        _save(model, replace(info, min_score=choose_threshold(as_detector(graph, info), task.val_set)), path)


def _trace(task: Task, inputs: list[Array]) -> Any:
    kind, file = task.info.task, io.BytesIO()
    free = {1: "height", 2: "width"} if kind == "masks" else {0: "peaks"}
    sides = {"frames": {2: "height", 3: "width"}} | dict.fromkeys(task.outputs, free)
    with warnings.catch_warnings(action="ignore"):
        # The tracer takes a second, and torch.export half a minute.
        torch.onnx.export(
            task,
            tuple(map(torch.from_numpy, inputs)),
            file,  # type: ignore[arg-type]
            input_names=["frames", "least"][: len(inputs)],
            output_names=list(task.outputs),
            dynamic_axes=None if kind == "boxes" else sides,
            # The weights so keep their names and values, and training can start from the file.
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _save(model: Any, info: ModelInfo, path: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    path.write_bytes(model.SerializeToString())
