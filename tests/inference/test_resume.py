"""Nothing is lost, whatever stops a run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from dimspot import Detections, DimspotError, detect_files, read_video
from dimspot.detector import Detector, Prediction
from dimspot.inference.record import DATABASE, MARKER, Record, detected_sources, opened
from dimspot.io.files import file_hash
from dimspot.io.video import VideoWriter, probe

ALL = "masks,maps,overlay,coco,clips"
SEGMENT = 16


class Summing(Detector):
    """Its scores hang on every frame of the stream so far, so they show where each stream began."""

    name, identity, min_score, before, after = "summing", "summing", 1.0, 2, 1

    def __init__(self, fail_at=None):
        self.frames, self._fail_at = 0, fail_at

    def _predict(self, window, missing):
        raise NotImplementedError

    def _stream(self, frames, threads):
        total = 0.0
        for frame in frames:
            total += frame.pixels.mean()
            if not frame.context:
                if self.frames == self._fail_at:
                    raise KeyboardInterrupt
                self.frames += 1
                yield Prediction(Detections.from_mask(frame.pixels > 100, np.full(frame.pixels.shape, total)))


@pytest.fixture(autouse=True)
def _short_segments(monkeypatch):
    monkeypatch.setattr("dimspot.inference.segments.SEGMENT_FRAMES", SEGMENT)


@pytest.fixture
def calls(bright):
    """Has an item for each frame that `bright` is given."""
    seen, maps = [], bright._maps
    bright._maps = lambda window, missing: seen.append(1) or maps(window, missing)
    return seen


def passing(frames):
    """One target crosses every segment's end, one comes and goes, and a third flickers."""
    for i in range(frames):
        yield [(5 + i % 54, 10)] + [(30, 25)] * (i % 30 < 12) + [(5 + 7 * i % 50, 42)] * (i % 7 == 1)


