"""The generalised likelihood ratio test for a known pattern of unknown strength in each band."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from dimspot import arguments
from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background, correlate
from dimspot.detectors.statistical.base import DEFAULT_PFA, StatisticalDetector, direction
from dimspot.detectors.statistical.scan import scan
from dimspot.detectors.statistical.spectra import useful_bands
from dimspot.detectors.statistical.tails import confidence
from dimspot.errors import DimspotError
from dimspot.pixels.ring import Ring

_TILE_SHAPES = 16
"""Weights are kept for this many shapes of tile, so that frames of many sizes do not fill the memory."""


class Glrt(StatisticalDetector):
    """r = (X S')' (X X')^-1 (X S') / (S S'), with pixels X and pattern S each less its mean over the window.

    Args:
        window: The odd side of the window, in pixels.
        sigma: The deviation of the Gaussian spot that is the default pattern, in pixels.
        pattern: The target's own shape, as rows of numbers with odd sides.
        polarity: "bright", "dark" or "both".
        pfa: The false alarms per pixel on white Gaussian noise.
        min_score: -log10 of that rate, which takes its place.
        threads: How many tiles are worked on at once.
    """

    name = "glrt"

    def __init__(
        self,
        window: int = 21,
        sigma: float = 1.0,
        pattern: ArrayLike | None = None,
        polarity: str = "both",
        pfa: float = DEFAULT_PFA,
        min_score: float | None = None,
        threads: int = 1,
    ) -> None:
        super().__init__(pfa, min_score, threads)
        self.ring, self.direction = Ring(arguments.window("window", window), 0), direction(polarity)
        spot = gaussian_spot(arguments.number("sigma", sigma, 0.1, 64), self.ring.window)
        self.pattern = spot if pattern is None else _checked(pattern, self.ring.window)
        self._whole: dict[tuple[int, ...], tuple[Array, Array]] = {}
        """`_weights` of the tiles that have no gap, by shape."""

    def _test(self, cube: Array, missing: Array | None, count: int) -> list[Array]:
        cube = useful_bands(cube, missing)
        self.ring.require(cube.shape[2])
        return scan(self.maps, cube, missing, self.ring, count, self.threads)

    def _match(self, around: Background) -> tuple[list[Array], Array]:
        """X S' band by band, and S S'. The pattern is cut where it leaves the frame or meets a gap."""
        if around.known is not None:
            total, energy = self._weights(around.known, around.share)
        else:
            shape = around.values.shape[1:]
            total, energy = self._whole.get(shape) or self._weights(np.ones(shape), around.share)
            if len(self._whole) < _TILE_SHAPES:
                self._whole[shape] = total, energy
        bands = enumerate(around.means)
        return [around.correlate(band, self.pattern) - mean * total for band, mean in bands], energy

    def _weights(self, known: Array, share: Array) -> tuple[Array, Array]:
        """The pattern's sum over the known pixels, and S S'."""
        total = correlate(known, self.pattern)
        return total, correlate(known, self.pattern**2) - total * total * share

    def maps(self, around: Background) -> Iterator[Array]:
        matched, energy = self._match(around)
        freedom = around.count - 1 - len(matched)
        usable = (energy > 1e-9) & (freedom >= 1)
        share = np.divide(around.distance(matched), energy, out=np.zeros_like(energy), where=usable)
        yield np.minimum(share, 1 - 1e-13, out=share)
        sign = self.direction * np.sum(matched, axis=0) if self.direction else None
        yield confidence(share / (1 - share), len(matched), freedom, sign)


def gaussian_spot(sigma: float, largest: int) -> Array:
    """A square pattern with a peak of 1, out to three sigmas or to a side of `largest`."""
    reach = min(int(np.ceil(3 * sigma)), largest // 2)
    line = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.outer(line, line)


def _checked(given: ArrayLike, window: int) -> Array:
    try:
        pattern = np.array(given, np.float64)
    except (TypeError, ValueError):
        pattern = np.empty(0)
    if pattern.ndim != 2 or not np.isfinite(pattern).all() or not pattern.any():
        raise DimspotError("pattern must be rows of numbers, not all 0, such as [[0,1,0],[1,2,1],[0,1,0]].")
    if max(pattern.shape) > window or not all(side % 2 for side in pattern.shape):
        raise DimspotError(
            f"pattern is {pattern.shape[1]}x{pattern.shape[0]}. Its sides must be odd, so that it has a "
            f"centre (pad it with zeros), and at most the window, {window}."
        )
    if pattern.shape == (window, window) and not np.ptp(pattern):
        raise DimspotError("A flat pattern that fills the window looks like background. Set a larger window.")
    return pattern / np.abs(pattern).max()
