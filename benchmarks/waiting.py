"""For each network, its patches a second, and the share of a training step that waits for its batch.

The networks are set as in params.yaml, and train on its `device`: by default a GPU, where one works.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, Trainer
from stages import in_python, project
from timing import Row, figure

from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import NETWORKS
from dimspot.io.text import read_yaml
from dimspot.pipeline.params import load_params
from dimspot.training.data import TrainingData
from dimspot.training.fit import make_trainer
from dimspot.training.loading import PatchDataModule

CLIPS, STEPS = 12, 40


class _Clock(Callback):
    """When each step starts and ends. Between steps, a batch is fetched and moved to the device."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def _tick(self, trainer: Trainer, task: Any, *_: Any) -> None:
        if task.device.type != "cpu":
            torch.accelerator.synchronize()  # A GPU works on after the call has returned.
        self.times.append(time.perf_counter())

    on_train_batch_start = on_train_batch_end = _tick


def _row(name: str) -> Row:
    params, clock = load_params(), _Clock()
    settings = params.models[name]
    task = settings.make_task(TrainingData(open_subsets(settings.dataset)["train"]), 0)
    trainer = make_trainer(settings, params.device)
    trainer.callbacks.append(clock)
    trainer.limit_val_batches = 0
    trainer.fit(task, PatchDataModule(task))
    waits, works = np.diff(clock.times)[1:].reshape(-1, 2).T
    # In the first pass each frame is read from disk, which a long training does for few of its steps.
    cached = min(max(len(task.data.train) // settings.batch_size + 1, STEPS // 4), STEPS // 2)
    wait, step = waits[cached:].mean(), (waits + works)[cached:].mean()
    rate = f"{figure(settings.batch_size / step)} patches a second on {trainer.strategy.root_device.type}"
    return Row(
        f"`{name}` waiting for a batch",
        "the whole step",
        wait,
        step,
        10,
        f"{rate}, waiting {wait / step:.1%}",
    )


def rows() -> Iterator[Row]:
    default = read_yaml(Path(__file__).parents[1] / "params.yaml")
    models = {model["detector"]: model for model in default["models"].values()}
    # The default project lacks STI's rivals, which take its entry.
    networks = {name: models.get(name, models["sti"]) | {"detector": name} for name in NETWORKS}
    # One device, since further ranks would start this whole program again.
    brief = {"epochs": 1, "steps": STEPS, "devices": 1}
    params = default | {
        "simulate": {
            name: scene | {"clips": min(CLIPS, scene["clips"])} for name, scene in default["simulate"].items()
        },
        "models": {name: model | brief for name, model in networks.items()},
        "promote": {},
    }
    with tempfile.TemporaryDirectory() as name, chdir(project(Path(name, "project"), **params)):
        in_python("simulate")
        for stage in ("extract", "inject", "split", "priors"):
            in_python(" ".join([stage, *params["datasets"]]))
        yield from map(_row, networks)
