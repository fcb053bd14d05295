"""RX beside Spectral Python, which must give the same scores, and the cost of a window against its size."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from threadpoolctl import threadpool_limits
from timing import Row, race

import dimspot
from dimspot.detections import Array

PEER = "Spectral Python"
SIZES = ((256, 256), (512, 640), (4096, 4096))
# The peer takes minutes on a large frame in a window, and the same time for each pixel, so it gets a corner.
CORNER = 48


def _cube(height: int, width: int, bands: int) -> Array:
    rng = np.random.default_rng(0)
    mixing = np.eye(bands, dtype=np.float32) + 0.3
    return (rng.standard_normal((height, width, bands), np.float32) @ mixing * 50 + 9000).astype(np.uint16)


def _whole_frame(shape: tuple[int, int, int]) -> Row:
    import spectral

    cube, ours = _cube(*shape), dimspot.load("rx", threads=1).score_map
    np.testing.assert_allclose(ours(cube), spectral.rx(cube), rtol=1e-5)
    times = race(partial(ours, cube), partial(spectral.rx, cube))
    return Row(f"Global RX, {shape[1]}x{shape[0]}x{shape[2]}", PEER, *times, 2, "equal scores")


def _in_window(shape: tuple[int, int, int], window: int, guard: int) -> Row:
    import spectral

    cube, ours = _cube(*shape), dimspot.load("rx", window=window, guard=guard, threads=1).score_map
    corner = cube[:CORNER, :CORNER]
    theirs = partial(spectral.rx, corner, window=(guard, window))
    np.testing.assert_allclose(ours(corner), theirs(), rtol=1e-4)
    own, other = race(partial(ours, cube), theirs)
    job = f"RX in a window of {window}, {shape[1]}x{shape[0]}x{shape[2]}"
    note = f"equal scores; peer timed on {CORNER}x{CORNER} and scaled by area"
    return Row(job, PEER, own, other * cube.size / corner.size, 10, note)


def rows() -> Iterator[Row]:
    import scipy.linalg  # noqa: F401  Loads its own BLAS now, so that the limit below covers it.
    import spectral

    spectral.settings.show_progress = False
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for shape in (*((*size, 3) for size in SIZES), (512, 640, 10), (256, 256, 32), (100, 100, 189)):
            yield _whole_frame(shape)
        for shape in (*((*size, 3) for size in SIZES), (256, 256, 10), (100, 100, 32)):
            yield _in_window(shape, 21, 9)
        yield _in_window((100, 100, 189), 25, 7)
        frame = _cube(2048, 2048, 1)
        for name in ("cfar", "glrt", "rx"):
            wide, narrow = (dimspot.load(name, window=side, threads=1).detect for side in (101, 11))
            times = race(partial(wide, frame), partial(narrow, frame))
            yield Row(f"{name} in a window of 101, 2048x2048", "itself in a window of 11", *times)
