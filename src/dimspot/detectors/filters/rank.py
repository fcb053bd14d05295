"""Filters that estimate the background by ranking pixels."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.filters.tiled import DIRECTIONS, Filter, shifts, square

_TAP_SPACING = 3
"""Pixels between the taps of the max-median that measures contrast."""


def top_hat_filter(size: int) -> Filter:
    """Pixel - opening by a square."""
    return Filter(
        lambda tile: repeat(cv2.morphologyEx(tile, cv2.MORPH_TOPHAT, square(size))), size - 1, extent=size - 1
    )


def max_median_filter(size: int) -> Filter:
    """Pixel - largest of the medians along its row, its column and both diagonals."""
    half = size // 2

    def residual(tile: Array, spacing: int) -> Array:
        at, background = shifts(tile, half * spacing), tile.copy()
        largest = shifts(background, half * spacing)(0, 0)
        largest[:] = -np.inf
        for down, right in DIRECTIONS:
            line = [at(down * step * spacing, right * step * spacing) for step in range(-half, half + 1)]
            np.maximum(largest, _median(line), out=largest)
        return np.subtract(tile, background, out=background)

    def maps(tile: Array) -> Iterator[Array]:
        yield residual(tile, 1)
        # A target that fills half the window is its own median, and scores 0. Spread taps see past it.
        yield residual(tile, _TAP_SPACING)

    return Filter(maps, half * _TAP_SPACING, extent=half * _TAP_SPACING)


def _median(values: Sequence[Array]) -> Array:
    """The elementwise median of an odd number of arrays, by minima and maxima alone."""
    if len(values) == 5:
        # Neither the least nor the greatest of four can be the median of five.
        a, b, c, d, e = values
        first, second = np.minimum(a, b), np.maximum(a, b)
        np.maximum(first, np.minimum(c, d), out=first)
        np.minimum(second, np.maximum(c, d), out=second)
        values = [first, second, e]
    if len(values) == 3:
        a, b, c = values
        high = np.maximum(a, b)
        return np.maximum(np.minimum(a, b), np.minimum(high, c, out=high), out=high)
    smallest: list[Array] = []
    for value in values:
        for rank, held in enumerate(smallest):
            smallest[rank], value = np.minimum(held, value), np.maximum(held, value)
        smallest = [*smallest, value][: len(values) // 2 + 1]
    return smallest[-1]
