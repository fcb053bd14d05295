"""A tiny project whose scores are known: `top-hat` at a threshold finds the spots that are that bright."""

import multiprocessing
import os
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from ruamel.yaml import YAML

from dimspot.datasets.store import Dataset, Frame, Shard, write_index
from dimspot.datasets.subset import Subset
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
    def image(clip="a"):
        """Each clip is another scene: its lower rows, far from the spots, hold broad waves of their own."""
        image = np.random.default_rng(0).integers(7000, 7003, (112, 176), np.uint16)
        waves = np.random.default_rng(ord(clip)).uniform(0, 30, (3, 5))
        image[48:] += (cv2.resize(waves, (176, 64)) * np.hanning(64)[:, None]).astype(np.uint16)
        image[24, 16::16] += np.arange(SPOTS, 0, -1, np.uint16) * 40
        return image

    def write_data(self, labelled=SPOTS, clips=None, names=("spot",)):
        """`clips` gives each validation clip's number of targets: its brightest spots, of `names` in turn."""
        folder = layout.dataset("spots")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        splits = dict.fromkeys(clips or "a", "val") | {"z": "test"}
        frames = []
        with Shard(folder, "a") as shard:
            for clip in splits:
                count = (clips or {}).get(clip, labelled)
                boxes = [[16 * (at + 1), 24, 1, 1] for at in range(count)]
                labels = {"labelled": True, "boxes": boxes, "classes": list(islice(cycle(names), count))}
                frames.append(Frame(f"{clip}.png", clip, 0, clip, shard.put(self.image(clip)), **labels))
        write_index(folder, frames, names)
        write_text(layout.splits("spots"), "group,split\n" + "".join(f"{c},{s}\n" for c, s in splits.items()))

    @staticmethod
    def record(*clips):
        """As a model that trained on these clips holds it."""
        dataset = Dataset(layout.dataset("spots"))
        return Subset(dataset, [frame for frame in dataset.frames if frame.clip in clips]).content()

    def model_text(self, finds, classes=("spot",), saw=(), seed=0):
        peaks = [*load("top-hat", min_score=8).detect(self.image()).scores[:SPOTS], 8]
        threshold = (peaks[finds - 1] + peaks[finds]) / 2 if finds else 2 * peaks[0]
        origin = {"params": {"detector": "top-hat", "dataset": "spots"}, "seed": seed, "data_hash": "d47a"}
        facts = {"origin": origin, "trained_on": self.record(*saw) if saw else None}
        return ModelInfo("top-hat", "built-in", list(classes), float(threshold), **facts).to_json()

    def train(self, finds, name="hat", classes=("spot",), saw=(), entry=None, **rule):
        """`saw` names the clips that it trained on, and `entry` holds more keys for params.yaml."""
        write_text(layout.model(name) / "model.json", self.model_text(finds, classes, saw))
        self.params["models"][name] = {"detector": "top-hat", "dataset": "spots", **(entry or {})}
        self.params["promote"][name] = {"metric": "target_recall", **rule}
        YAML().dump(self.params, layout.PARAMS)

    @staticmethod
    def evaluate(name="hat"):
        from dimspot.pipeline.params import load_params
        from dimspot.pipeline.results import read_results
        from dimspot.pipeline.stages import evaluate

        evaluate.run(load_params(), name)
        return read_results(name)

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
