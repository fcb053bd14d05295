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
from dimspot.network_detectors import INPUT, as_detector, open_graph, pad_to_stride, round_up
from dimspot.training.data import load
from dimspot.training.task import Task

TOLERANCE = 1e-3
CHECKED_SIDE = 256


def export(task: Task, path: Path, origin: dict[str, Any]) -> None:
    """Write `path`. A box network gets the threshold that does best on validation data."""
    example, boxes = _example(task), task.info.task == "boxes"
    parameters = sum(weights.numel() for weights in task.parameters())
    info = replace(task.info, parameters=parameters, flops=_flops(task, example), origin=origin)
    # A mask network takes any size, so it is traced on one size and checked on another.
    model = _trace(task, example if boxes else np.zeros((1, example.shape[1], 64, 96), np.float32), boxes)
    _save(model, info, path)
    graph, _ = open_graph(path, cores())
    for ours, theirs in zip(graph(example), task.graph(example), strict=True):
        if not np.allclose(ours, theirs, rtol=TOLERANCE, atol=TOLERANCE):
            raise DimspotError(
                f"{info.detector} in ONNX differs from torch by {np.abs(ours - theirs).max():.3g}. "
                "If its loss ran away, lower its learning_rate; otherwise reinstall the locked versions."
            )
    if boxes:
        _save(model, replace(info, min_score=choose_threshold(as_detector(graph, info), task.val_set)), path)


def _example(task: Task) -> Array:
    inputs = task.settings.inputs
    item, side = load(task.val_set, 0, inputs), inputs.size or CHECKED_SIDE
    image = inputs.stack([frame[:side, :side] for frame in item.frames], item.levels)
    return pad_to_stride(image, task.stride)[None].transpose(0, 3, 1, 2)


def _flops(task: Task, example: Array) -> int:
    with FlopCounterMode(display=False) as counter:
        task.graph(example)
    height, width = (
        task.settings.inputs.size or round_up(side, task.stride) for side in task.train_set.frame_size
    )
    return counter.get_total_flops() * height * width // example[0, 0].size


def _trace(task: Task, example: Array, boxes: bool) -> Any:
    outputs = ["boxes", "scores"] if boxes else ["scores"]
    sides = None if boxes else {INPUT: {2: "height", 3: "width"}, "scores": {1: "height", 2: "width"}}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracer takes a second, and torch.export half a minute.
        torch.onnx.export(
            task,
            (torch.from_numpy(example),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=outputs,
            dynamic_axes=sides,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _save(model: Any, info: ModelInfo, path: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    path.write_bytes(model.SerializeToString())
