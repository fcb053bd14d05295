"""The `detect` command: how soon it answers, and how near it comes to the speed of decoding."""

import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from timing import Row, race

import dimspot
from dimspot.io.images import write_image
from dimspot.io.video import VideoWriter
from dimspot.machine import cores

FRAMES, HEIGHT, WIDTH = 200, 512, 640


def _frames(count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    sky = np.linspace(60, 160, HEIGHT)[:, None]
    for index in range(count):
        frame = sky + rng.normal(0, 2, (HEIGHT, WIDTH))
        frame[50 + index : 53 + index, 20 + 3 * index : 23 + 3 * index] += 60
        yield frame.astype(np.uint8)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        image, video, out = (Path(folder, name) for name in ("one.png", "clip.mp4", "out"))
        write_image(image, next(_frames(1)))
        with VideoWriter(video, 30) as writer:
            for frame in _frames(FRAMES):
                writer.write(frame)

        command = partial(_python, "-m", "dimspot")
        times = race(lambda: command("--help"), lambda: _python("-c", "import typer"))
        yield Row("`dimspot --help`", "importing Typer", *times, note="goal: 300 ms")
        times = race(
            lambda: command("detect", image, "--model", "mpcm", "--out", out),
            lambda: _python("-c", f"import cv2; cv2.imread({str(image)!r})"),
        )
        yield Row("`dimspot detect`, mpcm, one image", "OpenCV reading it", *times, note="goal: 1000 ms")

        def decode() -> None:
            deque(dimspot.read_video(video, threads=cores()), 0)

        def loop() -> None:
            deque(detector.detect_sequence(frame for _, frame in dimspot.read_video(video)), 0)

        detector = dimspot.load("mpcm")
        detect = partial(dimspot.detect_files, video, detector, out, progress=False)
        job = f"mpcm, {FRAMES} frames of {WIDTH}x{HEIGHT} H.264"
        yield Row(f"{job}, to CSV with tracks", "decoding alone", *race(detect, decode))
        yield Row(f"{job}, to CSV with tracks", "decoding and detecting in turn", *race(detect, loop))
        yield Row(f"{job}, with an overlay", "decoding alone", *race(partial(detect, save="overlay"), decode))
