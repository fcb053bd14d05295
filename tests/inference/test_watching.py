import sys
import time
from pathlib import Path

import pytest

from dimspot import DimspotError, detect_files
from dimspot.inference.watching import Watcher


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("dimspot.inference.watching.SETTLE", 0.05)
    monkeypatch.setattr("dimspot.inference.run.SEARCH_EVERY", 0.01)
    monkeypatch.setattr("dimspot.inference.run.SAVE_EVERY", 0.02)


def arrivals(watcher):
    clips = watcher.arrivals().clips
    time.sleep(0.06)
    return [[file.name for file in clip.files] for clip in clips + watcher.arrivals().clips]


def test_files_are_taken_as_they_arrive_and_again_when_they_change(footage, running, table, eventually):
    Path("d").mkdir()
    with running("d", watch=True) as summary:
        footage("d/a.png")
        eventually(table)
        footage("d/later/v.mkv", *[[(20, 20)]] * 10)
        eventually(lambda: table("tracks.csv"))
        footage("d/a.png", [(30, 30)])
        eventually(lambda: table()[-1]["cx"] == "30")
    assert [row["source"] for row in table()] == ["d/later/v.mkv"] * 10 + ["d/a.png"]
    assert (summary.result().frames, summary.result().events) == (11, 1)
    assert Path("out/index.html").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who has a file open.")
def test_a_file_whose_writer_has_only_paused_is_not_taken(footage):
    footage("whole.png")
    Path("d").mkdir()
    watcher, data = Watcher(["d"], False, Path("out")), Path("whole.png").read_bytes()
    with Path("d/a.png").open("wb", buffering=0) as file:
        file.write(data[:50])
        assert arrivals(watcher) == []
        file.write(data[50:])
    assert arrivals(watcher) == [["a.png"]]
    assert arrivals(watcher) == []


def test_a_file_that_still_grows_is_not_taken(footage):
    Path("d").mkdir()
    watcher = Watcher(["d"], False, Path("out"))
    for size in range(1, 4):
        Path("d/v.ts").write_bytes(b"x" * size)
        assert watcher.arrivals().clips == []
        time.sleep(0.06)


def test_a_new_frame_brings_its_whole_sequence(footage):
    footage("d/1.png")
    footage("d/e/1.png")
    watcher = Watcher(["d"], True, Path("out"))
    assert arrivals(watcher) == [["1.png"], ["1.png"]]
    footage("d/2.png")
    assert arrivals(watcher) == [["1.png", "2.png"]]


def test_a_folder_that_is_not_there_is_refused(footage, bright):
    with pytest.raises(DimspotError, match="nigth: there is no such"):
        detect_files("nigth", bright, "out", watch=True)
