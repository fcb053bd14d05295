"""The background around each pixel: its count, mean and scatter, by running sums.

At a frame's edge the window and its guard slide inwards, and missing pixels are left out. Mirrored or filled
pixels would repeat their neighbours, and the false-alarm rate rests on independent samples.
"""

from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.statistical.spectra import known_pixels, typical
from dimspot.pixels.ring import Ring

_MANY_BANDS = 24
"""Past this, LAPACK on each pixel is quicker than NumPy on whole planes."""


class Background:
    """Of every pixel of an (H, W, J) block. Planes are float64 (H, W)."""

    def __init__(self, block: Array, missing: Array | None, ring: Ring) -> None:
        self.ring = ring
        self.known = None if missing is None or not missing.any() else (~missing).astype(np.float64)
        level = typical(known_pixels(block, missing))
        self.values = np.moveaxis(block, 2, 0).astype(np.float64, order="C")
        """(J, H, W) about a typical level, and 0 in gaps."""
        self.values -= level[:, None, None]
        if self.known is not None:
            self.values[:, missing] = 0
        self._direct, self._least_variance, self._residue = False, np.full(len(level), 1 / 12), 0 * level
        if block.dtype.kind == "f":
            self._least_variance = (np.finfo(block.dtype).eps * level) ** 2 / 48
        self._exact = block.dtype.kind != "f" and block.dtype.itemsize <= 2
        if not self._exact:
            # Running sums of such values round, and carry a trace of the largest along with them.
            peak = np.array([cv2.norm(plane, cv2.NORM_INF) for plane in self.values])
            usual = typical(np.abs(self.values[:, ::7, ::7]).reshape(len(peak), -1).T)
            self._direct = bool((peak > 1e5 * usual).any())
            self._residue = 0 * peak if self._direct else 1e-14 * peak**2
        height, width = block.shape[:2]
        area = [min(side, height) * min(side, width) for side in (ring.window, ring.guard)]
        self.count: Any = float(area[0] - area[1]) if self.known is None else self._sums(self.known)
        """How many known pixels the ring holds: one number, or a plane."""
        self.share = 1 / np.maximum(self.count, 1)
        self.means = [self._sums(plane) * self.share for plane in self.values]

    def excess(self) -> list[Array]:
        """Each band less the mean of its background."""
        return [plane - mean for plane, mean in zip(self.values, self.means, strict=True)]

    def scatter(self, first: int, second: int) -> Array:
        """The sum over the ring of the product of two bands, each less its mean."""
        total = self._sums(self.values[first] * self.values[second])
        total -= self.means[first] * self.means[second] * self.count
        return total

    def correlate(self, band: int, pattern: Array) -> Array:
        return correlate(self.values[band], pattern)

    def floor(self, band: int) -> Any:
        """The least scatter that can be told from rounding, of grey levels or of sums. It is never 0."""
        if self._exact:
            return self._least_variance[band] * self.count + 1e-280
        least = 1e-13 * (self.means[band] ** 2 + self.values[band] ** 2)
        least += self._least_variance[band]
        least *= self.count
        least += self._residue[band] + 1e-280
        return least

    def distance(self, vectors: list[Array]) -> Array:
        """v' S^-1 v, where v is given band by band and S is the ring's scatter matrix."""
        if len(vectors) > _MANY_BANDS:
            from dimspot.detectors.statistical.many_bands import distance

            floors = np.dstack(
                [np.broadcast_to(self.floor(at), each.shape) for at, each in enumerate(vectors)]
            )
            return distance(
                self.values, self.known, np.dstack(vectors), floors, self.ring.window, self.ring.guard
            )
        # Cholesky's method with a plane for each entry: one band at a time is explained and taken out.
        rest = [[self.scatter(row, column) for column in range(row + 1)] for row in range(len(vectors))]
        vectors, total = list(vectors), np.zeros_like(vectors[0])
        for band, vector in enumerate(vectors):
            pivot = np.maximum(rest[band][band], self.floor(band))
            total += vector * vector / pivot
            for row in range(band + 1, len(vectors)):
                slope = rest[row][band] / pivot
                vectors[row] = vectors[row] - slope * vector
                for column in range(band + 1, row + 1):
                    rest[row][column] -= slope * rest[column][band]
        return total

    def _sums(self, plane: Array) -> Array:
        total = self._square(plane, self.ring.window)
        if self.ring.guard:
            total -= plane if self.ring.guard == 1 else self._square(plane, self.ring.guard)
        return total

    def _square(self, plane: Array, side: int) -> Array:
        height, width = (min(side, length) for length in plane.shape)
        if self._direct:
            total = cv2.sepFilter2D(
                plane, -1, np.ones(width), np.ones(height), borderType=cv2.BORDER_CONSTANT
            )
        else:
            total = cv2.boxFilter(plane, -1, (width, height), normalize=False, borderType=cv2.BORDER_CONSTANT)
        for view, size in ((total, height), (total.T, width)):
            first, last = size // 2, len(view) - size + size // 2
            view[:first], view[last + 1 :] = view[first], view[last]
        return total


def correlate(plane: Array, pattern: Array) -> Array:
    """With zeros beyond the frame."""
    return cv2.filter2D(plane, -1, pattern, borderType=cv2.BORDER_CONSTANT)
