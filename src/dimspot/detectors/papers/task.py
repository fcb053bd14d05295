"""The papers' networks as mask and box tasks."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dimspot.datasets.priors import Priors
from dimspot.detectors.imports import imported
from dimspot.detectors.networks.boxes import BoxTask
from dimspot.detectors.networks.inputs import Inputs
from dimspot.detectors.networks.masks import MaskTask
from dimspot.detectors.papers.vgg import imagenet_weights
from dimspot.io import layout
from dimspot.training.data import TrainingData
from dimspot.training.task import Task

if TYPE_CHECKING:
    from dimspot.detectors.papers.settings import PaperSettings


def paper_task(settings: "PaperSettings", data: TrainingData, seed: int) -> Task:
    """The task of the network that `settings` names."""
    inputs = Inputs(**settings.inputs)
    inputs = replace(inputs, size=settings.size or inputs.size)
    offered: dict[str, Any] = {"width": settings.width, "pretrained": settings.pretrained}
    if settings.fitted_priors:
        offered["priors"] = Priors.read(layout.priors(settings.dataset))
    kind = BoxTask if settings.task == "boxes" else MaskTask
    task = kind(settings, data, seed, inputs, imported(settings.network), **offered)
    if isinstance(task, MaskTask):
        task.stride, task.reach = task.net.stride, task.net.reach
    if settings.pretrained and not settings.start_from:
        task.net.load_imagenet(imagenet_weights())
    return task.with_channels_last()
