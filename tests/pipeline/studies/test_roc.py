import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

from dimspot.pipeline.studies.roc.backgrounds import Scene, backgrounds
from dimspot.pipeline.studies.roc.settings import Case, RocStudy
from dimspot.pipeline.studies.roc.simulation import scores, simulate
from dimspot.pipeline.studies.roc.stages import run_experiment, run_false_alarms

PARAMS = Path(__file__).parents[3] / "pipelines/roc-study/params.yaml"
CASES = [
    Case(detector="cfar", window=3, snr=4),
    Case(detector="cfar", window=9, side=3, snr=1, bands=3, fusion="and"),
    Case(detector="cfar", snr=1, bands=3),
    Case(detector="glrt", window=5, side=3, snr=1.5),
    Case(detector="glrt", window=9, side=3, snr=1.5, bands=3, spectrum="one band"),
]


@pytest.mark.parametrize("case", CASES)
def test_planting_everywhere_equals_planting_once_and_running_the_detector(case):
    rng = np.random.default_rng(0)
    frame, counted = rng.normal(50, 2, (40, 44, case.bands)), np.zeros((40, 44), bool)
    counted[17, 23] = True
    scene = Scene(frame, counted, rng.uniform(1, 3, (case.bands, 40, 44)))
    planted, reach = frame.copy(), case.side // 2
    planted[17 - reach : 18 + reach, 23 - reach : 24 + reach] += case.heights * scene.deviation[:, 17, 23]
    expected = [case.build().score_map(image)[17, 23] for image in (frame, planted)]
    assert scores(case, scene).ravel() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("case", [*CASES, Case(detector="glrt", side=3, snr=0.6, bands=4, wide=True)])
def test_simulation_meets_theory_on_noise(case, tmp_path):
    curve = simulate(case, backgrounds(tmp_path, case.bands, 6, seed=1)["Gaussian noise"], seed=0)
    error, width = np.abs(curve.pd - case.theory(curve.pfa)), curve.high - curve.low
    assert (error < width + 0.005).all()
    assert width[curve.pfa >= 0.01].max() < 0.04


@pytest.mark.slow
def test_the_stages_write_and_log_their_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(shutil.copy(PARAMS, tmp_path)).write_text(PARAMS.read_text().replace("frames: 32", "frames: 2"))
    assert len(RocStudy.read(Path("params.yaml")).experiments) == 7
    run_experiment("snr")
    run_false_alarms()
    rows = list(csv.DictReader(Path("results/snr/summary.csv").read_text().splitlines()))
    assert [float(row["pd"]) for row in rows] == pytest.approx(
        [float(row["theory"]) for row in rows], abs=0.04
    )
    rates = csv.DictReader(Path("results/false-alarms/summary.csv").read_text().splitlines())
    assert [float(row["0.01"]) for row in rates] == pytest.approx([0.01] * 20, rel=0.2)
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = {
        run.info.run_name: run
        for run in client.search_runs([client.get_experiment_by_name("roc-study").experiment_id])
    }
    assert {file.path for file in client.list_artifacts(runs["snr"].info.run_id)} >= {"roc.png", "curves.csv"}


def test_real_backgrounds_are_found(shared):
    found = backgrounds(shared, 1, 4, seed=0)
    assert [len(scenes) for scenes in found.values()] == [4, 4, 1]
