"""Races, and a tracking server that comes and goes."""

import os
import shutil
import signal
import socket
from functools import partial
from pathlib import Path

import pytest

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.runs import registry
from dimspot.runs.listing import registry_lines
from dimspot.runs.locks import registry_lock
from dimspot.runs.store import open_store
from dimspot.runs.tracking import start_run

PASSWORD = "s3cr3t%40word"


def race(project, forked, contenders):
    """Each promotes from its own copy of the project, as machines that share only the store would."""

    def contend(number, finds):
        os.chdir(shutil.copytree("data", f"../copy{number}/data").removesuffix("data"))
        project.promote(finds)

    assert forked([partial(contend, *each) for each in enumerate(contenders)]) == [0] * len(contenders)
    assert project.champion_finds() == max(contenders)
    with open_store() as store:
        assert list(registry.versions(store, "hat")) == list(range(1, len(set(contenders)) + 1))


@pytest.mark.slow
def test_eight_promotions_at_once_leave_the_best_as_champion(project, forked, monkeypatch):
    import mlflow.pyfunc  # noqa: F401  Once, and not in each process.

    monkeypatch.setenv("DVC_ROOT", str(Path.cwd()))
    race(project, forked, [3, 9, 1, 7, 5, 8, 7, 2])


@pytest.mark.slow
def test_a_server_with_a_login_in_its_address(project, forked, serve, monkeypatch, tmp_path, capfd):
    database = shutil.move(layout.STORE, tmp_path / "server.db")
    server = ["mlflow", "server", "--workers", "1", "--backend-store-uri", f"sqlite:///{database}"]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
    with serve(*server, cwd=tmp_path) as (url, process):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url.replace("//", f"//ada:{PASSWORD}@"))

        def die_holding_the_lock():
            with open_store() as store, registry_lock(store):
                os.kill(os.getpid(), signal.SIGKILL)

        assert forked([die_holding_the_lock]) == [-signal.SIGKILL]
        assert project.promote(2)["promoted"]
        assert layout.STORE.read_bytes() == b""
        race(project, forked, [2, 6, 4])
        print(*registry_lines())

        with start_run("hat", {}, "train") as run:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            run.log_metrics({"loss": 1})
    with pytest.raises(DimspotError, match="Check that the server is up") as caught:
        project.promote(9)
    assert project.decision()["value"] == 0.2

    output = "".join(capfd.readouterr())
    assert "MLflow may miss part of this run" in output
    assert "s3cr3t" not in output + str(caught.value)
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"s3cr3t" in file.read_bytes()]


@pytest.mark.parametrize(
    "address",
    [
        "http://ada:s3cr3t@{}",
        "http://ada:s3cr3t@x@{}/path",
        "http://ada:s3cr3t/x@{}",
        "http://ada:s3cr3t#x@{}",
        "http://{}?token=s3cr3t",
        "ada:s3cr3t@{}",
        "nothing://ada:s3cr3t@{}",
    ],
)
def test_a_server_that_is_down_is_an_error_without_the_password(project, monkeypatch, capfd, address):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address.format(f"127.0.0.1:{deaf.getsockname()[1]}"))
        with pytest.raises(DimspotError, match="MLFLOW_TRACKING_URI") as caught:
            project.promote(5)
    assert "s3cr3t" not in str(caught.value) + "".join(capfd.readouterr())
    assert not layout.PROMOTION.exists()
