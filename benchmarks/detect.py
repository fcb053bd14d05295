"""The `detect` command with every detector, beside what no program could leave out."""

import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from timing import Row, figure, python, timed, versus

import dimspot
from dimspot.detectors.catalog import BUILT_IN
from dimspot.io.images import write_image
from dimspot.io.machine import cores
from dimspot.io.video import VideoWriter

FRAMES, HEIGHT, WIDTH = 100, 512, 640


def _frames(count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    sky = np.linspace(60, 160, HEIGHT)[:, None]
    for index in range(count):
        frame = sky + rng.normal(0, 2, (HEIGHT, WIDTH))
        frame[50 + index : 53 + index, 20 + 3 * index : 23 + 3 * index] += 60
        yield frame.astype(np.uint8)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        image, video, out = (Path(folder, name) for name in ("one.png", "clip.mp4", "out"))
        write_image(image, next(_frames(1)))
        with VideoWriter(video, 30) as writer:
            for frame in _frames(FRAMES):
                writer.write(frame)

        def decode() -> Iterator[np.ndarray]:
            return (frame for _, frame in dimspot.read_video(video, threads=cores()))

        command = partial(python, "-m", "dimspot")
        yield versus(
            "`dimspot --help`", command("--help"), {"importing Typer": python("-c", "import typer")}, None
        )
        read = {"OpenCV reading it": python("-c", f"import cv2; cv2.imread({str(image)!r})")}
        yield versus(
            "`mpcm`, one image", command("detect", image, "--model", "mpcm", "--out", out), read, None
        )
        for name in BUILT_IN:
            detect = partial(command, "detect", "--model", name, "--out", out)
            note = f"one image takes {figure(timed(detect(image)) * 1e3)} ms"
            decoding = {"decoding": lambda: deque(decode(), 0)}
            yield versus(
                f"`{name}`, {FRAMES} frames of {WIDTH} x {HEIGHT}", detect(video), decoding, None, note
            )

        detector = dimspot.load("mpcm", threads=1)
        files = partial(dimspot.detect_files, video, detector, out, progress=False)
        loop = {"a loop over `detect`": lambda: deque(map(detector.detect, decode()), 0)}
        yield versus(f"`detect_files` with `mpcm`, {FRAMES} frames", files, loop, None)
        yield versus("The same with an overlay", partial(files, save="overlay"), loop, None)
