"""Snapshots in remotes that cannot list, list late, or fail."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from werkzeug import Response

from dimspot import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.pipeline.retraining import snapshots
from dimspot.pipeline.retraining.remote import RemoteFolder
from dimspot.runs import retry


@pytest.fixture
def machine(tmp_path, monkeypatch, http_remote):
    """Go to the project of that name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retry, "PAUSES", (0, 0))

    def enter(name, url=http_remote.url):
        write_text(
            tmp_path / name / ".dvc/config",
            f"[core]\nno_scm = true\nremote = r\n['remote \"r\"']\nurl = {url}\n",
        )
        os.chdir(tmp_path / name)
        layout.PARAMS.touch()

    return enter


def push(champion):
    with closing(sqlite3.connect(layout.STORE)) as store:
        store.execute(f"PRAGMA user_version = {champion}")
    snapshots.push()


def pulled():
    assert snapshots.pull()
    with closing(sqlite3.connect(layout.STORE)) as store:
        return store.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("kind", ["http", "http with a stale cache", "folder that lists late"])
def test_machines_take_turns_and_none_overwrites_another(machine, http_remote, tmp_path, monkeypatch, kind):
    url = tmp_path / "remote" if "folder" in kind else http_remote.url
    monkeypatch.setattr(RemoteFolder, "names", lambda _: [])
    machine("laptop", url)
    assert not snapshots.pull()
    push(11)
    first = dict(http_remote.files)
    machine("runner", url)
    assert pulled() == 11
    push(12)
    push(13)
    if "stale" in kind:
        http_remote.files |= first
    machine("laptop", url)
    with pytest.raises(DimspotError, match="has snapshot 3"):
        push(99)
    assert pulled() == 13


def test_a_remote_that_is_written_as_a_folder_is_pruned_and_can_be_read_over_http(
    machine, http_remote, tmp_path
):
    machine("laptop", remote := tmp_path / "remote")
    for champion in range(1, 8):
        push(champion)
    assert sorted(int(path.stem) for path in remote.rglob("*.zip")) == [3, 4, 5, 6, 7]
    http_remote.files |= {f"/{path.relative_to(remote)}": path.read_bytes() for path in remote.glob("*/*")}
    machine("reader")
    assert pulled() == 7


@pytest.mark.parametrize(
    ("method", "response", "words"),
    [
        ("GET", Response(status=403), "403"),
        ("GET", Response("<p>Please log in</p>"), "other than a whole zip file"),
        ("POST", Response(status=405), "405"),
        ("POST", Response(status=200), "does not give it back"),
    ],
)
def test_a_server_that_refuses_or_pretends_is_no_success(machine, http_remote, method, response, words):
    machine("laptop", http_remote.url.replace("//", "//ada:s3cr3t@"))
    http_remote.answer = lambda request: response if request.method == method else None
    with pytest.raises(DimspotError, match=words) as caught:
        push(11)
    assert "s3cr3t" not in str(caught.value)
    assert not http_remote.files
    assert not Path(layout.SNAPSHOT).exists()


def test_a_damaged_store_is_pulled_again_and_a_sound_one_is_kept(machine):
    machine("laptop")
    push(11)
    layout.STORE.write_bytes(b"not a database" * 100)
    with pytest.raises(DimspotError, match=r"mlflow\.db is damaged"):
        snapshots.push()
    assert pulled() == 11
    with closing(sqlite3.connect(layout.STORE)) as store:
        store.execute("PRAGMA user_version = 12")
    assert pulled() == 12


def test_a_folder_of_the_first_release_carries_on_from_its_number(machine):
    machine("laptop")
    push(11)
    layout.SNAPSHOT.write_text("1")
    push(12)
    machine("runner")
    assert pulled() == 12


def test_a_snapshot_that_a_slower_upload_replaced_is_not_carried_on_from(machine, http_remote):
    machine("slower")
    push(11)
    slower = dict(http_remote.files)
    http_remote.files.clear()
    machine("quicker")
    push(21)
    http_remote.files |= slower
    with pytest.raises(DimspotError, match="has snapshot 1"):
        push(22)
    assert pulled() == 11


def test_a_snapshot_that_arrives_after_the_check_is_not_written_over(machine, monkeypatch):
    machine("quicker")
    push(11)
    machine("slower")
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "_newest", lambda _: 0)
        with pytest.raises(DimspotError, match="Another machine"):
            push(21)
    assert pulled() == 11


def test_a_passing_error_is_retried(machine, http_remote):
    machine("laptop")
    busy = {"GET": Response(status=503), "POST": Response(status=503)}
    http_remote.answer = lambda request: busy.pop(request.method, None)
    push(11)
    machine("runner")
    assert (pulled(), busy) == (11, {})
