"""The mean and covariance of a whole frame's bands."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array

_NOTHING_NEW = 1e-11
"""A band is left out if earlier ones explain all but this share of its variance."""
_FEW_BANDS = 16
_PANEL = 48


@dataclass(frozen=True, eq=False)
class Spectra:
    count: int
    mean: Array
    """(J,)"""
    scatter: Array
    """(J, J) the covariance times `count - 1`."""

    @classmethod
    def of(cls, pixels: Array) -> "Spectra":
        """Of (N, J) finite pixels, N > 0."""
        level = typical(pixels)
        scatter, total = np.zeros((len(level),) * 2), np.zeros(len(level))
        for _, block in _blocks(pixels, level):
            # BLAS is slow on a product as thin as a few bands, unless it is asked row by row.
            scatter += block @ block.T if len(block) > 6 else [block @ row for row in block]
            total += block @ np.ones(block.shape[1])
        return cls(len(pixels), level + total / len(pixels), scatter - np.outer(total, total) / len(pixels))

    def factor(self) -> tuple[Array, Array]:
        """The bands that are neither flat nor a mix of earlier ones, and their scatter's Cholesky factor."""
        least = _NOTHING_NEW * self.scatter.diagonal()
        with suppress(np.linalg.LinAlgError):
            lower = np.linalg.cholesky(self.scatter)
            if (lower.diagonal() ** 2 > least).all():
                return np.arange(len(lower)), lower
        lower = np.zeros_like(self.scatter)
        for band in range(len(lower)):
            column = self.scatter[band:, band] - lower[band:] @ lower[band]
            if column[0] > abs(least[band]):
                lower[band:, band] = column / np.sqrt(column[0])
        kept = np.flatnonzero(lower.diagonal())
        return kept, lower[np.ix_(kept, kept)]

    def distances(self, pixels: Array) -> tuple[Array, int]:
        """The float32 squared Mahalanobis distance of each of (N, J) pixels, and how many bands count."""
        kept, lower = self.factor()
        whiten = np.zeros((len(kept), len(self.mean)))
        whiten[:, kept] = _inverse(lower) * np.sqrt(self.count - 1)
        result = np.zeros(len(pixels), np.float32)
        # The matrix is triangular, so taking it in panels skips nearly half of the work.
        panels = [
            whiten[at : at + _PANEL, : kept[at : at + _PANEL][-1] + 1] for at in range(0, len(kept), _PANEL)
        ]
        for part, block in _blocks(pixels, self.mean):
            for panel in panels:
                white = panel * block if panel.size == len(block) == 1 else panel @ block[: panel.shape[1]]
                result[part] += np.einsum("jn,jn->n", white, white).astype(np.float32)
        return result, len(kept)


def typical(pixels: Array) -> Array:
    """(J,) a middling value of each band of (N, J) pixels. Sums about it lose nothing to an offset."""
    sample = np.sort(pixels[:: len(pixels) // 61 + 1], axis=0)
    return sample[len(sample) // 2].astype(np.float64)


def known_pixels(cube: Array, missing: Array | None) -> Array:
    """(N, J) of an (H, W, J) frame."""
    return cube.reshape(-1, cube.shape[2]) if missing is None else cube[~missing]


def useful_bands(cube: Array, missing: Array | None) -> Array:
    """An (H, W, J) frame less the bands that add nothing, as two of grey stored as RGB. One always stays."""
    if cube.shape[2] == 1:
        return cube
    kept, _ = Spectra.of(known_pixels(cube, missing)).factor()
    return cube if len(kept) == cube.shape[2] else cube[..., kept if len(kept) else [0]]


def _blocks(pixels: Array, level: Array) -> Iterator[tuple[slice, Array]]:
    """`pixels - level` as float64 (J, n) blocks that fit the cache. Each overwrites the last."""
    bands = len(level)
    size = max(2**15 // bands, 256)
    buffer = np.empty((bands, size), order="C" if bands <= _FEW_BANDS else "F")
    for start in range(0, len(pixels), size):
        part = slice(start, start + size)
        block = buffer[:, : len(pixels[part])]
        block[:] = pixels[part].T
        block -= level[:, None]
        yield part, block


def _inverse(lower: Array) -> Array:
    """Of a lower triangle, by halves: NumPy's own takes it for a full matrix."""
    if (half := len(lower) // 2) < 16:
        return np.linalg.inv(lower)
    result = np.zeros_like(lower)
    first = result[:half, :half] = _inverse(lower[:half, :half])
    second = result[half:, half:] = _inverse(lower[half:, half:])
    result[half:, :half] = -second @ lower[half:, :half] @ first
    return result
