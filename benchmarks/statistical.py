"""The statistical detectors' score maps beside peers that must give the same scores, on one thread."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import scipy.linalg  # noqa: F401  Loads its own BLAS now, so that the limit on threads covers it.
import spectral
from threadpoolctl import threadpool_limits
from timing import Row, versus

import dimspot
from dimspot.detections import Array
from dimspot.detectors.statistical.glrt import gaussian_spot

PEER = "Spectral Python"
CORNER = 32
"""In a window the peer takes minutes for a frame, and the same time for each pixel, so it gets a corner."""


def _cube(width: int, height: int, bands: int) -> Array:
    rng = np.random.default_rng(0)
    mixing = np.eye(bands, dtype=np.float32) + 0.3
    return (rng.standard_normal((height, width, bands), np.float32) @ mixing * 50 + 9000).astype(np.uint16)


def _sums(plane: Array, side: int) -> Array:
    return cv2.boxFilter(plane, -1, (side, side), normalize=False)


def _cfar(cube: Array) -> Array:
    frame = cube[..., 0].astype(float)
    mean, square = ((_sums(plane, 21) - _sums(plane, 9)) / 360 for plane in (frame, frame**2))
    return (frame - mean) / np.sqrt((square - mean**2) * (360 / 359))


def _glrt(cube: Array) -> Array:
    frame, spot = cube[..., 0].astype(float), gaussian_spot(1, 21)
    mean = _sums(frame, 21) / 441
    matched = cv2.filter2D(frame, -1, spot) - mean * spot.sum()
    return matched**2 / ((_sums(frame**2, 21) - 441 * mean**2) * ((spot**2).sum() - spot.sum() ** 2 / 441))


def _row(name: str, shape: tuple[int, int, int], peer: str, plain, margin: int = 0) -> Row:
    cube, ours = _cube(*shape), dimspot.load(name, threads=1).score_map
    inside = np.s_[margin : -margin or None, margin : -margin or None]
    np.testing.assert_allclose(ours(cube)[inside], plain(cube)[inside], rtol=1e-5, atol=1e-7)
    job = f"`{name}`, {' x '.join(map(str, shape))}"
    return versus(job, partial(ours, cube), {peer: partial(plain, cube)})


def _in_window(shape: tuple[int, int, int], window: int, guard: int) -> Row:
    cube, ours = _cube(*shape), dimspot.load("rx", window=window, guard=guard, threads=1).score_map
    corner = cube[:CORNER, :CORNER]
    theirs = partial(spectral.rx, corner, window=(guard, window))
    np.testing.assert_allclose(ours(corner), theirs(), rtol=1e-4)
    job = f"`rx` in a window of {window}, {' x '.join(map(str, shape))}"
    row = versus(job, partial(ours, cube), {PEER: theirs}, 10, "the peer's time is scaled up from a corner")
    return replace(row, theirs=row.theirs * cube.size / corner.size)


def rows() -> Iterator[Row]:
    spectral.settings.show_progress = False
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for name, plain in (("cfar", _cfar), ("glrt", _glrt)):
            for shape in ((256, 256, 1), (1920, 1080, 1)):
                yield _row(name, shape, "plain OpenCV", plain, 10)
            wide, narrow = (dimspot.load(name, window=side, threads=1).detect for side in (101, 11))
            frame, job = _cube(1920, 1080, 1), f"`{name}` in a window of 101, 1920 x 1080 x 1"
            yield versus(job, partial(wide, frame), {"a window of 11": partial(narrow, frame)}, None)
        for shape in ((256, 256, 3), (1920, 1080, 3), (256, 256, 32), (100, 100, 189), (400, 300, 189)):
            yield _row("rx", shape, PEER, spectral.rx)
        for shape in ((256, 256, 3), (1920, 1080, 3), (100, 100, 32)):
            yield _in_window(shape, 21, 9)
        yield _in_window((50, 50, 189), 25, 7)
