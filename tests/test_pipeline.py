"""A project from `init` to `detect`, under the real DVC. The class's tests run in order, on one project."""

import csv
import json
import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from mlflow import MlflowClient
from nbclient import NotebookClient

from dimspot.io.machine import cores
from dimspot.pipeline.params import load_params

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SPLITS = ("validation", "test")
WATCHDOG = """
import sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        with open(__file__ + ".log", "a") as log:
            print(event, arguments, file=log)
        raise OSError("No connections here.")

sys.addaudithook(watch)
"""
OWN_NETWORK = """
import torch

class Tiny(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Conv2d(1, 4, 5, padding=2), torch.nn.ReLU(), torch.nn.Conv2d(4, 1, 1))
"""
MORE_MODELS = """
  mine: {detector: "mynet:Tiny", dataset: spots, crop: 24, seeds: 2,
    epochs: 1, steps: 60, learning_rate: 0.02}
  spoilt: {detector: fcnn, dataset: spots, start_from: "models:/fcnn@champion",
    epochs: 1, steps: 2, learning_rate: 0.5}
promote:
"""


def stages(output):
    """Those that ran after `fingerprint`, which always does."""
    first, *others = re.findall(r"Running stage '(.+)'", output)
    assert first == "fingerprint"
    return others


@pytest.fixture(scope="class")
def project(tmp_path_factory, sh, small):
    folder = small(
        tmp_path_factory.mktemp("pipeline") / "my project", ("crop: 24", "threads: 1, cache: 0.1, crop: 24")
    )
    (folder.parent / "sitecustomize.py").write_text(WATCHDOG)
    path = os.pathsep.join(filter(None, [str(folder.parent), os.environ.get("PYTHONPATH")]))
    (folder.parent / "output.txt").write_text(sh("dvc", "repro", cwd=folder, env={"PYTHONPATH": path}))
    return folder


def champion(project, name):
    client = MlflowClient(uri := f"sqlite:///{project}/mlflow.db", uri)
    return int(client.get_model_version_by_alias(name, "champion").version)


