"""The share of a training step that waits for its batch, for each network, set as in params.yaml."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import numpy as np
from pytorch_lightning.profilers import SimpleProfiler
from stages import in_python, project
from timing import Row

from dimspot.datasets.subset import open_subsets
from dimspot.detectors.catalog import NETWORKS
from dimspot.io.text import read_yaml
from dimspot.pipeline.params import load_params
from dimspot.training.data import TrainingData
from dimspot.training.fit import make_trainer
from dimspot.training.loading import PatchDataModule

CLIPS, STEPS = 12, 40


def _row(name: str) -> Row:
    settings = load_params().models[name]
    task, trainer = (
        settings.make_task(TrainingData(open_subsets(settings.dataset)["train"]), 0),
        make_trainer(settings),
    )
    trainer.profiler, trainer.limit_val_batches = SimpleProfiler(), 0
    trainer.fit(task, PatchDataModule(task))
    spent = trainer.profiler.recorded_durations
    waits = np.array(spent["[_TrainingEpochLoop].train_dataloader_next"][:STEPS])
    steps = waits + spent["run_training_batch"]
    # In the first pass each frame is read from disk, which a long training does for few of its steps.
    cached = max(len(task.data.train) // settings.batch_size + 1, STEPS // 4)
    wait, step = waits[cached:].mean(), steps[cached:].mean()
    first = waits[1 : len(task.data.train) // settings.batch_size].mean()
    note = f"{wait / step:.1%}, and {first / (first + step - wait):.0%} while frames come from disk"
    return Row(f"`{name}` waiting for a batch", "the whole step", wait, step, 10, note)


def rows() -> Iterator[Row]:
    default = read_yaml(Path(__file__).parents[1] / "params.yaml")
    models = {model["detector"]: model for model in default["models"].values()}
    # The default project lacks STI's rivals, which take its entry.
    networks = {name: models.get(name, models["sti"]) | {"detector": name} for name in NETWORKS}
    params = default | {
        "simulate": {name: scene | {"clips": CLIPS} for name, scene in default["simulate"].items()},
        "models": {name: model | {"epochs": 1, "steps": STEPS} for name, model in networks.items()},
        "promote": {},
    }
    with tempfile.TemporaryDirectory() as name, chdir(project(Path(name, "project"), **params)):
        in_python("simulate")
        for stage in ("extract", "inject", "split", "priors"):
            in_python(" ".join([stage, *params["datasets"]]))
        yield from map(_row, networks)
