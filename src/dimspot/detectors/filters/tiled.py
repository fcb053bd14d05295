"""Running a filter over a frame, one cache-sized tile at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels.tiles import Tile, tiles

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
"""Row, column and both diagonals, as steps (down, right)."""
_CORE = (256, 352)
"""The rows and columns of a tile, such that its few float32 planes stay in the processor's cache."""
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Filter:
    """A neighbourhood filter with its sizes chosen."""

    maps: Callable[[Array], Iterator[Array]]
    """Given a float tile, yields two maps of its size: the score as the method defines it, then the contrast.

    The contrast is in grey levels, ignores an offset, and is positive only on a bright target.
    Neither map is read within `reach` of the tile's edge.
    """
    reach: int
    """How far from a pixel the filter looks."""
    extent: int
    """How far from a spot the filter answers to it noticeably."""
    grain: int = 1
    """The side of the smallest patch that it resolves: 1, or 3 if it averages."""
    needs_level: bool = False
    """Whether the score changes when a constant is added to the frame."""

    def score(self, image: Array) -> Array:
        """The float32 (H, W) score map of a finite (H, W) frame."""
        return self.run(image, 1)[0]

    def run(self, image: Array, count: int, dark: bool = False, threads: int = 1) -> list[Array]:
        """The first `count` maps of a finite (H, W) frame, or of its negative if `dark`, as float32."""
        outputs = [np.empty(image.shape, np.float32) for _ in range(count)]
        pivot = float(image.min()) + float(image.max()) if dark and self.needs_level else 0.0
        inner = (slice(self.reach, -self.reach),) * 2

        def work(tile: Tile) -> None:
            block = image[tile.padded]
            # Float32 keeps seven digits, and a sensor's offset would use up five of them.
            values = _as_float(block, pivot if self.needs_level else _sample_median(block), dark)
            margins = [
                self.reach - gap
                for core, padded in zip(tile.core, tile.padded, strict=True)
                for gap in (core.start - padded.start, padded.stop - core.stop)
            ]
            if any(margins):
                values = cv2.copyMakeBorder(values, *margins, cv2.BORDER_REFLECT)
            for output, result in zip(outputs, self.maps(values), strict=False):
                store(result[inner], output[tile.core])

        # Wide windows get larger tiles, so that the overlap stays a fixed share of the work.
        rows, columns = (max(side, 8 * self.reach) for side in _CORE)
        on_threads(work, list(tiles(image.shape, (rows, columns), self.reach)), threads)
        return outputs


def on_threads(work: Callable[[Tile], None], parts: Sequence[Tile], threads: int) -> None:
    """Call `work` on each tile. A few tiles are not worth the start of a thread."""
    if threads == 1 or len(parts) < 4:
        for tile in parts:
            work(tile)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, parts))


def store(values: Array, output: Array) -> None:
    """Copy into a float32 `output`, in which too large a value becomes the largest finite one."""
    if values.dtype == np.float32:
        output[:] = values
    else:
        values.clip(-_LARGEST, _LARGEST, out=output)


def _sample_median(block: Array) -> float:
    sample = np.sort(block[::16, ::16], axis=None)
    return float(sample[len(sample) // 2])


def _as_float(block: Array, level: float, negate: bool) -> Array:
    """`block - level` or its negative, as float32 where that type holds its detail and its squares."""
    values = block.astype(np.result_type(block.dtype, np.float32), order="C")
    usual = True
    if block.dtype.itemsize > 2:
        low, high = float(values.min()) - level, float(values.max()) - level
        size = max(-low, high)
        usual = not size or (1e-9 < size < min(1e12, 1e4 * (high - low)))
    values = values.astype(values.dtype if usual else np.float64, copy=False)
    if negate:
        np.subtract(level, values, out=values)
    elif level:
        values -= level
    return values.astype(np.float32, copy=False) if usual else values


def box_mean(tile: Array, size: int) -> Array:
    """The mean of the size x size square about each pixel, by running sums in float64."""
    return cv2.blur(tile, (size, size))


def square(size: int) -> Array:
    """The (size, size) structuring element."""
    return np.ones((size, size), np.uint8)


def shifts(tile: Array, reach: int) -> Callable[[int, int], Array]:
    """`at(down, right)`: the tile's pixels as one run of memory, moved by up to `reach` each way.

    NumPy is quickest on such runs. What wraps round from one row to the next falls in the margin.
    """
    flat, width = tile.reshape(-1), tile.shape[1]
    start = reach * (width + 1)
    return lambda down, right: flat[start + down * width + right :][: flat.size - 2 * start]
