"""`detect --cluster` on a real Dask cluster, whose workers are processes with another working folder."""

import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dimspot
from dimspot import DimspotError, detect_files
from dimspot.detector import MapDetector
from dimspot.inference.turns import Order, take_turn

pytestmark = pytest.mark.slow
SEGMENT = 16
SHORT_TURNS = f"""
from dimspot.inference import segments, turns
segments.SEGMENT_FRAMES, turns._START_MULTIPLE = {SEGMENT}, 1
"""


class Traced(MapDetector):
    """Notes the process of each frame in a file. A frame of level 30 kills it, and so does `kill_at`."""

    name, identity, min_score = "traced", "traced", 50.0

    def __init__(self, kill_at=None, pause=0):
        self.log, self.kill_at, self.pause = Path("frames.log").absolute(), kill_at, pause

    def processes(self):
        return self.log.read_text().split() if self.log.exists() else []

    def _maps(self, window, missing):
        with self.log.open("a") as log:
            print(os.getpid(), file=log)
        if np.median(window[0]) == 30 or len(self.processes()) == self.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(self.pause)
        return (window[0] - np.median(window[0]),) * 2


def started(workers):
    options = {"threads_per_worker": 1, "dashboard_address": None, "preload": [SHORT_TURNS]}
    return LocalCluster(n_workers=workers, host="127.0.0.1", silence_logs=50, **options)


@pytest.fixture(scope="module")
def address():
    with started(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def _short_turns(monkeypatch):
    monkeypatch.setattr("dimspot.inference.segments.SEGMENT_FRAMES", SEGMENT)
    monkeypatch.setattr("dimspot.inference.cluster.TURN_SECONDS", 0)


def crossing(frames):
    return ([(5 + i % 54, 10)] + [(30, 25)] * (i % 30 < 12) for i in range(frames))


def test_a_cluster_gives_the_outputs_and_failures_of_one_machine(address, footage, contents):
    footage("night/long.mkv", *crossing(70))
    footage("night/short.mkv", *crossing(9))
    for number, points in enumerate(crossing(20)):
        footage(f"night/stills/{number}.png", points)
    Path("night/stills/7.png").write_text("no image")
    save = "masks,maps,overlay,coco,clips"
    alone = detect_files("night", Traced(), "alone", save=save)
    Traced().log.unlink()
    shared = detect_files("night", Traced(), "out", save=save, cluster=address)
    assert contents() == contents("alone")
    assert shared == replace(alone, table=shared.table, page=shared.page)
    assert (shared.frames, [str(each.path) for each in shared.failed]) == (98, ["night/stills/7.png"])
    assert shared.events >= 4
    assert len(set(Traced().processes()) - {str(os.getpid())}) == 2
    assert not list(Path("out").glob(".dimspot-detect/run-*"))


def test_the_command_sends_a_shipped_network_and_a_class_from_the_working_folder(
    address, footage, contents, sh
):
    footage("a.mkv", *crossing(12))
    Path("mine.py").write_text(
        "from dimspot.detector import MapDetector\n"
        "class Level(MapDetector):\n"
        "    min_score = 100\n"
        "    def _maps(self, window, missing): return (window[0] * 1.0,) * 2\n"
    )
    for model, least in (("spotter-thermal-video", 0.05), ("mine:Level", 100)):
        sh(
            "dimspot",
            "detect",
            "a.mkv",
            "--model",
            model,
            "--min-score",
            str(least),
            "--out",
            "out",
            "--cluster",
            address,
        )
        alone = detect_files("a.mkv", dimspot.load(model, min_score=least, threads=1), "alone")
        assert alone.detections
        assert contents() == contents("alone")


def test_a_killed_worker_loses_no_result_and_one_turn_of_work(address, footage, contents):
    footage("a.mkv", *crossing(80))
    summary = detect_files("a.mkv", detector := Traced(kill_at=3 * SEGMENT + 5), "out", cluster=address)
    assert len(set(detector.processes())) >= 2
    assert 80 < len(detector.processes()) <= 80 + SEGMENT
    assert not summary.failed
    detect_files("a.mkv", Traced(), "alone")
    assert contents() == contents("alone")


def test_a_source_that_kills_every_worker_fails_alone(address, footage, table):
    for name in "abc":
        footage(f"{name}.png", level=30 if name == "b" else 20)
    with Client(address, set_as_default=False) as client:  # One death is enough to give up on a turn.
        client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
        summary = detect_files("*.png", Traced(), "out", cluster=address)
        client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 3))
    assert [row["source"] for row in table()] == ["a.png", "c.png"]
    assert summary.failures[0].startswith("b.png: every worker that took it died")


def test_a_stopped_run_stops_the_workers_and_carries_on_without_them(
    address, footage, contents, table, eventually
):
    footage("a.mkv", *crossing(120))
    stop, detector = threading.Event(), Traced(pause=0.03)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(detect_files, "a.mkv", detector, "out", cluster=address, stop=stop)
        eventually(table)
        stop.set()
        assert not run.result().finished
    assert not list(Path("out").glob(".dimspot-detect/run-*/job-*"))
    saved = run.result().frames
    assert SEGMENT <= saved < 120
    assert detect_files("a.mkv", Traced(), "out").frames == 120
    assert detector.processes().count(str(os.getpid())) == 120 - saved
    detect_files("a.mkv", Traced(), "alone")
    assert contents() == contents("alone")


def test_a_lost_scheduler_is_a_clear_error(footage, capsys, eventually, monkeypatch):
    monkeypatch.setattr("dimspot.inference.cluster.CONNECT_SECONDS", 2)
    footage("a.png")
    with ThreadPoolExecutor(1) as pool:
        with started(0) as cluster:
            run = pool.submit(detect_files, "a.png", Traced(), "out", cluster=cluster.scheduler_address)
            eventually(lambda: cluster.scheduler.tasks)
        with pytest.raises(DimspotError, match=r"was lost.*carries on"):
            run.result()
    assert "has no worker yet" in capsys.readouterr().err


def test_a_wrong_address_or_a_missing_dask_writes_nothing(footage, monkeypatch):
    footage("a.png")
    monkeypatch.setattr("dimspot.inference.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "", "ftp://127.0.0.1:1"):
            with pytest.raises(DimspotError, match="No Dask scheduler answers"):
                detect_files("a.png", Traced(), "out", cluster=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DimspotError, match="needs Dask"):
        detect_files("a.png", Traced(), "out", cluster="127.0.0.1:1")
    assert not Path("out").exists()


def test_a_worker_refuses_another_version_and_a_job_that_is_not_the_run_s(tmp_path):
    (tmp_path / "job").write_bytes(b"swapped")
    order = Order(tmp_path / "job", "0" * 64, tmp_path, version("dimspot"), 1)
    with pytest.raises(DimspotError, match=r"Install 9\.9 there"):
        take_turn(replace(order, version="9.9"), [])
    for path in ("job", "absent"):
        with pytest.raises(DimspotError, match="file system that all workers share"):
            take_turn(replace(order, job_file=tmp_path / path), [])
