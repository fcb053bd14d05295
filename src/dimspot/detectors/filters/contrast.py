"""Filters that compare a cell with the cells around it, at several sizes."""

from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.filters.tiled import DIRECTIONS, Filter, box_mean, shifts, square

_GREATEST_RATIO = 1e7  # More than a 16-bit frame can show against one count in a 9x9 cell.


def lcm(image: Array, sizes: Sequence[int] = (3, 5, 7, 9)) -> Array:
    """The multiscale local contrast measure of a finite (H, W) frame, as float32 (H, W)."""
    return lcm_filter(sizes).score(image)


def lcm_filter(sizes: Sequence[int]) -> Filter:
    """(Maximum of the centre cell)^2 / largest mean of the eight cells around it.

    A maximum below zero counts as zero. Where the mean is not positive, their ratio is capped.
    """
    largest = max(sizes)

    def maps(tile: Array) -> Iterator[Array]:
        score, background = np.zeros_like(tile), tile.copy()
        best, lowest = shifts(score, largest)(0, 0), shifts(background, largest)(0, 0)
        lowest[:] = np.inf
        peaks, side = np.maximum(tile, 0), 1
        for size in sorted(sizes):
            peaks, side = cv2.dilate(peaks, square(size - side + 1)), size
            around = _largest_neighbour(box_mean(tile, size), size, largest)
            np.minimum(lowest, around, out=lowest)
            peak = shifts(peaks, largest)(0, 0)
            np.maximum(around, peak / _GREATEST_RATIO + np.finfo(tile.dtype).tiny, out=around)
            np.maximum(best, peak * peak / around, out=best)
        yield score
        # The score is a plateau as wide as the cell. Each pixel's own value outlines the target.
        yield tile - background

    return Filter(maps, largest + largest // 2, extent=largest, needs_level=True)


def _products(at: Callable[[int, int], Array], size: int) -> Iterator[Array]:
    for down, right in DIRECTIONS:
        product = at(0, 0) - at(down * size, right * size)
        product *= at(0, 0) - at(-down * size, -right * size)
        yield product


def mpcm_filter(sizes: Sequence[int]) -> Filter:
    """The least of the four products of opposite (centre mean - neighbour mean), not below 0."""
    largest = max(sizes)

    def maps(tile: Array) -> Iterator[Array]:
        score = np.zeros_like(tile)
        best, scales = shifts(score, largest)(0, 0), []
        for size in sizes:
            means = box_mean(tile, size)
            products = _products(shifts(means, largest), size)
            least = next(products)
            for product in products:
                np.minimum(least, product, out=least)
            np.maximum(best, least, out=best)
            scales.append((size, means, least))
        yield score
        # A product is as positive on a dark cell as on a bright one.
        bright = np.zeros_like(tile)
        best = shifts(bright, largest)(0, 0)
        for size, means, least in scales:
            least *= shifts(means, largest)(0, 0) > _largest_neighbour(means, size, largest)
            np.maximum(best, least, out=best)
        yield np.sqrt(bright, out=bright)

    return Filter(maps, largest + largest // 2, extent=largest, grain=min(*sizes, 3))


def aagd_filter(sizes: Sequence[int], outer: int) -> Filter:
    """(Mean of the inner square - mean of the ring between it and the outer square)^2."""

    def maps(tile: Array) -> Iterator[Array]:
        whole = box_mean(tile, outer)
        high, low = np.full_like(tile, -np.inf), np.full_like(tile, np.inf)
        for size in sizes:
            step = box_mean(tile, size)
            step -= whole
            step *= outer**2 / (outer**2 - size**2)  # Takes the inner square out of the outer mean.
            np.maximum(high, step, out=high)
            np.minimum(low, step, out=low)
        np.maximum(high, np.negative(low, out=low), out=low)
        yield np.square(low, out=low)
        yield high

    return Filter(maps, outer // 2, extent=outer // 2, grain=min(*sizes, 3))


def _largest_neighbour(means: Array, size: int, reach: int) -> Array:
    at = shifts(means, reach)
    largest = np.maximum(at(0, size), at(0, -size))
    for down, right in DIRECTIONS[1:]:
        np.maximum(largest, at(down * size, right * size), out=largest)
        np.maximum(largest, at(-down * size, -right * size), out=largest)
    return largest
