"""Spotter's whole work on a frame beside YOLO26n's network alone, on simulated scenes that are new to it.

`python benchmarks/spotter.py` is the quick form: 640x512 on one thread, and the `detect` command.
"""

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
from run import show
from timing import Job, Row, python, race

import dimspot
from dimspot.io.machine import cores
from dimspot.io.video import VideoWriter
from dimspot.simulate.footage import write_clip
from dimspot.simulate.settings import SceneSettings

SHAPES = [(256, 320), (512, 640), (1088, 1920), (2176, 3840)]
SCENES = {"infrared": "infrared", "thermal-video": "infrared", "aerial": "aerial", "space": "space"}
STREAM_FRAMES, VIDEO_FRAMES = 48, 1500
PEER_RUNS = 4
"""For each stream, so that both sides are timed over like spans, and meet the same interruptions."""
FOOTAGE = Path(__file__).parents[2] / "shared" / "data" / "aerial" / "visible"
"""Public clips of 640x512. Most are from a tripod, whereas the simulated cameras shake."""


def _clips(folder: Path, scene: str, shape: tuple[int, int]) -> list[list[np.ndarray]]:
    count = 6 if shape[0] < 1000 else 1
    settings = SceneSettings(scene=scene, clips=count, frames=5, height=shape[0], width=shape[1])
    if not (place := folder / f"{scene}{shape[0]}").exists():
        for number in range(count):
            write_clip(place, number, settings, seed=2027)
    videos = sorted(file for file in place.iterdir() if file.suffix in (".mkv", ".mp4"))
    return [[frame for _, frame in dimspot.read_video(video)] for video in videos]


def _row(name: str, clips: list[list[np.ndarray]], peer: Path, threads: int, note: str = "") -> Row:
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
        lambda: [session.run(None, batch) for _ in streams * PEER_RUNS],
        1,
    )
    job = f"spotter-{name}, {width}x{height}, {threads} thread{'s' * (threads > 1)}"
    goal = 6 if detector.temporal and threads == 1 else 4
    return Row(
        job,
        "YOLO26n in ONNX Runtime",
        ours / len(clips) / STREAM_FRAMES,
        theirs / len(clips) / PEER_RUNS,
        goal,
        note,
    )


def _real_rows(peer: Path) -> Iterator[Row]:
    if videos := sorted(FOOTAGE.glob("*.mp4"))[::24]:
        clips = [[frame for _, frame in islice(dimspot.read_video(each), STREAM_FRAMES)] for each in videos]
        yield from (_row(model, clips, peer, 1, "real clips") for model in ("aerial", "thermal-video"))


def _command(folder: Path) -> tuple[str, Job, Path]:
    """The name of a run of `dimspot detect`, that run, and its video."""
    clip = _clips(folder, "aerial", SHAPES[1])[0]
    with VideoWriter(video := folder / "clip.mp4", 30) as writer:
        for frame in islice(cycle(clip + clip[::-1]), VIDEO_FRAMES):
            writer.write(frame)
    run = python(
        "-m", "dimspot", "detect", video, "--model", "spotter-aerial", "--out", folder / "out", "--fresh"
    )
    return f"`dimspot detect`, spotter-aerial, {VIDEO_FRAMES} frames of 640x512", run, video


def rows(quick: bool = False) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, shapes = Path(name), [SHAPES[1]] if quick else SHAPES
        for shape, peer in zip(shapes, yolo.export(folder, shapes), strict=True):
            counts = sorted({1, cores()}) if shape == SHAPES[1] and not quick else [1]
            for model, scene in SCENES.items():
                clips = _clips(folder, scene, shape)
                yield from (_row(model, clips, peer, threads) for threads in counts)
            if shape == SHAPES[1]:
                yield from _real_rows(peer)

        job, ours, video = _command(folder)
        decoding = race(ours, lambda: deque(dimspot.read_video(video, threads=cores()), 0))
        yield Row(job, "decoding alone", *decoding, 0.5)
        if not quick:
            yield Row(job, "`yolo predict`", *race(ours, partial(yolo.predict, folder, video)), 4)


if __name__ == "__main__":
    show("Spotter", list(rows(quick=True)))
