import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from mlflow import MlflowClient

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.detectors.networks.runtime import read_info
from dimspot.evaluation.score import evaluate
from dimspot.pipeline.studies.papers.settings import Study

ROOT = Path(__file__).parents[3]
STUDIES = ["fcnn-study", "sti-study", "debris-study"]
TINY = """
data: ../../public
preset: laptop
network: fcnn
seed: 0
simulate:
  spots: {scene: infrared, clips: 20, frames: 2, width: 64, height: 64, targets: [1, 2], scr: [8, 12]}
datasets:
  spots: {source: data/simulated/spots, step: 1}
  real: {source: data/raw/footage, step: 1}
inject: {}
split: {}
priors: {}
models:
  fcnn: {detector: fcnn, dataset: spots, width: 0.125, crop: 24, batch_size: 8, epochs: 2, steps: 50}
  blind: {detector: mpcm, dataset: spots, settings: {min_score: 1.0e+9}}
repeats: {}
tests: {spots: [fcnn, blind], real: [fcnn, blind]}
metrics: [iou, bsf]
curve: roc
claims:
  Right: {model: fcnn, rivals: [blind], tests: [real], metrics: [iou]}
  Wrong: {model: blind, rivals: [fcnn], tests: [real], metrics: [iou]}
  Two clips: {model: fcnn, rivals: [blind], tests: [spots], metrics: [iou]}
costs:
  Half of itself: {model: fcnn, rival: fcnn, share: 0.5}
"""


def read(name, monkeypatch, **changes):
    monkeypatch.chdir(ROOT / "pipelines" / name)
    return Study.read(Path("params.yaml")).model_copy(update=changes)


def test_the_studies_have_the_same_stages():
    assert len({(ROOT / "pipelines" / name / "dvc.yaml").read_text() for name in STUDIES}) == 1


@pytest.mark.parametrize("preset", ["laptop", "paper"])
@pytest.mark.parametrize("name", STUDIES)
def test_rivals_share_size_and_budget(name, preset, monkeypatch, tmp_path):
    for path in ("infrared/sirst", "infrared/irstd-1k", "aerial", "space/tycho2.csv.gz"):
        (tmp_path / path).mkdir(parents=True)
    study = read(name, monkeypatch, preset=preset, data=tmp_path)
    models = study.project().models.values()
    networks = [model for model in models if hasattr(model, "width")]
    assert len({(model.epochs, model.steps) for model in networks}) == 1
    own = {"detector", "dataset", "settings"}
    (shared,) = {model.model_dump_json(exclude=own) for model in networks if model.detector != "spotter"}
    assert (json.loads(shared)["width"] == 1) == (preset == "paper")
    assert all(
        any(study.models[model].detector == "spotter" for model in test) for test in study.tests.values()
    )
    for repeat, model in study.repeats.items():
        assert study.models[repeat] == study.models[model]
        assert (study.project(model).seed, study.project(repeat).seed) == (0, 1)


def test_missing_public_data_is_named(monkeypatch, tmp_path):
    with pytest.raises(dimspot.DimspotError, match=r"aerial\. Set `data`"):
        read("sti-study", monkeypatch, data=tmp_path).project()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("rivals: [blind]", "rivals: [blnd]"), ("[iou, bsf]", "[iou, bfs]"), ("real: [", "rael: [")],
)
def test_a_misspelt_name_is_an_error(tmp_path, right, wrong):
    (tmp_path / "params.yaml").write_text(TINY.replace(right, wrong))
    with pytest.raises(dimspot.DimspotError, match="Did you mean"):
        Study.read(tmp_path / "params.yaml")


@pytest.mark.slow
def test_a_study_runs_from_data_to_verdicts(tiny_data, tmp_path, sh, monkeypatch):
    for folder in ("src/dimspot", "pipelines/presets"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(tiny_data / "data/simulated/infrared", tmp_path / "public/footage")
    (study := tmp_path / "pipelines/tiny").mkdir()
    shutil.copy(ROOT / "pipelines/fcnn-study/dvc.yaml", study)
    (study / "params.yaml").write_text(TINY)
    sh("dvc", "init", "--no-scm", cwd=tmp_path)
    sh("dvc", "repro", "pipelines/tiny/dvc.yaml", cwd=tmp_path)
    assert "up to date" in sh("dvc", "status", cwd=tmp_path)

    monkeypatch.chdir(study)
    page = Path("results/README.md").read_text()
    rows = [re.split(r" +\| ", line.strip("| ")) for line in page.split("\n\n")[1].splitlines()[2:]]
    assert {row[0]: row[-1] for row in rows} == {
        "Right": "holds",
        "Wrong": "does not hold",
        "Two clips": "too few groups to tell",
        "Half of itself": "does not hold",
    }
    assert "30 frames in 10 groups" in page

    scores = list(csv.DictReader(Path("results/scores.csv").read_text().splitlines()))
    ordinary = evaluate(dimspot.load("models/fcnn/model.onnx"), open_subsets("spots")["test"], "").metrics
    own = {
        row["metric"]: float(row["value"])
        for row in scores
        if (row["test"], row["model"]) == ("spots", "fcnn")
    }
    assert own == pytest.approx({key: ordinary[key] for key in ("iou", "bsf")}, rel=1e-4)

    multiply_adds = 9 * (64 + 4 * 64**2 + 4 * (64**2 + 64 * 32 + 2 * 32**2 + 32))
    full = json.loads(Path("reports/costs.json").read_text())["fcnn"]["flops"]
    assert full == 2 * multiply_adds * 64 * 64 > read_info(Path("models/fcnn/model.onnx")).flops

    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("fcnn-study").experiment_id])
    assert run.data.metrics["iou - fcnn - spots"] == own["iou"]
    files = {Path(file.path).name for file in client.list_artifacts(run.info.run_id, "real")}
    assert files == {"scores.png", "curves.png", "panels.png"}
