"""The mean and covariance of a whole frame's bands."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array

_COLLINEAR = 1e-11
"""A band is left out if earlier ones explain all but this share of its variance."""
_FEW_BANDS = 16
"""Past this, the products go to BLAS's routines for triangles, which only SciPy has."""


@dataclass(frozen=True, eq=False)
class Spectra:
    """The sample statistics of pixels that have J bands."""

    count: int
    mean: Array
    """(J,)"""
    scatter: Array
    """(J, J) the covariance times `count - 1`."""

    @classmethod
    def of(cls, pixels: Array) -> "Spectra":
        """Of (N, J) finite pixels, N > 0."""
        level = typical(pixels)
        scatter, total = np.zeros((len(level),) * 2, order="F"), np.zeros(len(level))
        for _, block in _blocks(pixels, level):
            if len(block) > _FEW_BANDS:
                from scipy.linalg.blas import dgemv, dsyrk

                dsyrk(1, block, 1, scatter, lower=True, overwrite_c=True)
                total += dgemv(1, block, np.ones(block.shape[1]))
            else:
                # BLAS is slow on a product as thin as a few bands, unless it is asked row by row.
                scatter += block @ block.T if len(block) > 6 else [block @ row for row in block]
                total += block @ np.ones(block.shape[1])
        scatter = np.tril(scatter) + np.tril(scatter, -1).T
        return cls(len(pixels), level + total / len(pixels), scatter - np.outer(total, total) / len(pixels))

    def factor(self) -> tuple[Array, Array]:
        """The bands that are neither flat nor a mix of earlier ones, and their scatter's Cholesky factor."""
        least = _COLLINEAR * self.scatter.diagonal()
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
        whiten, result = np.zeros_like(self.scatter, order="F"), np.zeros(len(pixels), np.float32)
        whiten[np.ix_(kept, kept)] = _inverse(lower) * np.sqrt(self.count - 1)
        for part, block in _blocks(pixels, self.mean):
            if len(block) > _FEW_BANDS:
                from scipy.linalg.blas import dtrmm

                white = dtrmm(1, whiten, block, lower=True, overwrite_b=True)
            else:
                white = whiten * block if len(block) == 1 else whiten @ block
            result[part] = np.einsum("jn,jn->n", white, white)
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
    size = max(2**15 // bands, 1024)
    buffer = np.empty((bands, size), order="C" if bands <= _FEW_BANDS else "F")
    for start in range(0, len(pixels), size):
        part = slice(start, start + size)
        block = buffer[:, : len(pixels[part])]
        block[:] = pixels[part].T
        block -= level[:, None]
        yield part, block


def _inverse(lower: Array) -> Array:
    if len(lower) <= _FEW_BANDS:
        return np.linalg.inv(lower)
    from scipy.linalg.lapack import dtrtri

    return dtrtri(lower, lower=True)[0]
