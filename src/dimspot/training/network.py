"""From a network's entry under `models:` to a trained task and its files."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from dimspot.datasets.subset import Subset
from dimspot.detectors.networks.boxes import BoxTask
from dimspot.detectors.networks.masks import MaskTask
from dimspot.detectors.networks.table import NETWORKS
from dimspot.detectors.spotter.task import SpotTask
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.pipeline.fingerprints import fingerprint
from dimspot.training.settings import NetworkSettings
from dimspot.training.task import Task

WEIGHTS_FORMAT = 1
TASKS: dict[str, type[Task]] = {"masks": MaskTask, "boxes": BoxTask, "spots": SpotTask}


def make_task(
    settings: NetworkSettings,
    splits: Mapping[str, Subset],
    seed: int,
    companions: Sequence[tuple[Subset, float]] = (),
) -> Task:
    train, val = splits["train"], splits["val"]
    for name in ("train", "val"):
        if not any(frame.boxes for frame in splits[name].frames):
            raise DimspotError(
                f"The {name} split of {settings.dataset} has no target. Add labelled clips, move one there "
                f"in {layout.splits(settings.dataset)}, or plant targets with `inject:`."
            )
    if settings.inputs.after and not train.has_neighbours(settings.inputs.after):
        raise DimspotError(
            f"{settings.detector} compares each frame with its neighbours, which {settings.dataset} lacks. "
            f"In params.yaml, give datasets.{settings.dataset} `neighbours: {settings.inputs.after}`, and "
            "`sequences: true` if its folders of images are clips."
        )
    task = TASKS[NETWORKS[settings.detector].task](settings, train, val, seed)
    for subset, _ in companions:
        if task.info.classes[1:] and (strange := set(subset.dataset.classes) - set(task.info.classes)):
            raise DimspotError(
                f"{subset.dataset.folder.name} has the class '{min(strange)}', which "
                f"{settings.dataset} lacks. Take it out of datasets.{settings.dataset}.train_with."
            )
    task.companions = companions
    return task


def state_file(name: str, task: Task, origin: Mapping[str, Any]) -> Path:
    """Where training keeps its last epoch. Other params, data, priors or code give another file."""
    code = [fingerprint(module) for module in (__name__, type(task.net).__module__)]
    digest = hashlib.sha256(json.dumps([origin, task.info.to_json(), code]).encode())
    return layout.training_state(name) / f"{digest.hexdigest()[:16]}.ckpt"


def save_weights(task: Task, path: Path) -> None:
    """Tensors and plain values only, so that `torch.load(path, weights_only=True)` reads them."""
    with path.open("wb") as file:
        torch.save({"format": WEIGHTS_FORMAT, "state_dict": task.state_dict()}, file)
