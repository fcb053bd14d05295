import os
import signal
import subprocess

import pytest

from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.runs.store import open_store
from dimspot.runs.tracking import ERROR_TAG, close_abandoned_runs, model_run, start_run

ORIGIN = {"params": {"dataset": "spots", "settings": {"sizes": [3, 5]}}, "seed": 7, "data_hash": "abc"}


def stored(run_id):
    with open_store() as store:
        return store.client.get_run(run_id)


def test_a_run_leads_back_to_its_params_data_and_commit(project):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
    with start_run("hat", ORIGIN, "train") as run:
        run.log_metrics({"ap50[a@b]": 0.5, "undefined": None})
    data = stored(run.id).data
    assert data.params == {"dataset": "spots", "settings.sizes": "[3, 5]", "seed": "7", "data_hash": "abc"}
    assert data.metrics == {"ap50_a_b_": 0.5}
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert data.tags["mlflow.source.git.commit"] == commit


@pytest.mark.parametrize(("error", "status"), [(ValueError, "FAILED"), (SystemExit, "KILLED")])
def test_a_run_that_fails_says_so(project, error, status):
    with pytest.raises(error), start_run("hat", ORIGIN, "train") as run:
        raise error("diverged")
    assert stored(run.id).info.status == status
    assert stored(run.id).data.tags[ERROR_TAG]


def test_later_stages_reopen_the_run_of_the_same_file(project):
    ids = []
    for finds in (5, 5, 6):
        project.train(finds)
        file = layout.model_file("hat")
        with model_run("hat", file, read_info(file), "evaluate") as run:
            ids.append(run.id)
    assert ids[0] == ids[1] != ids[2]


def test_a_killed_run_is_closed_and_a_live_one_is_not(project, forked):
    def die():
        with start_run("dead", ORIGIN, "train"):
            os.kill(os.getpid(), signal.SIGKILL)

    assert forked([die]) == [-signal.SIGKILL]
    with start_run("live", ORIGIN, "train"), open_store() as store:
        close_abandoned_runs(store)
        statuses = {run.info.run_name: run.info.status for run in store.client.search_runs(["1"])}
    assert statuses == {"dead": "KILLED", "live": "RUNNING"}


def test_a_damaged_database_is_named_and_kept(project):
    layout.STORE.write_text("not a database" * 100)
    with (
        pytest.raises(DimspotError, match=r"mlflow\.db.*restore it from a backup"),
        start_run("hat", ORIGIN, "train"),
    ):
        pass
    assert layout.STORE.read_text().startswith("not a database")


def test_a_run_names_its_data_set(project):
    with start_run("hat", ORIGIN | {"data_hash": f"{'a' * 16}-{'b' * 16}+0.1x{'c' * 16}"}, "train") as run:
        pass
    (used,) = stored(run.id).inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("spots", f"{'a' * 16}-{'b' * 16}")


def test_runs_of_a_sweep_and_of_seeds_are_named_by_what_differs(project, monkeypatch):
    def name(seed=7, **changes):
        origin = ORIGIN | {"seed": seed, "params": ORIGIN["params"] | changes}
        with start_run("hat", origin, "train") as run:
            return stored(run.id).info.run_name

    assert name(8, seeds=2) == "hat seed=8"
    assert name(learning_rate=0.1) == "hat"
    for rate in (0.2, 0.3):
        monkeypatch.setenv("DVC_EXP_NAME", "puny-yak")
        assert name(learning_rate=rate) == f"hat learning_rate={rate} (puny-yak)"
