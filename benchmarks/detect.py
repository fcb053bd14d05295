"""The `detect` command with every detector, beside what no program could leave out."""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from timing import Row, figure, python, timed, versus

import dimspot
from dimspot.detector import Prediction
from dimspot.detectors.catalog import BUILT_IN
from dimspot.io.images import write_image
from dimspot.io.machine import cores
from dimspot.io.video import VideoWriter

FRAMES, HEIGHT, WIDTH = 100, 512, 640
LONG_FRAMES = 1500
"""Enough for the start of Python to count for little."""


class _Idle(dimspot.Detector):
    """Reports one target without looking, which leaves the time of all that is not the model's own."""

    name, min_score = "idle", 1.0

    def _predict(self, window: Sequence[np.ndarray], missing: np.ndarray | None) -> Prediction:
        return Prediction(dimspot.Detections.from_boxes([20, 50, 3, 3]))


def _frames(count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    sky = np.linspace(60, 160, HEIGHT)[:, None]
    for index in range(count):
        frame = sky + rng.normal(0, 2, (HEIGHT, WIDTH))
        step = index % FRAMES
        frame[50 + step : 53 + step, 20 + 3 * step : 23 + 3 * step] += 60
        yield frame.astype(np.uint8)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        image, video, long, out = (Path(folder, name) for name in ("one.png", "clip.mp4", "long.mp4", "out"))
        write_image(image, next(_frames(1)))
        for path, count in ((video, FRAMES), (long, LONG_FRAMES)):
            with VideoWriter(path, 30) as writer:
                for frame in _frames(count):
                    writer.write(frame)

        def decode(path: Path = video) -> Iterator[np.ndarray]:
            return (frame for _, frame in dimspot.read_video(path, threads=cores()))

        command = partial(python, "-m", "dimspot")
        yield versus(
            "`dimspot --help`", command("--help"), {"importing Typer": python("-c", "import typer")}, None
        )
        read = {"OpenCV reading it": python("-c", f"import cv2; cv2.imread({str(image)!r})")}
        fresh = partial(command, "detect", "--out", out, "--fresh")  # Or a repeat would be skipped.
        yield versus("`mpcm`, one image", fresh(image, "--model", "mpcm"), read, None)
        for name in (name for name in BUILT_IN if not name.endswith("-large")):
            detect = partial(fresh, "--model", name)
            note = f"one image takes {figure(timed(detect(image)) * 1e3)} ms"
            decoding = {"decoding": lambda: deque(decode(), 0)}
            yield versus(
                f"`{name}`, {FRAMES} frames of {WIDTH} x {HEIGHT}", detect(video), decoding, None, note
            )

        decoding = {"decoding alone": lambda: deque(decode(long), 0)}
        job = f"{LONG_FRAMES:,} frames of {WIDTH} x {HEIGHT}, with events"
        for name in ("top-hat", "spotter-infrared", "spotter-aerial"):
            yield versus(f"`{name}`, {job}", fresh(long, "--model", name), decoding, 0.5)
        idle = partial(dimspot.detect_files, long, _Idle(), out, progress=False, fresh=True)
        yield versus(f"`detect_files` with no model, {job}", idle, decoding, 0.5)

        detector = dimspot.load("mpcm", threads=1)
        files = partial(dimspot.detect_files, video, detector, out, progress=False, fresh=True)
        loop = {"a loop over `detect`": lambda: deque(map(detector.detect, decode()), 0)}
        yield versus(f"`detect_files` with `mpcm`, {FRAMES} frames", files, loop, None)
        yield versus("The same with an overlay", partial(files, save="overlay"), loop, None)
