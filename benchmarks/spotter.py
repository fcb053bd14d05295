"""Spotter's whole work on a frame beside YOLO26n's network alone, on simulated scenes that are new to it."""

import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import yolo
from timing import Row, race

import dimspot
from dimspot.io.machine import cores
from dimspot.io.video import VideoWriter
from dimspot.simulate.footage import write_clip
from dimspot.simulate.settings import SceneSettings

SHAPES = [(256, 320), (512, 640), (1088, 1920), (2176, 3840)]
SCENES = {"infrared": "infrared", "thermal-video": "infrared", "aerial": "aerial", "space": "space"}
STREAM_FRAMES, VIDEO_FRAMES = 24, 1500


def _clips(folder: Path, scene: str, shape: tuple[int, int]) -> list[list[np.ndarray]]:
    count = 6 if shape[0] < 1000 else 1
    settings = SceneSettings(scene=scene, clips=count, frames=5, height=shape[0], width=shape[1])
    if not (place := folder / f"{scene}{shape[0]}").exists():
        for number in range(count):
            write_clip(place, number, settings, seed=2027)
    videos = sorted(file for file in place.iterdir() if file.suffix in (".mkv", ".mp4"))
    return [[frame for _, frame in dimspot.read_video(video)] for video in videos]


def _row(name: str, clips: list[list[np.ndarray]], peer: Path, threads: int) -> Row:
    cv2.setNumThreads(threads)
    detector, options = dimspot.load(f"spotter-{name}", threads=threads), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Or its idle threads would spin on the core that the other side is being timed on.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session, (height, width) = onnxruntime.InferenceSession(peer, options), clips[0][0].shape[:2]
    batch = {"images": np.random.default_rng(0).random((1, 3, height, width), np.float32)}
    # Played to and fro, so that a stream is long enough for its start not to count.
    streams = [list(islice(cycle(clip + clip[-2:0:-1]), STREAM_FRAMES)) for clip in clips]
    ours, theirs = race(
        lambda: [deque(detector.detect_sequence(stream), 0) for stream in streams],
        lambda: [session.run(None, batch) for _ in streams],
        1,
    )
    job = f"spotter-{name}, {width}x{height}, {threads} thread{'s' * (threads > 1)}"
    goal, note = (6, "in a stream") if detector.temporal and threads == 1 else (4, "")
    return Row(
        job, "YOLO26n in ONNX Runtime", ours / len(clips) / STREAM_FRAMES, theirs / len(clips), goal, note
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape, peer in zip(SHAPES, yolo.export(folder, SHAPES), strict=True):
            for model, scene in SCENES.items():
                clips = _clips(folder, scene, shape)
                yield from (
                    _row(model, clips, peer, n) for n in sorted({1, cores() if shape == SHAPES[1] else 1})
                )

        clip = _clips(folder, "aerial", SHAPES[1])[0]
        with VideoWriter(video := folder / "clip.mp4", 30) as writer:
            for _, frame in zip(range(VIDEO_FRAMES), cycle(clip + clip[::-1])):
                writer.write(frame)
        command = [
            sys.executable,
            "-m",
            "dimspot",
            "detect",
            video,
            "--model",
            "spotter-aerial",
            "--out",
            folder / "out",
        ]
        ours = partial(subprocess.run, command, check=True, capture_output=True)
        job = f"`dimspot detect`, spotter-aerial, {VIDEO_FRAMES} frames of 640x512"
        yield Row(job, "`yolo predict`", *race(ours, partial(yolo.predict, folder, video)), 4)
        yield Row(
            job,
            "decoding alone",
            *race(ours, lambda: deque(dimspot.read_video(video, threads=cores()), 0)),
            0.5,
        )
