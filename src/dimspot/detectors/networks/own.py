"""A user's own network as a task. It is tried out first, so that a misfit shows before any training."""

import copy
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from dimspot.detectors.imports import imported_from_project, users_code
from dimspot.detectors.networks.boxes import BoxTask
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.masks import MaskTask
from dimspot.detectors.networks.specs import USUAL_REACH, USUAL_STRIDE
from dimspot.errors import DimspotError
from dimspot.training.data import TrainingData
from dimspot.training.export import checked_graph
from dimspot.training.task import Task

if TYPE_CHECKING:
    from dimspot.detectors.networks.settings import OwnSettings

USUAL_SIZE = 320
"""The input side of a box network that states none. It is a multiple of every usual stride."""
_BATCH = 2
"""The least that batch normalisation can train on."""
_INPUT_KEYS = (
    "If it needs another input, give its entry in params.yaml `channels` (3 for RGB), `neighbours`, `stride` "
    "(what the sides must be multiples of) or `tile` (the only side that it takes)."
)


def own_task(settings: "OwnSettings", data: TrainingData, seed: int) -> Task:
    """The task of the class that `settings` names, once it has shown that it can be trained and exported."""
    name, boxes = settings.detector, settings.task == "boxes"
    network = imported_from_project(name)
    with users_code(name, "could not be made", "Its keywords go under `settings` in params.yaml."):
        task = (BoxTask if boxes else MaskTask)(settings, data, seed, _inputs(settings), network)
    if not isinstance(task.net, nn.Module) or not any(each.requires_grad for each in task.net.parameters()):
        raise DimspotError(
            f"{name} has no weights to train. Name a torch.nn.Module that has some, or a dimspot.Detector."
        )
    if isinstance(task, MaskTask):
        task.side, task.reach = settings.tile, USUAL_REACH if settings.reach is None else settings.reach
        task.stride = 1 if settings.tile else settings.stride or USUAL_STRIDE
    # On a copy, since a step in training mode would move the statistics of batch normalisation.
    trial = copy.deepcopy(task, {id(data): data})
    _check_outputs(trial.eval())
    _check_loss(trial.train())
    checked_graph(trial.eval())
    return task


def _inputs(settings: "OwnSettings") -> Inputs:
    try:
        return Inputs(
            colour=settings.channels == 3,
            bands=None if settings.channels in (1, 3) else settings.channels,
            before=settings.neighbours,
            after=settings.neighbours,
            size=(settings.size or USUAL_SIZE) if settings.task == "boxes" else None,
            normaliser=settings.normaliser,
        )
    except ValueError as error:
        raise DimspotError(f"{settings.detector}: {error}. Remove `normaliser` from its entry.") from error


def _shapes(output: Any) -> Any:
    if isinstance(output, dict):
        return {key: _shapes(value) for key, value in output.items()}
    if isinstance(output, list | tuple):
        return [_shapes(each) for each in output]
    return tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__


def _check_outputs(task: MaskTask | BoxTask) -> None:
    """On a patch and, where any size must do, on a frame whose sides differ."""
    name, (height, width) = task.settings.detector, task.patch_shape
    batch = 1 if getattr(task.net, "proposals", False) is True else _BATCH
    for sides in [(task.side, task.side)] if task.side else [(height, width), (height, width + task.stride)]:
        shape = (batch, task.inputs.channels, *sides)
        with users_code(name, f"fails on an input of {shape}", _INPUT_KEYS):
            output = task.net(torch.randn(shape))
        got = _shapes(output)
        if isinstance(task, BoxTask):
            count = got[0][1] if isinstance(got, list) and len(got) == 2 and len(got[0]) == 3 else "P"
            wanted: Any = [(batch, count, 4), (batch, count, 1 + len(task.classes))]
            meaning = "boxes as x, y, w, h in pixels, and logits for the background and each class."
        else:
            wanted = (batch, *sides) if got == (batch, *sides) else (batch, 1, *sides)
            meaning = f"one logit for each pixel. A box network says `task: boxes`. {_INPUT_KEYS}"
        if got != wanted:
            raise DimspotError(
                f"{name} gives {got} for an input of {shape}. It must give {wanted}: {meaning}"
            )
        if isinstance(output, Tensor) and "Sigmoid" in type(output.grad_fn).__name__:
            raise DimspotError(f"{name} ends in a sigmoid. Remove that, so that it gives logits.")


def _check_loss(task: MaskTask | BoxTask) -> None:
    name, (height, width) = task.settings.detector, task.patch_shape
    images = torch.randn(_BATCH, task.inputs.channels, height, width)
    if isinstance(task, BoxTask):
        truths = [torch.tensor([[width / 2, height / 2, width / 8, height / 8, 0]]), torch.zeros(0, 5)]
        fix = "A box network needs a method `loss(images, truths)`, with an (N, 5) tensor for each image."
    else:
        truths = list((images[:, 0] > 2).float())
        fix = "Its `loss(logits, masks)`, if it has one, gets masks of 0 and 1 in the shape of its logits."
    with users_code(name, f"fails to give a loss for a batch of {tuple(images.shape)}", fix):
        loss = task.loss(images, truths)
        if not isinstance(loss, Tensor) or loss.ndim:
            raise DimspotError(f"The loss of {name} is {_shapes(loss)}. It must be a tensor of the shape ().")
        loss.backward()