class TestProject:
    def test_it_ends_in_champions_and_a_report(self, project):
        assert json.loads((project / "reports/metrics/fcnn.json").read_text())["iou"] > 0.3
        assert champion(project, "fcnn") == champion(project, "mpcm") == 1
        assert "mpcm" in (project / "reports/index.html").read_text()

    def test_it_opened_no_connection(self, project, sh):
        log = project.parent / "sitecustomize.py.log"
        assert not log.exists(), log.read_text()
        probe = "import socket; socket.getaddrinfo('127.0.0.1', 1)"
        sh(sys.executable, "-c", probe, env={"PYTHONPATH": str(project.parent)}, fails=True)
        assert log.exists()

    @pytest.mark.skipif(cores() < 2, reason="needs two cores")
    def test_models_that_ran_side_by_side_are_what_each_stage_gives_alone(self, project, sh):
        output = (project.parent / "output.txt").read_text()
        assert stages(output)[-3:] == ["parallel", "promote", "report"]
        assert "fcnn: epoch 2 " in output
        lock = (project / "dvc.lock").read_text()
        sh("dvc", "repro", "--force", "--single-item", "train@fcnn", "evaluate@fcnn", cwd=project)
        assert (project / "dvc.lock").read_text() == lock
        sh("dvc", "repro", cwd=project)  # The store has a new run, which `promote` notices.

    def test_a_second_run_does_nothing_even_on_another_device(self, project, sh):
        params = project / "params.yaml"
        params.write_text(f"device: cpu\n{params.read_text()}")
        assert stages(sh("dvc", "repro", cwd=project)) == []

    def test_a_misspelt_name_gets_our_suggestion_before_dvc_misses_its_file(self, project, sh):
        params = project / "params.yaml"
        right = params.read_text()
        params.write_text(right.replace("detector: mpcm", "detector: mpmc"))
        try:
            assert "Did you mean 'mpcm'?" in sh("dvc", "repro", cwd=project, fails=True)
        finally:
            params.write_text(right)

    def test_dvc_shows_metrics_and_plots(self, project, sh):
        rows = re.findall(r"^reports/\S+", sh("dvc", "metrics", "show", cwd=project), re.MULTILINE)
        assert rows == [
            f"reports/scores/{name}/{split}.json" for name in ("fcnn", "mpcm") for split in SPLITS
        ]
        assert "WARNING" not in sh("dvc", "plots", "show", cwd=project)
        assert "Target-level ROC" in (project / "dvc_plots/index.html").read_text()

    def test_a_learning_rate_reruns_only_its_model_and_a_worse_model_is_refused(self, project, sh):
        params = project / "params.yaml"
        params.write_text(params.read_text().replace("0.004", "1.0e-7"))
        ran = stages(sh("dvc", "repro", cwd=project))
        assert ran == ["parallel", "train@fcnn", "evaluate@fcnn", "promote", "report"]
        assert not json.loads((project / "reports/promotion.json").read_text())["fcnn"]["promoted"]
        assert champion(project, "fcnn") == 1

    def test_an_experiment_logs_to_the_one_store_and_moves_no_champion(self, project, sh):
        sh("git", "add", "--all", cwd=project)
        sh("git", "commit", "--message", "Start", cwd=project)
        better = ("-S", "models.fcnn.learning_rate=0.004", "-S", "models.fcnn.steps=120")
        assert "`dvc repro` would" in sh(
            "dvc", "exp", "run", "--temp", "--name", "longer", *better, cwd=project
        )
        client = MlflowClient(f"sqlite:///{project}/mlflow.db")
        (run,) = client.search_runs(
            [client.get_experiment_by_name("spots").experiment_id], "tags.`dvc.experiment` = 'longer'"
        )
        assert (run.info.status, run.data.params["steps"]) == ("FINISHED", "120")
        assert set(run.info.run_name.split()) == {"fcnn", "learning_rate=0.004", "steps=120", "(longer)"}
        header = sh("dvc", "exp", "show", "--csv", cwd=project).splitlines()[0].split(",")
        assert [column for column in header if column.endswith("iou")][:2] == [
            f"reports/scores/fcnn/{split}.json:iou" for split in SPLITS
        ]
        assert champion(project, "fcnn") == 1

    def test_a_users_class_with_two_seeds_and_a_model_that_tuning_spoilt(self, project, sh):
        params = project / "params.yaml"
        params.write_text(params.read_text().replace("\npromote:\n", MORE_MODELS))
        (project / "mynet.py").write_text(OWN_NETWORK)
        sh("dvc", "repro", cwd=project)
        results = json.loads((project / "reports/evaluation/mine/results.json").read_text())
        assert list(results["seeds"]) == ["0", "1"]
        assert champion(project, "mine") == 1
        spoilt = json.loads((project / "reports/promotion.json").read_text())["spoilt"]
        assert not spoilt["champion"]
        assert "loses to its starting model's" in spoilt["reason"]

    def test_editing_that_class_retrains_its_model_alone(self, project, sh):
        (project / "mynet.py").write_text(OWN_NETWORK.replace("5, padding=2", "3, padding=1"))
        ran = stages(sh("dvc", "repro", cwd=project))
        assert ran == ["parallel", "train@mine", "evaluate@mine", "promote", "report"]

    def test_a_deleted_store_is_filled_again_without_training(self, project, sh):
        (project / "mlflow.db").unlink()
        shutil.rmtree(project / "models")
        sh("dvc", "checkout", cwd=project)
        assert stages(sh("dvc", "repro", cwd=project)) == ["promote", "report"]
        assert champion(project, "mpcm") == 1

    @pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb")))
    def test_notebook(self, project, name):
        (project / "notebooks").mkdir(exist_ok=True)
        notebook = nbformat.read(ROOT / "notebooks" / name, as_version=4)
        NotebookClient(notebook, resources={"metadata": {"path": project / "notebooks"}}).execute()
        assert any(
            "image/png" in out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())
        )

    def test_another_version_of_dimspot_is_noticed(self, project, sh, tmp_path):
        newer = shutil.copytree(ROOT / "src/dimspot", tmp_path / "dimspot")
        with (newer / "pipeline/report/page.html").open("a") as page:
            page.write("<!-- Newer. -->")
        assert stages(sh("dvc", "repro", cwd=project, env={"PYTHONPATH": str(tmp_path)})) == ["report"]

    def test_it_still_works_after_a_move(self, project, sh):
        moved = Path(shutil.move(project, project.with_name("elsewhere")))
        assert set(stages(sh("dvc", "repro", cwd=moved))) <= {"promote", "report"}
        sh(
            "dimspot",
            "detect",
            "data/simulated/spots",
            "--model",
            "models:/mpcm@champion",
            "--out",
            "found",
            cwd=moved,
        )
        assert "track" in next(csv.DictReader((moved / "found/detections.csv").read_text().splitlines()))


def test_the_wheel_carries_the_project(tmp_path, sh):
    sh(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    program = "import dimspot.cli as cli; print(cli.__file__); cli.main()"
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    output = sh(
        sys.executable, "-c", program, "init", "new", "--preset", "paper", cwd=tmp_path, env=environment
    )
    assert str(tmp_path / "site") in output
    assert "train@sti" in sh("dvc", "stage", "list", "--name-only", cwd=tmp_path / "new")


def test_the_repository_is_a_project_also_without_git(tmp_path, sh):
    for name in (
        "dvc.yaml",
        "params.yaml",
        "Makefile",
        ".dvc/config",
        *(file.relative_to(ROOT) for file in ROOT.glob("pipelines/*-study/*.yaml")),
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    sh("make", "--old-file=.venv/.ready", "install", cwd=tmp_path)
    names = sh("dvc", "stage", "list", "--all", "--name-only", cwd=tmp_path).split()
    assert "pipelines/roc-study/dvc.yaml:roc@snr" in names
    assert "pipelines/sti-study/dvc.yaml:train@faster-rcnn" in names
    # The default project has eight stages of its own, two for each data set and two for each model.
    params = load_params(tmp_path / "params.yaml")
    assert sum(":" not in name for name in names) == 8 + 2 * len(params.datasets) + 2 * len(params.models)
