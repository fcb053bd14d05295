"""The speed of `mover`. Its accuracy is in mover_accuracy.py."""

import itertools
from collections import deque
from pathlib import Path

import cv2
import numpy as np
from moving_scenes import straight_paths, texture, with_spots
from timing import Row, race, timed

import dimspot
from dimspot.detectors.mover.seeds import best_sums, velocities
from dimspot.io.machine import cores, reuse_freed_memory

AERIAL = Path(__file__).parents[2] / "shared" / "data" / "aerial" / "visible"
SHAPE, COUNT = (512, 640), 300


def footage():
    rng = np.random.default_rng(0)
    ground, paths = 120 + texture(rng, (700, 1000)), straight_paths(rng, 5, range(COUNT), SHAPE, (0.5, 1.4))
    for name, speed in (("a still camera", 0), ("a panning camera", 0.7)):
        views = (cv2.getRectSubPix(ground, SHAPE[::-1], (380 + speed * at, 350)) for at in range(COUNT))
        noisy = (view + 3 * rng.standard_normal(SHAPE, np.float32) for view in views)
        yield name, [frame.round().astype(np.uint8) for frame in with_spots(noisy, paths, 6)]
    for name in ("V_BIRD_009", "V_DRONE_079") if AERIAL.is_dir() else ():
        yield (
            name,
            [frame for _, frame in itertools.islice(dimspot.read_video(AERIAL / f"{name}.mp4"), COUNT)],
        )


def plain_search(planes, shifts):
    """One addition for each frame of each path."""
    height, width = planes[0].shape
    margin = np.abs(shifts).max()
    padded, best = [np.pad(plane, margin) for plane in planes], np.zeros_like(planes[0])
    for path in shifts + margin:
        total = np.zeros_like(best)
        for plane, (x, y) in zip(padded, path, strict=True):
            cv2.add(total, plane[y : y + height, x : x + width], total)
        cv2.max(best, total, best)


def rows():
    reuse_freed_memory()  # As the command does.
    cv2.setNumThreads(1)
    detector = dimspot.load("mover")
    for name, frames in footage():
        seconds = timed(lambda: deque(detector.predict_sequence(frames, threads=cores()), 0))  # noqa: B023
        note = f"{len(frames) / seconds:.0f} frames a second on {cores()} cores"
        yield Row(f"mover, 640x512, {name}", "60 frames a second", seconds / len(frames), 1 / 60, 1, note)
    planes, times = list(np.random.default_rng(0).standard_normal((20, *SHAPE), np.float32)), np.arange(20.0)
    tried = velocities(times, 1)
    shifts = np.rint(tried[:, None] * times[:, None]).astype(int)
    ours, theirs = race(lambda: best_sums(planes, times, 1), lambda: plain_search(planes, shifts))
    millions = (f"{len(tried) * planes[0].size / seconds / 1e6:,.0f}" for seconds in (ours, theirs))
    note = "{} million paths a second on one core, against {}".format(*millions)
    yield Row("The search, 20 frames of 640x512", "a loop over `cv2.add`", ours, theirs, 2, note)
