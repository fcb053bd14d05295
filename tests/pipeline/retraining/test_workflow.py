"""The workflow's own step "Retrain", run by bash as a runner runs it."""

import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from dvc.repo import Repo
from ruamel.yaml import YAML

from dimspot import DimspotError
from dimspot.io.files import write_json, write_text
from dimspot.pipeline.params import load_params
from dimspot.pipeline.project.create import TEMPLATE
from dimspot.pipeline.retraining import commands, progress, run
from dimspot.pipeline.retraining.overrides import override
from dimspot.pipeline.stages import parallel

pytestmark = pytest.mark.slow

# The filter is finished when time runs out. test_rehearsal.py has the other stages.
STAGES = """
stages:
  filter: {cmd: dimspot train mpcm, params: [models.mpcm], outs: [models/mpcm]}
  network: {cmd: dimspot train fcnn, deps: [models/mpcm], params: [models.fcnn], outs: [models/fcnn]}
"""
OVERRIDES = "models.fcnn.epochs=4 models.mpcm.detector=mpcm models.mpcm.dataset=infrared"


@pytest.fixture
def retrain_step(tmp_path, sh):
    """Run the step in a folder. Variables that are not given are empty, as unset secrets are."""
    steps = YAML(typ="safe").load(TEMPLATE / ".github/workflows/retrain.yml")["jobs"]["train"]["steps"]
    (step,) = (each for each in steps if each.get("id") == "retrain")
    (temporary := tmp_path / "runner").mkdir()

    def start(folder, **given):
        env = dict.fromkeys([*step["env"], "REMOTE_KIND"], "") | {
            "MINUTES": "320",
            "RUNNER_TEMP": str(temporary),
        }
        output = sh("bash", "-e", "-c", step["run"], cwd=folder, env=env | given)
        assert not [*temporary.iterdir(), *folder.glob(".dvc/config.local")]
        return output

    return start


def test_a_training_that_outlasts_its_job_is_finished_by_the_next(
    tmp_path, untrained, sh, http_remote, retrain_step, monkeypatch
):
    write_text(Path(".dvc/config"), f"[core]\nremote = r\n['remote \"r\"']\nurl = {http_remote.url}\n")
    Path("dvc.yaml").write_text(STAGES)
    for command in ("git init", "git add .dvc data dvc.yaml params.yaml", "git commit -m Start"):
        sh(*command.split())
    for name in ("first", "second"):
        sh("git", "clone", untrained, tmp_path / name)

    def clock():
        """Time is up as soon as the first epoch is."""
        return time.monotonic() + 86400 * any(Path().glob(".dimspot/training/fcnn/*.ckpt"))

    monkeypatch.chdir(tmp_path / "first")
    shutil.copy(untrained / "mlflow.db", ".")
    monkeypatch.setenv("GITHUB_OUTPUT", str(outputs := tmp_path / "outputs"))
    monkeypatch.setattr(commands, "time", SimpleNamespace(monotonic=clock, sleep=time.sleep))
    assert "Not finished yet" in run.retrain(OVERRIDES, 320)
    assert not Path("models/fcnn").exists()

    (tmp_path / "second/.venv").symlink_to(sys.prefix)
    output = retrain_step(tmp_path / "second", OVERRIDES=OVERRIDES, GITHUB_OUTPUT=str(outputs))
    assert "Resuming after epoch" in output
    assert "Running stage 'network'" in output
    assert "Running stage 'filter'" not in output
    assert outputs.read_text() == "unfinished=true\nchanged=true\n"
    assert len((tmp_path / "second/models/fcnn/history.csv").read_text().splitlines()) == 1 + 4


def test_models_that_were_finished_side_by_side_reach_the_next_runner(untrained, monkeypatch):
    """Time may be up before DVC comes to their own stages."""
    write_text(
        Path(".dvc/config"), "[core]\nno_scm = true\nremote = r\n['remote \"r\"']\nurl = ../../remote\n"
    )
    override(
        "models.a.detector=mpcm models.a.dataset=infrared models.b.detector=lcm models.b.dataset=infrared"
    )
    stages = {
        name: {"cmd": f"dimspot train {name}", "deps": ["data/splits"], "outs": [f"models/{name}"]}
        for name in "ab"
    }
    own = {"cmd": ["echo one", "echo two"], "deps": ["params.yaml"]}
    write_json(Path("dvc.yaml"), {"stages": stages | {"own": own}})
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    start = progress.reached()
    parallel.run(load_params())
    assert progress.reached() != start
    write_json(Path("dvc.yaml"), {"stages": stages})  # `parallel` leaves the user's own stage to DVC.
    with Repo() as repo:
        repo.push(run_cache=True)
    for folder in ("models", ".dvc/cache"):
        shutil.rmtree(folder)
    with Repo() as repo:
        repo.pull(allow_missing=True, run_cache=True)
        assert repo.status() == {}


def test_new_times_of_files_are_no_progress(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reached(times, frames):
        code, data = {"path": ".dimspot/code", "md5": times}, {"path": "data/extracted", "md5": frames}
        stages = {"fingerprint": {"outs": [code]}, "extract": {"deps": [code], "outs": [data]}}
        write_json(Path("dvc.lock"), {"stages": stages})
        return progress.reached()

    assert reached("monday", "same") == reached("tuesday", "same") != reached("tuesday", "more")


def test_a_run_that_gets_nowhere_asks_for_no_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".dvc").mkdir()
    Path(".dvc/config").write_text("[core]\nno_scm = true\nremote = r\n['remote \"r\"']\nurl = ../remote\n")
    Path("params.yaml").write_text((TEMPLATE / "params.yaml").read_text())
    Path("dvc.yaml").write_text("stages: {long: {cmd: sleep 600, outs: [never]}}")
    monkeypatch.setenv("GITHUB_OUTPUT", "outputs")
    with pytest.raises(DimspotError, match="would get no further"):
        run.retrain("", 0)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(("kind", "option"), [("ssh", "keyfile"), ("gs", "credentialpath")])
def test_a_key_reaches_dvc_as_a_private_file_and_nothing_else(tmp_path, retrain_step, kind, option):
    (programs := tmp_path / "project/.venv/bin").mkdir(parents=True)
    (tmp_path / "project/.dvc").mkdir()
    remote = f"[core]\nno_scm = true\nremote = r\n['remote \"r\"']\nurl = {kind}://127.0.0.1/folder\n"
    (tmp_path / "project/.dvc/config").write_text(remote)
    (programs / "dvc").symlink_to(Path(sys.executable).with_name("dvc"))
    # In dimspot's place, so that no remote is contacted.
    (programs / "dimspot").write_text(f"""#!/bin/sh
key=$(sed -n 's/^ *{option} = //p' .dvc/config.local)
stat -c %a "$key" "$FSSPEC_ABSTRACT_KNOWN_HOSTS" .dvc/config.local > ../modes
cat "$key" "$FSSPEC_ABSTRACT_KNOWN_HOSTS" > ../contents
env | grep s3cr3t || true
""")
    (programs / "dimspot").chmod(0o755)
    key, hosts = '{\n  "key": "s3cr3t $(id) `id` \\n"\n}', "host ssh-ed25519 s3cr3t"
    secrets = {"DVC_KEY_FILE": key, "SSH_KNOWN_HOSTS": hosts, "DVC_CONFIG_LOCAL": "# s3cr3t"}
    assert "s3cr3t" not in retrain_step(tmp_path / "project", REMOTE_KIND=kind, **secrets)
    assert (tmp_path / "modes").read_text().split() == ["600"] * 3
    assert (tmp_path / "contents").read_text() == f"{key}\n{hosts}\n"
