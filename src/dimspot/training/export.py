"""A trained network as an ONNX file that carries all it needs, checked against torch."""

import io
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from torch.utils.flop_counter import FlopCounterMode

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.evaluation.threshold import choose_threshold
from dimspot.io.machine import cores
from dimspot.io.model_info import ModelInfo
from dimspot.pixels.tiles import round_up
from dimspot.training.task import Task

TOLERANCE = 1e-3
"""Sums in another order differ by far less, and a wrong graph by far more."""
CHECKED_SIDE, TRACED_SIDE = 512, 64
"""A graph that takes any size is run on no more of a frame than this, and traced on about this."""


class _Example(NamedTuple):
    inputs: list[Array]
    outputs: list[Array]
    cost: dict[str, Any]


def export(task: Task, origin: dict[str, Any], min_score: float) -> tuple[bytes, ModelInfo]:
    """The content of a task's model file, and the metadata in it.

    Args:
        task: In evaluation mode, on the processor.
        origin: See `ModelInfo.origin`.
        min_score: The threshold to keep if there is no validation data to choose one on.
    """
    example, settings = _run_example(task), task.settings
    content, graph = task.quickened(*_checked_graph(task, example))
    info = replace(task.stored_info(), **example.cost, origin=origin, trained_on=task.data.trained_on)
    if settings.min_score or not task.tunes_threshold:
        min_score = settings.min_score or task.least_score
    elif task.data.val is not None:
        detector = task.detector(graph, replace(task.info, min_score=min_score))
        # A few verdicts leave some classes in doubt, which a higher threshold would turn into misses.
        blind = settings.ignore_classes or settings.retain
        min_score = choose_threshold(detector, task.data.val, ignore_classes=blind)
    info = replace(info, min_score=min_score)
    return info.stored_in(content), info


def checked_graph(task: Task) -> bytes:
    """The task's graph as ONNX, with no metadata. It is an error if that cannot be made, or differs."""
    return _checked_graph(task, _run_example(task))[0]


def cost(task: Task) -> dict[str, Any]:
    """The network's `parameters`, and its `flops` for one frame of the usual size."""
    return _run_example(task).cost


def _run_example(task: Task) -> _Example:
    whole, *rest = task.example()
    side = task.side or round_up(CHECKED_SIDE, task.stride)
    frame = np.ascontiguousarray(whole[..., :side, :side])
    with FlopCounterMode(display=False) as counter:
        outputs = task.graph(frame, *rest)
    parameters = sum(weights.numel() for weights in task.parameters())
    flops = counter.get_total_flops() * whole.size // frame.size
    return _Example([frame, *rest], outputs, {"parameters": parameters, "flops": flops})


def _checked_graph(task: Task, example: _Example) -> tuple[bytes, Any]:
    name, (frame, *rest) = task.settings.detector, example.inputs
    # Traced on one size and checked on another, so that a size which is baked into the graph shows.
    sides = [round_up(TRACED_SIDE, task.stride) + more * task.stride for more in (1, 2)]
    traced = frame if task.side else np.zeros((*frame.shape[:2], *sides), np.float32)
    frozen = {key: weights.numpy() for key, weights in task.frozen().items()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 4
    try:
        content = _trace(task, [traced, *rest])
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])

        def graph(*inputs: Array) -> list[Array]:
            return session.run(None, dict(zip(task.input_names, inputs, strict=True)) | frozen)

        difference = task.difference(graph(*example.inputs), example.outputs)
    except Exception as error:  # The exporter's and ONNX Runtime's errors share no narrower base.
        raise DimspotError(
            f"{name} cannot be exported to ONNX from an input of {traced.shape} and then run on "
            f"{frame.shape}: {str(error).strip().splitlines()[0]} Use only operators that ONNX has, and take "
            "sizes from `x.shape` without turning them into Python numbers."
        ) from error
    if not difference <= TOLERANCE:
        raise DimspotError(
            f"{name} in ONNX differs from torch by {difference:.3g}. If its loss ran away, lower its "
            "learning_rate. Otherwise, make sure that `forward` neither draws random numbers nor branches on "
            "its input."
        )
    return content, graph


def _trace(task: Task, inputs: list[Array]) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracer takes a second, and torch.export half a minute.
        torch.onnx.export(
            task,
            (*map(torch.from_numpy, inputs), *task.frozen().values()),
            file,  # type: ignore[arg-type]
            input_names=(*task.input_names, *task.frozen()),
            output_names=task.output_names,
            dynamic_axes=task.free_axes(),
            # The weights so keep their names and values, and training can start from the file.
            do_constant_folding=False,
            dynamo=False,
        )
    return file.getvalue()
