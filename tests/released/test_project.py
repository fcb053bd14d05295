"""What commit fbb9fb3 stored still opens and runs. make_project.py made the archive with that code."""

import json
import re
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.io import layout
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import TEMPLATE
from dimspot.pipeline.project.upgrade import is_outdated, upgrade
from dimspot.pipeline.results import read_results
from dimspot.runs.decisions import read_decisions
from dimspot.runs.listing import registry_lines

MODELS = ("fcnn", "spotter", "mpcm")
OWN_STAGE = "  notes:  # Mine.\n    cmd: echo done\n"


@pytest.fixture
def expected(tmp_path, monkeypatch):
    """What the project held and its champions found. A copy of it is the working directory."""
    shutil.unpack_archive(Path(__file__).with_name("project.tar.xz"), tmp_path / "old", filter="data")
    monkeypatch.chdir(tmp_path / "old")
    return json.loads(Path("expected.json").read_text())


def images():
    return [sample.window[0] for sample in open_subsets("spots")["test"].samples()]


def frames():
    return {
        split: [[frame.clip, frame.index, np.asarray(frame.boxes).tolist()] for frame in subset.frames]
        for split, subset in open_subsets("spots").items()
    }


def assert_finds(model, found):
    detector = dimspot.load(model)
    assert sum(len(then["scores"]) for then in found) > 0
    for image, then in zip(images(), found, strict=True):
        now = detector.detect(image)
        np.testing.assert_allclose(now.centres, np.reshape(then["centres"], (-1, 2)), atol=1e-3)
        np.testing.assert_allclose(now.scores, then["scores"], rtol=1e-3)


def test_its_params_data_set_and_splits_open(expected):
    assert tuple(load_params().models) == MODELS
    assert frames() == expected["frames"]
    assert [image.sum() for image in images()] == expected["pixel_sums"]


@pytest.mark.parametrize("name", MODELS)
def test_its_model_files_and_champions_find_what_they_found(expected, name):
    found = expected["found"][name]
    assert_finds(layout.model_file(name), found)
    assert_finds(f"models:/{name}@champion", found)


def test_mlflow_loads_its_champions(expected, monkeypatch):
    assert "models:/spotter@champion is version 1" in registry_lines()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{layout.STORE.absolute()}")
    for name in MODELS:
        table = mlflow.pyfunc.load_model(f"models:/{name}@champion").predict(images()[0])
        np.testing.assert_allclose(table[["cx", "cy"]], expected["found"][name][0]["centres"], atol=1e-3)


def test_its_decisions_and_metrics_open(expected):
    assert all(read_decisions()[name].champion for name in MODELS)
    assert read_results("mpcm").seeds[0].test["frames"] == len(expected["frames"]["test"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fcnn", "spotter"])
def test_its_weights_fit_todays_networks(expected, name):
    import torch

    from dimspot.training.data import TrainingData
    from dimspot.training.weights import read_weights, take_weights

    splits = open_subsets("spots")
    start = read_weights(layout.model(name) / "weights.pt")
    settings = load_params().models[name].for_weights(start.weights)
    task = settings.make_task(TrainingData(splits["train"], splits["val"], []), seed=1)
    take_weights(task, start.weights)
    stored = torch.load(layout.model(name) / "weights.pt", weights_only=True)["state_dict"]
    for key, value in task.net.named_parameters():
        assert torch.equal(value, stored[f"net.{key}"]), key


def test_upgrade_replaces_our_stages_and_keeps_the_users(expected):
    before = layout.PIPELINE.read_text().replace("\nplots:", f"{OWN_STAGE}\nplots:")
    layout.PIPELINE.write_text(before)
    assert is_outdated(layout.PIPELINE)
    assert upgrade(Path()).read_text() == before
    assert not is_outdated(layout.PIPELINE)
    assert not is_outdated(TEMPLATE / layout.PIPELINE)
    assert OWN_STAGE in layout.PIPELINE.read_text()
    assert upgrade(Path()) is None


@pytest.mark.slow
def test_dvc_repro_runs_with_its_own_dvc_yaml_and_after_an_upgrade(expected, sh):
    def repro(*options):
        output = sh("dvc", "repro", *options)
        return output, re.findall(r"Running stage '(.+)'", output)

    sh("git", "init")
    own = {path: path.read_bytes() for path in (layout.PIPELINE, layout.PARAMS)}
    output, ran = repro("--force")
    assert {"train@spotter", "evaluate@mpcm", "promote", "report"} <= set(ran)
    assert "Run `dimspot upgrade`" in output
    assert own == {path: path.read_bytes() for path in own}
    splits = frames()
    assert {split: [row[:2] for row in rows] for split, rows in splits.items()} == {
        split: [row[:2] for row in rows] for split, rows in expected["frames"].items()
    }
    assert all(decision.champion_value is not None for decision in read_decisions().values())

    sh("dimspot", "upgrade")
    output, ran = repro("evaluate@mpcm")
    assert "dimspot upgrade" not in output
    assert "evaluate@mpcm" in ran
    assert "reports/scores/mpcm/validation.json" in sh("dvc", "metrics", "show")