@pytest.mark.parametrize(("fail_at", "min_track"), [(3, 1), (20, 1), (40, 3), (58, 1)])
def test_a_broken_run_ends_as_an_unbroken_one_does(fail_at, min_track, footage, contents):
    footage("a.mkv", *passing(50))
    footage("b.mkv", *passing(20))
    options = {"save": ALL, "min_track": min_track}
    whole = detect_files("*.mkv", Summing(), "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        detect_files("*.mkv", Summing(fail_at), "out", **options)
    again = detect_files("*.mkv", second := Summing(), "out", **options)
    assert contents() == contents("whole")
    assert (again.frames, again.detections, again.events) == (70, whole.detections, whole.events)
    assert whole.events >= 5
    assert 70 - fail_at <= second.frames < 70 - fail_at + SEGMENT
    assert probe(Path("out/overlays/a.mp4")) == (50, 25)
    assert all(picture[10, 5 + i].min() > 150 for i, picture in read_video("out/overlays/a.mp4"))
    assert not list(Path("out").glob(".dimspot-detect/run-*"))


def test_finished_work_is_in_the_table_before_the_run_is_repeated(footage, table):
    footage("a.mkv", *passing(5))
    footage("b.mkv", *passing(40))
    with pytest.raises(KeyboardInterrupt):
        detect_files("*.mkv", Summing(5 + SEGMENT + 3), "out")
    assert len({(row["source"], row["frame"]) for row in table()}) == 5 + SEGMENT
    assert list(detected_sources(Path("out"))) == ["a.mkv"]


def test_a_file_that_failed_before_the_checkpoint_is_still_named(footage, contents):
    for i, points in enumerate(passing(30)):
        footage(f"s/{i}.png", points)
    for i in (4, SEGMENT):
        Path(f"s/{i}.png").write_text("no image")
    detect_files("s", Summing(), "whole")
    with pytest.raises(KeyboardInterrupt):
        detect_files("s", Summing(25), "out")
    assert [each.path for each in detect_files("s", Summing(), "out").failed] == [
        "s/4.png",
        f"s/{SEGMENT}.png",
    ]
    assert contents() == contents("whole")


def test_done_sources_are_skipped_new_ones_added_and_changed_ones_redone(
    footage, bright, calls, contents, table
):
    footage("d/a.mkv", *passing(5))
    footage("d/c.png")
    footage("d/e.png")
    detect_files("d", bright, "out")
    footage("d/b.png")
    footage("d/c.png", [(20, 20), (30, 30)])
    calls.clear()
    summary = detect_files("d", bright, "out")
    assert (len(calls), summary.skipped, summary.frames) == (2, 2, 8)
    detect_files("d", bright, "whole")
    assert contents() == contents("whole")

    footage("other.png")
    detect_files("other.png", bright, "out")
    assert [row["source"] for row in table()[-2:]] == ["d/e.png", "other.png"]
    calls.clear()
    Path("out/masks/b.png").unlink()
    Path("out/detections.csv").unlink()
    detect_files([Path("d").absolute()], bright, "out")
    assert (len(calls), len(table())) == (1, 11 + 5)
    assert Path("out/masks/b.png").exists()


def test_a_project_that_is_moved_is_still_done(footage, bright, calls, monkeypatch):
    footage("here/a.png")
    monkeypatch.chdir("here")
    detect_files("a.png", bright, "out")
    monkeypatch.chdir(shutil.move("../here", "../there"))
    assert (detect_files("a.png", bright, "out").skipped, len(calls)) == (1, 1)


def test_a_sequence_that_has_grown_carries_on(footage, contents):
    frames = list(passing(50))
    for length in (SEGMENT, 40, 50):
        for i in range(len(list(Path("s").glob("*"))), length):
            footage(f"s/{i}.png", frames[i])
        summary = detect_files("s", last := Summing(), "out", save="clips")
    assert (last.frames, summary.frames) == (50 - 2 * SEGMENT, 50)
    detect_files("s", Summing(), "whole", save="clips")
    assert contents() == contents("whole")


def test_stills_that_become_a_sequence_are_listed_once(footage, bright, table):
    footage("s/1.png")
    footage("s/2.png")
    for sequence, frames in ((False, "00"), (True, "01"), (False, "00")):
        detect_files("s", bright, "out", sequence=sequence)
        assert [row["frame"] for row in table()] == list(frames)
        assert Path("out/masks/2.png").exists()


@pytest.mark.parametrize("change", [{"fresh": True}, {"min_track": 2}, {"ignore": "0,0,64,20"}])
def test_old_results_stay_until_there_are_new_ones(change, footage, contents):
    footage("v.mkv", *passing(40))
    Path("bad.mkv").write_text("no video")
    detect_files("v.mkv", Summing(), "out", save="masks")
    before = contents()
    assert detect_files("bad.mkv", Summing(), "out", save="masks", **change).failures
    with pytest.raises(KeyboardInterrupt):
        detect_files("v.mkv", Summing(30), "out", save="masks", **change)
    assert contents() == before
    assert list(detected_sources(Path("out"))) == ["v.mkv"]
    detect_files("v.mkv", last := Summing(), "out", save="masks", **change | {"fresh": False})
    assert last.frames == 40 - SEGMENT
    detect_files("v.mkv", Summing(), "whole", save="masks", **change)
    assert contents() == contents("whole")


def test_a_source_that_can_no_longer_be_read_keeps_its_results(footage, bright, contents):
    footage("v.mkv", *passing(5))
    detect_files("v.mkv", bright, "out")
    before = contents()
    Path("v.mkv").write_text("no video")
    assert detect_files("v.mkv", bright, "out").failures
    assert contents() == before


def test_a_detector_with_no_identity_is_never_taken_for_the_same(footage, bright, calls):
    footage("a.png")
    bright.identity = None
    assert [detect_files("a.png", bright, "out").skipped for _ in range(2)] == [0, 0]
    assert len(calls) == 2


def test_an_edited_table_is_the_users(footage, bright):
    footage("a.png")
    detect_files("a.png", bright, "out")
    with Path("out/detections.csv").open("a") as table:
        table.write("my note\n")
    with pytest.raises(DimspotError, match=r"changed since.*detections\.csv"):
        detect_files("a.png", bright, "out", fresh=True)
    assert Path("out/detections.csv").read_text().endswith("my note\n")


def test_one_run_at_a_time(footage, bright, running, eventually):
    footage("d/a.png")
    with running("d", watch=True):
        eventually(Path("out", DATABASE).exists)
        with pytest.raises(DimspotError, match="Another run"):
            detect_files("d", bright, "out")
    assert detect_files("d", bright, "out").frames == 1


def test_a_stopped_run_leaves_no_thread(footage, bright):
    footage("v.mkv", *passing(200))
    stop, maps, calls, threads = threading.Event(), bright._maps, count(), threading.active_count()

    def slow(window, missing):
        if next(calls) > SEGMENT:
            stop.set()
            threading.Event().wait(0.02)
        return maps(window, missing)

    bright._maps = slow
    summary = detect_files("v.mkv", bright, "out", stop=stop, threads=2, progress=False)
    assert not summary.finished
    assert SEGMENT <= summary.frames < 200
    assert threading.active_count() <= threads


def _folder_of_format_1():
    files = {"detections.csv": "source,frame\nold.png,0\n", "masks/old.png": "mask", "../kept.png": "mine"}
    for name, text in files.items():
        Path("out", name).parent.mkdir(exist_ok=True)
        Path("out", name).write_text(text)
    digests = {name: file_hash(Path("out", name)) for name in files}
    Path("out", MARKER).write_text(
        json.dumps({"format": 1, "files": digests, "sources": {"old.png": "old.png"}})
    )


def test_a_folder_of_format_1_opens_and_is_replaced_only_by_results(footage, bright, contents):
    _folder_of_format_1()
    before = contents()
    Path("bad.png").write_text("no image")
    detect_files("bad.png", bright, "out")
    assert (contents(), detected_sources(Path("out"))) == (before, {"old.png": "old.png"})
    footage("a.png")
    detect_files("a.png", bright, "out")
    assert set(contents()) == {"detections.csv", "masks/a.png"}
    assert detected_sources(Path("out")) == {"a.png": "a.png"}
    assert Path("kept.png").exists()


def test_a_folder_from_a_newer_dimspot_is_left_alone(footage, bright):
    footage("a.png")
    Path("out").mkdir()
    Path("out", MARKER).write_text('{"format": 99}')
    with pytest.raises(DimspotError, match="Upgrade dimspot"):
        detect_files("a.png", bright, "out")
    assert os.listdir("out") == [MARKER]  # noqa: PTH208


def _killed_at(moment, run):
    """Whether `run`, in a copy of this process, came to this step on disk and died there."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    steps = count()

    def deadly(step):
        return lambda *given, **named: os._exit(9) if next(steps) == moment else step(*given, **named)

    try:
        Path.replace, Path.unlink, Record.step = map(deadly, (Path.replace, Path.unlink, Record.step))
        run()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
@pytest.mark.parametrize("earlier", [None, {"save": "coco"}, {}])
def test_a_kill_at_any_step_loses_nothing(earlier, footage, bright, contents):
    footage("d/a.png", [(30, 30)])
    footage("d/v.mkv", *passing(SEGMENT + 4))
    run = partial(detect_files, "d", bright, progress=False, threads=1)
    Path("before").mkdir()
    if earlier is not None:
        run("before", **earlier)
    footage("d/a.png")
    run("whole")
    for moment in count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("before", "out")
        if not _killed_at(moment, lambda: run("out")):
            break
        run("out")
        assert contents() == contents("whole"), moment
    assert moment > 15


def _command(out, **options):
    arguments = ["-m", "dimspot", "detect", "long.mkv", "--model", "top-hat", "--threads", "1", "--out", out]
    return subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals and limits the size of files.")
def test_the_command_survives_ctrl_c_sigkill_and_a_full_disk(footage, table, contents, eventually):
    import resource

    rng = np.random.default_rng(0)
    with VideoWriter(Path("long.mkv"), 25, lossless=True) as video:
        for i in range(3000):
            frame = rng.normal(60, 2, (32, 48)).astype(np.uint8)
            frame[10:12, 4 + i % 40 : 6 + i % 40] += 100 * (i % 200 < 150)
            video.write(frame)
    assert _command("whole").wait() == 0

    full = _command("out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000)))
    assert "the same command carries on" in full.communicate()[1]
    assert full.returncode == 1
    for number, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        rows, process = len(table()), _command("out")
        eventually(lambda rows=rows: len(table()) > rows)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
        assert contents("whole")["detections.csv"].startswith(contents()["detections.csv"])
    assert _command("out").wait() == 0
    assert contents() == contents("whole")


def test_an_upgrade_keeps_finished_work(footage, bright):
    """A folder's results are replaced if this digest changes, so no release may change it in passing."""
    footage("a.png")
    detect_files("a.png", bright, "out", save="coco", ignore="0,0,2,2")
    with opened(Path("out")) as record:
        assert record.runs("9056e05f06334a0ee3d7d55e06605b28c1b31d448b58e214fbe12f6483a878f6")
