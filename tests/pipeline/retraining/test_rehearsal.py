"""What the workflow does, from fresh clones, with a real DVC remote and a real MLflow server."""

import json
import shutil
import sys
from contextlib import nullcontext

import pytest

from dimspot.runs.decisions import Decision, write_decisions

pytestmark = pytest.mark.slow

FILTER_ONLY = [("  fcnn: {detector", "  # {"), ("  fcnn: {metric: iou, floor: 0.02}", "  mpcm: {}")]
OWN_FOOTAGE = ("source: data/simulated/spots", "source: data/raw/spots")


@pytest.fixture
def origin(tmp_path, sh, small, tiny_data):
    """A repository whose footage only the DVC remote holds."""
    folder = small(tmp_path / "origin", *FILTER_ONLY, OWN_FOOTAGE)
    shutil.copytree(tiny_data / "data/simulated/infrared", folder / "data/raw/spots")
    sh("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote", cwd=folder)
    for command in (
        "dvc add data/raw/spots",
        "dvc push",
        "git add --all",
        "git commit -m Start",
    ):
        sh(*command.split(), cwd=folder)
    return folder


@pytest.mark.parametrize("with_server", [True, False])
def test_a_fresh_runner_does_not_promote_a_worse_model(origin, tmp_path, sh, serve, monkeypatch, with_server):
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    server = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--workers=1",
        f"--backend-store-uri=sqlite:///{tmp_path}/s.db",
    ]
    with serve(*server, cwd=tmp_path) if with_server else nullcontext([""]) as (url, *_):

        def runner(name, overrides):
            sh("git", "clone", origin, tmp_path / name)
            files = {key: str(tmp_path / f"{name}-{key}") for key in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
            env = files | {"MLFLOW_TRACKING_URI": url.replace("//", "//ada:s3cr3t@")}
            assert "s3cr3t" not in sh("dimspot", "retrain", "--set", overrides, cwd=tmp_path / name, env=env)
            assert (tmp_path / f"{name}-GITHUB_OUTPUT").read_text() == "changed=true\n"
            return json.loads((tmp_path / name / "reports/promotion.json").read_text())["mpcm"]

        # The first pull request is never merged, so git knows nothing of the champion.
        first, second = runner("first", ""), runner("second", "models.mpcm.settings.min_score=1000")
    assert (first["version"], first["promoted"], second["version"], second["promoted"]) == (1, True, 2, False)
    assert second["champion_value"] == first["value"] > second["value"]
    summary = (tmp_path / "second-GITHUB_STEP_SUMMARY").read_text()
    assert f"| {first['value']:g} | 0 | version 2 not promoted |" in summary
    assert summary == (tmp_path / "second/reports/summary.md").read_text()
    status = json.loads(sh("dvc", "status", "--json", cwd=tmp_path / "second"))
    assert status == {"fingerprint": ["always changed"]}
    assert "in sync" in sh("dvc", "status", "--cloud", cwd=tmp_path / "second")
    if not with_server:
        assert "would lose its champions" in sh(
            "dimspot", "store", "push", cwd=tmp_path / "first", fails=True
        )
        assert "earlier-store" in sh("dimspot", "store", "pull", cwd=tmp_path / "first")
        assert "2   refused" in sh("dimspot", "models", cwd=tmp_path / "first")


def test_champions_that_were_never_pushed_stop_the_retraining(origin, sh, monkeypatch):
    monkeypatch.chdir(origin)
    write_decisions({"mpcm": Decision(3, "pd", 1, None, promoted=True, champion=True, reason="")})
    assert "dimspot store push" in sh("dimspot", "retrain", cwd=origin, fails=True)
