"""Running a test over a frame, one cache-sized tile at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from dimspot.detections import Array
from dimspot.detectors.filters.tiled import on_threads, store
from dimspot.detectors.statistical.background import Background
from dimspot.pixels.ring import Ring
from dimspot.pixels.tiles import Tile, tiles

Maps = Callable[[Background], Iterator[Array]]
"""Yields a block's score, then its confidence."""


def scan(maps: Maps, cube: Array, missing: Array | None, ring: Ring, count: int, threads: int) -> list[Array]:
    """The first `count` maps of an (H, W, J) frame as float32."""
    outputs = [np.zeros(cube.shape[:2], np.float32) for _ in range(count)]

    def work(tile: Tile) -> None:
        # A thin last tile reaches back for a whole window.
        rows, columns = (slice(max(min(at.start, at.stop - ring.window), 0), at.stop) for at in tile.padded)
        tile = Tile(tile.core, (rows, columns))
        gaps = None if missing is None else missing[tile.padded]
        if gaps is None or not gaps.all():
            for output, result in zip(outputs, maps(Background(cube[tile.padded], gaps, ring)), strict=False):
                store(result[tile.inner], output[tile.core])

    # Wide windows get larger tiles, so that the overlap stays a fixed share of the work.
    side = max(128, (6 if cube.shape[2] <= 8 else 2) * ring.window)
    parts = list(tiles(cube.shape, (side, max(side, 384 // cube.shape[2])), ring.window // 2))
    on_threads(work, parts, threads)
    return outputs
