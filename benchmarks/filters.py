"""The classical filters beside plain versions on SciPy, on one thread and 16-bit frames."""

from functools import partial

import cv2
import numpy as np
import plain_filters
from timing import Row, race

import dimspot

GOALS = {"lcm": 5, "mpcm": 5, "aagd": 5, "max-median": 20}
OTHERS = ("top-hat", "local-mean", "log", "butterworth")


def rows():
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for width, height in ((256, 256), (640, 512), (4096, 4096)):
            frame = np.random.default_rng(0).normal(7000, 20, (height, width)).astype(np.uint16)
            for name in (*GOALS, *(OTHERS if width == 640 else ())):
                yield _row(name, frame)
            if width == 640:
                yield _row("local-mean", frame, size=61)
                yield _row("aagd", frame, sizes=(9, 15, 21, 27), outer=57)
    finally:
        cv2.setNumThreads(threads)


def _row(name, frame, **settings):
    detector = dimspot.load(name, threads=1, **settings)
    plain = partial(getattr(plain_filters, name.replace("-", "_")), frame, **settings)
    ours, theirs = race(partial(detector.score_map, frame), plain, 1)
    detect, _ = race(partial(detector.detect, frame), lambda: None, 0.3)
    job = f"{name} score map, {frame.shape[1]}x{frame.shape[0]}"
    job += "".join(f", {key} {value}" for key, value in settings.items())
    goal = None if settings else GOALS.get(name)
    return Row(job, "SciPy", ours, theirs, goal, f"`detect` takes {detect * 1e3:.3g} ms")
