"""A tiny project whose scores are known: `top-hat` at a threshold finds the spots that are that bright."""

import multiprocessing
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from dimspot.datasets.store import Frame, Shard, write_index
from dimspot.detectors.catalog import load
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.model_info import ModelInfo
from dimspot.runs.store import open_store

SPOTS = 10


class Project:
    """Works in the current folder. A model that finds n of the ten spots has a `target_recall` of n / 10."""

    def __init__(self):
        self.params = {"datasets": {"spots": {"source": "raw"}}, "models": {}, "promote": {}}
        self.write_data()

    @staticmethod
    def image():
        image = np.random.default_rng(0).integers(7000, 7003, (48, 176), np.uint16)
        image[24, 16::16] += np.arange(SPOTS, 0, -1, np.uint16) * 40
        return image

    def write_data(self, labelled=SPOTS):
        """Only the `labelled` brightest spots are targets."""
        folder = layout.dataset("spots")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        boxes = [[16 * (at + 1), 24, 1, 1] for at in range(labelled)]
        with Shard(folder, "a") as shard:
            labels = {"labelled": True, "boxes": boxes, "classes": ["spot"] * labelled}
            frame = Frame("a.png", "a", 0, "a", shard.put(self.image()), **labels)
        write_index(folder, [frame], ["spot"])
        write_text(layout.splits("spots"), "group,split\na,val\n")

    def model_text(self, finds, classes=("spot",)):
        peaks = [*load("top-hat", min_score=8).detect(self.image()).scores[:SPOTS], 8]
        threshold = (peaks[finds - 1] + peaks[finds]) / 2 if finds else 2 * peaks[0]
        origin = {"params": {"detector": "top-hat", "dataset": "spots"}, "seed": 0, "data_hash": "d47a"}
        return ModelInfo("top-hat", "built-in", list(classes), float(threshold), origin=origin).to_json()

    def train(self, finds, name="hat", classes=("spot",), **rule):
        write_text(layout.model(name) / "model.json", self.model_text(finds, classes))
        self.params["models"][name] = {"detector": "top-hat", "dataset": "spots"}
        self.params["promote"][name] = {"metric": "target_recall", **rule}
        YAML().dump(self.params, layout.PARAMS)

    def promote(self, finds=None, name="hat", **settings):
        """Run the stage, with a new model if `finds` is given, and return its decision."""
        from dimspot.pipeline.params import load_params
        from dimspot.pipeline.stages import promote

        if finds is not None:
            self.train(finds, name, **settings)
        promote.run(load_params())
        return self.decision(name)

    @staticmethod
    def decision(name="hat"):
        return YAML(typ="safe").load(layout.PROMOTION)[name]

    def champion_finds(self, name="hat"):
        return len(load(f"models:/{name}@champion").detect(self.image()))


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Making one takes seconds of migrations."""
    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{path}")
        with open_store():
            return path


@pytest.fixture
def project(tmp_path, monkeypatch, empty_database):
    root = tmp_path / "my project 100%"
    root.mkdir()
    monkeypatch.chdir(root)
    # The store sets variables, and commands look for each other on the PATH.
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("DVC_ROOT", "DVC_EXP"))}
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(kept, PATH=f"{Path(sys.executable).parent}{os.pathsep}{kept['PATH']}")
    shutil.copy(empty_database, layout.STORE)
    yield Project()
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def forked():
    """Run functions at once, each in a process that need not import MLflow again, and give the exit codes."""

    def run(functions):
        processes = [multiprocessing.get_context("fork").Process(target=each) for each in functions]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
        return [process.exitcode for process in processes]

    return run
