import csv
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from dimspot import detect_files
from dimspot.detector import MapDetector
from dimspot.errors import DimspotError
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter
from dimspot.pixels import grey


class Bright(MapDetector):
    """Finds what is brighter than the frame's median, and rejects a white frame."""

    name, identity, min_score = "bright", "bright", 50.0

    def _maps(self, window, missing):
        frame = grey(window[self.before]).astype(np.float32)
        if (frame == 255).all():
            raise DimspotError("The frame is saturated.")
        scores = frame - np.median(frame)
        return scores, scores


def _scene(points, shape=(48, 64), level=20, dtype=np.uint8):
    frame = np.full(shape, level, dtype)
    for x, y in points:
        frame[y - 1 : y + 2, x - 1 : x + 2] += 200
    return frame


@pytest.fixture
def bright():
    return Bright()


@pytest.fixture
def contents():
    """The files that a user sees in a folder."""

    def read(folder="out"):
        files = {p.relative_to(folder).as_posix(): p for p in Path(folder).rglob("*") if p.is_file()}
        return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}

    return read


@pytest.fixture
def table():
    """The rows of a table in the folder `out`."""

    def read(name="detections.csv"):
        path = Path("out", name)
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    return read


@pytest.fixture
def eventually():
    """Waits until a condition holds."""

    def wait(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    return wait


@pytest.fixture
def running(bright):
    """Runs `detect_files` into `out` during a `with` block. The future then holds its summary."""

    @contextmanager
    def run(sources, **options):
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            summary = pool.submit(detect_files, sources, bright, "out", stop=stop, progress=False, **options)
            try:
                yield summary
            finally:
                stop.set()
                summary.result()

    return run


@pytest.fixture
def scene():
    """A flat frame with a 3x3 target at each (x, y)."""
    return _scene


@pytest.fixture
def footage(tmp_path, monkeypatch):
    """Writes a scene as an image, or several as a lossless .mkv, in the current folder."""
    monkeypatch.chdir(tmp_path)

    def write(name, *frames, **options):
        if not name.endswith(".mkv"):
            return write_image(tmp_path / name, _scene(frames[0] if frames else [(10, 10)], **options))
        with VideoWriter(tmp_path / name, 25, lossless=True) as video:
            for points in frames:
                video.write(_scene(points, **options))
        return None

    return write
