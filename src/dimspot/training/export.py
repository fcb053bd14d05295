"""A trained network as an ONNX file that carries all it needs, checked against torch."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from scipy.spatial.distance import cdist
from torch.utils.flop_counter import FlopCounterMode

from dimspot.detections import Array
from dimspot.detectors.networks.detectors import as_detector, open_graph
from dimspot.detectors.networks.table import NETWORKS
from dimspot.errors import DimspotError
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io.machine import cores
from dimspot.io.model_info import METADATA_KEY, ModelInfo
from dimspot.training.task import Task

TOLERANCE = 1e-3
CHECKED_SIDE = 512


def export(task: Task, path: Path, origin: dict[str, Any]) -> None:
    """Write `path`. A network that lists its detections gets the best threshold on validation data."""
    (frame, *rest), kind = _example(task)[0], task.info.task
    info = replace(task.info, **cost(task), origin=origin)
    # Only a box network has one size. The others are traced on one size and checked on another.
    traced = frame if kind == "boxes" else np.zeros((1, frame.shape[1], 64, 96), np.float32)
    model = _trace(task, [traced, *rest])
    _save(model, info, path)
    graph, _ = open_graph(path, cores())
    proposals = NETWORKS[info.detector].proposals
    if (error := _difference(graph(frame, *rest), task.graph(frame, *rest), proposals)) > TOLERANCE:
        raise DimspotError(
            f"{info.detector} in ONNX differs from torch by {error:.3g}. "
            "If its loss ran away, lower its learning_rate; otherwise reinstall the locked versions."
        )
    if task.settings.min_score or kind != "masks":
        threshold = task.settings.min_score or choose_threshold(as_detector(graph, info), task.val_set)
        _save(model, replace(info, min_score=threshold), path)


def cost(task: Task) -> dict[str, Any]:
    """Its `parameters`, and its `flops` for one frame of the usual size."""
    inputs, share = _example(task)
    with FlopCounterMode(display=False) as counter:
        task.graph(*inputs)
    parameters = sum(weights.numel() for weights in task.parameters())
    return {"parameters": parameters, "flops": int(counter.get_total_flops() / share)}


def _example(task: Task) -> tuple[list[Array], Fraction]:
    """The graph's inputs, cut to CHECKED_SIDE where it takes any size, and their share of the frame."""
    whole, *rest = task.example()
    frame = whole if task.info.task == "boxes" else whole[..., :CHECKED_SIDE, :CHECKED_SIDE]
    return [frame, *rest], Fraction(frame.size, whole.size)


def _difference(ours: Sequence[Array], theirs: Sequence[Array], proposals: bool) -> float:
    """The greatest between two graphs' outputs, relative for large values. NaN counts as infinite."""
    if proposals:
        # Rounding reorders proposals that score alike, and changes which of them suppress each other.
        rows = (np.concatenate(outputs, axis=-1)[0] for outputs in (ours, theirs))
        errors = [np.quantile(cdist(*rows, "chebyshev").min(axis=0), 0.75)]
    else:
        errors = [(np.abs(a - b) / (1 + np.abs(b))).max(initial=0) for a, b in zip(ours, theirs, strict=True)]
    return float(np.nan_to_num(errors, nan=np.inf).max())


def _trace(task: Task, inputs: list[Array]) -> Any:
    kind, file = task.info.task, io.BytesIO()
    free = {"masks": {1: "height", 2: "width"}, "boxes": {1: "boxes"}, "spots": {0: "peaks"}}[kind]
    sides = {} if kind == "boxes" else {"frames": {2: "height", 3: "width"}}
    with warnings.catch_warnings(action="ignore"):
        # The tracer takes a second, and torch.export half a minute.
        torch.onnx.export(
            task,
            tuple(map(torch.from_numpy, inputs)),
            file,  # type: ignore[arg-type]
            input_names=["frames", "least"][: len(inputs)],
            output_names=list(task.outputs),
            dynamic_axes=sides | dict.fromkeys(task.outputs, free),
            # The weights so keep their names and values, and training can start from the file.
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _save(model: Any, info: ModelInfo, path: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: info.to_json()})
    path.write_bytes(model.SerializeToString())
