"""Saving a task's weights, and starting from those of another model. Neither runs code from a file."""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch
from torch import Tensor

from dimspot.errors import DimspotError
from dimspot.io.files import file_hash
from dimspot.io.labels import fold
from dimspot.io.model_info import METADATA_KEY, ModelInfo
from dimspot.io.progress import console
from dimspot.training.export import checked_graph
from dimspot.training.task import Task

FORMAT = 1
LEAST_FIT = 0.1
"""Of a network's weights. Unrelated networks share less, by chance: an output's bias, say."""


class StartingModel(NamedTuple):
    """What `start_from` names."""

    weights: Mapping[str, Tensor]
    info: ModelInfo | None
    """None for weights that dimspot did not write."""
    digest: str
    """Of its file."""
    graph: bytes | None
    """That file's content, if it is a model that runs as it is."""

    def as_onnx(self, task: Task) -> bytes:
        """This model as a file that can be scored, given a task that has just taken its weights."""
        trained_on = self.info.trained_on if self.info else None
        return self.graph or replace(task.stored_info(), trained_on=trained_on).stored_in(
            checked_graph(task.eval())
        )


def save_weights(task: Task, info: ModelInfo, path: Path) -> None:
    """Tensors and plain values only, so that `torch.load(path, weights_only=True)` reads them."""
    with path.open("wb") as file:
        torch.save({"format": FORMAT, "state_dict": task.state_dict(), METADATA_KEY: info.to_json()}, file)


def read_weights(path: Path) -> StartingModel:
    """From an ONNX file, or from a file that `torch.save` made of a state dict."""
    weights: Any
    graph = path.read_bytes() if path.suffix.lower() == ".onnx" else None
    try:
        if graph is not None:
            model = onnx.load_from_string(graph)
            stored = (each for each in model.graph.initializer if not each.external_data)
            weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored}
            text = {each.key: each.value for each in model.metadata_props}.get(METADATA_KEY)
        else:
            saved = torch.load(path, "cpu", weights_only=True)
            weights, text = saved.get("state_dict", saved), saved.get(METADATA_KEY)
        tensors = {name: value for name, value in weights.items() if isinstance(value, Tensor)}
    except Exception as error:  # Protobuf, pickle and torch share no narrower base.
        refused = " It holds objects, which could run code." * isinstance(error, pickle.UnpicklingError)
        raise DimspotError(
            f"{path} has no weights to start from.{refused} Give a network's model.onnx or weights.pt, or a "
            "file from `torch.save(network.state_dict(), ...)`."
        ) from error
    info = ModelInfo.from_json(text, path) if text else None
    return StartingModel(tensors, info, file_hash(path), graph if info else None)


def take_weights(task: Task, weights: Mapping[str, Tensor]) -> None:
    """Copy the weights that have the same name and shape. The others, such as a new class's, stay random."""
    # A user's own state dict is that of the network, and not of the task around it.
    weights = {f"net.{name}": value for name, value in weights.items()} | dict(weights)
    weights |= _class_rows(task, weights)
    shapes = {name: tuple(value.shape) for name, value in weights.items()}
    fitting = {
        name: weights[name] for name, own in task.state_dict().items() if shapes.get(name) == own.shape
    }
    sizes = {name: own.numel() for name, own in task.named_parameters()}
    share = sum(size for name, size in sizes.items() if name in fitting) / sum(sizes.values())
    start, detector = task.settings.start_from, task.settings.detector
    if share < LEAST_FIT:
        name = max(sizes.keys() - fitting.keys(), key=lambda name: (sizes[name], name))
        raise DimspotError(
            f"The weights of {start} do not fit {detector}: {share:.0%} have the same name and shape. For "
            f"example, {name} is {tuple(task.get_parameter(name).shape)} here, and "
            f"{shapes.get(name, 'missing')} there. Start from a model of the same "
            "network and width, or remove `start_from`."
        )
    task.load_state_dict(fitting, strict=False)
    console.print(f"{share:.1%} of the weights of {detector} start from {start}.")


def _class_rows(task: Task, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The layers that have a row for each class, with the starting model's rows for the classes that stay."""
    known, layers = [fold(name) for name in task.data.known_classes], {}
    kept = {row: known.index(fold(name)) for row, name in enumerate(task.classes) if fold(name) in known}
    for name, own in task.state_dict().items() if kept and len(known) != len(task.classes) else ():
        given = weights.get(name, own)
        if own.shape[:1] == (len(task.classes),) and given.shape == (len(known), *own.shape[1:]):
            layers[name] = own.clone()
            layers[name][list(kept)] = given[list(kept.values())].to(own)
    return layers
