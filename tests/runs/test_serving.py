"""The registry as MLflow's own tools see it."""

import base64
import io
import os
import shutil
import signal
import socket
import subprocess
import zipfile
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import requests
from mlflow.exceptions import MlflowException

from dimspot.detectors.catalog import SHIPPED, load
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.io.images import write_image
from dimspot.io.model_info import ModelInfo
from dimspot.runs import registry
from dimspot.runs.artifacts import Artifacts
from dimspot.runs.pyfunc import log_pyfunc
from dimspot.runs.store import open_store
from dimspot.runs.ui import serve_ui

CHAMPION = "models:/hat@champion"


def assert_same(answer, frames, model=CHAMPION):
    table = pd.DataFrame(answer)
    for number, frame in enumerate(frames):
        found, rows = load(model).detect(frame), table[table.frame == number]
        assert len(found) > 0
        expected = np.column_stack([found.boxes, found.centres, found.scores])
        np.testing.assert_array_equal(rows[["x", "y", "w", "h", "cx", "cy", "score"]], expected)
        assert list(rows["class"]) == list(found.classes)


def colour():
    image = np.random.default_rng(1).integers(10, 13, (31, 45, 3), np.uint8)
    image[9, 20] = 250, 240, 90
    return image


def row(name, image):
    write_image(Path(name), image)
    return {"image": base64.b64encode(Path(name).read_bytes()).decode()}


def test_pyfunc_gives_the_detections_of_load(project):
    project.promote(8)
    with open_store() as store:
        model = mlflow.pyfunc.load_model(store.client.get_model_version_by_alias("hat", "champion").source)
    image = project.image()
    assert_same(model.predict(image), [image])
    assert_same(model.predict([image, colour()]), [image, colour()])
    assert_same(model.predict(np.stack([colour()] * 2)), [colour()] * 2)
    np.save(content := io.BytesIO(), image / 2)
    assert_same(model.predict(pd.DataFrame({"image": [content.getvalue()], "name": "a.NPY"})), [image / 2])
    assert model.predict(np.zeros((9, 9))).empty
    mistakes = {"array of pixels": "a.png", "A frame is": [1, 2], "same length": [[1, 2], [3]]}
    for words, request in mistakes.items():
        with pytest.raises(MlflowException, match=words):
            model.predict(request)


def requirements(folder):
    """Those of a stored model, which must hold the dimspot that they name."""
    *libraries, wheel = (folder / "requirements.txt").read_text().splitlines()
    assert not [name for name in libraries if name.startswith(("dimspot", "torch", "dvc", "mlflow="))]
    assert "dimspot==" not in (folder / "conda.yaml").read_text()
    with zipfile.ZipFile(folder / wheel) as archive:
        return archive.namelist()


def test_a_version_holds_its_dimspot_and_only_the_shipped_model_that_it_runs(tmp_path):
    (file := tmp_path / "model.json").write_text(ModelInfo("spotter-space", "built-in", ["a"], 0.5).to_json())
    log_pyfunc(Artifacts((tmp_path / "stored").as_uri(), ""), file)
    names = requirements(tmp_path / "stored")
    assert "dimspot/serving.py" in names
    assert [Path(name).name for name in names if name.endswith(".onnx")] == ["spotter-space.onnx"]


def test_promote_gives_earlier_versions_a_dimspot_of_their_own(project):
    project.promote(8)
    (folder,) = layout.ARTIFACTS.glob("*/*/artifacts/model")
    (folder / "requirements.txt").write_text("mlflow==3.19.0\ndimspot==0.1.0")
    with open_store() as store:
        store.client.delete_model_version_tag("hat", "1", registry.WHEEL_TAG)
    project.promote(2)
    assert "dimspot/serving.py" in requirements(folder)
    assert project.champion_finds() == 8


@pytest.mark.slow
def test_mlflow_serves_from_a_new_environment_the_detections_of_load(project, serve, tmp_path):
    project.promote(8)
    image = project.image()
    with open_store() as store:
        network = Path(shutil.copy(SHIPPED["spotter-infrared"], tmp_path / "model.onnx"))
        registry.register(store, "net", network, store.client.create_run("1").info.run_id)
    own = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    own |= {"MLFLOW_ENV_ROOT": str(tmp_path / "environments"), "UV_PYTHON_DOWNLOADS": "never"}
    own["MLFLOW_TRACKING_URI"] = store.uri
    command = ["mlflow", "models", "serve", "--env-manager", "uv", "--model-uri"]
    with serve(*command, "models:/net/1", env=own) as (url, _):
        y, x = np.mgrid[-48:48, -48:48]
        spot = np.random.default_rng(0).normal(60 + 150 * np.exp(-(x**2 + y**2) / 4), 2).astype(np.uint8)
        answer = requests.post(f"{url}/invocations", json={"inputs": spot.tolist()}).json()
        assert_same(answer["predictions"], [spot], network)
    (environment,) = (tmp_path / "environments").glob("mlflow-*")
    installed = {path.name for path in environment.glob("lib/*/site-packages/*")}
    assert "dimspot" in installed
    assert not installed & {"torch", "dvc", "sqlalchemy", "sklearn", "matplotlib"}

    with serve(*command, CHAMPION, env=own) as (url, _):

        def ask(**body):
            return requests.post(f"{url}/invocations", json=body).json()

        for frame in (image, colour()):
            assert_same(ask(inputs=frame.tolist())["predictions"], [frame])
        files = [row("a.png", image), row("b.bmp", colour()), row("c.tiff", image.astype(np.float32))]
        assert_same(ask(dataframe_records=files)["predictions"], [image, colour(), image.astype(np.float32)])
        assert "Row 0" in ask(dataframe_records=[{"image": "AAAA"}])["message"]


@pytest.mark.slow
def test_ui_shows_the_store_leaves_it_unchanged_and_stops(project, serve):
    project.promote(8)
    before = file_hash(layout.STORE)
    with serve("dimspot", "ui", stderr=subprocess.PIPE, text=True) as (url, process):
        links = (line.split(": ", 1) for line in process.stderr if line.startswith("  The "))
        runs, models = next(links), next(links)
        assert runs[1].startswith(f"{url}/#/experiments/1/runs")
        assert models == ["  The registry", f"{url}/#/models\n"]
        assert "MLflow" in requests.get(url).text
        file = {"name": "hat", "version": 1, "path": "artifacts/model.json"}
        assert requests.get(f"{url}/model-versions/get-artifact", file).text == project.model_text(8)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert file_hash(layout.STORE) == before


def test_ui_names_a_port_that_is_taken(project):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(DimspotError, match="another --port"):
        serve_ui(taken.getsockname()[1])
