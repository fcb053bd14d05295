"""Linear high-pass and band-pass filters. Their score is already a contrast."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.filters.tiled import Filter, box_mean


def local_mean_filter(size: int) -> Filter:
    """Pixel - mean of the square about it."""
    return Filter(lambda tile: repeat(tile - box_mean(tile, size)), size // 2, extent=size // 2)


def log_filter(sigmas: Sequence[float]) -> Filter:
    """-sigma^2 times the five-point Laplacian of the frame after a Gaussian blur, at the best sigma."""
    radius = _radius(max(sigmas))

    def maps(tile: Array) -> Iterator[Array]:
        best = np.full_like(tile, -np.inf)
        for sigma in sigmas:
            blurred = cv2.GaussianBlur(tile, (2 * _radius(sigma) + 1,) * 2, sigma)
            np.maximum(best, cv2.Laplacian(blurred, -1, scale=-(sigma**2)), out=best)
        return repeat(best)

    return Filter(maps, radius + 1, extent=radius, grain=3 if min(sigmas) > 0.7 else 1)


def _radius(sigma: float) -> int:
    return int(4 * sigma + 0.5)


@lru_cache(16)
def _gain(shape: tuple[int, int], dtype: np.dtype, cutoff: float, order: int) -> Array:
    """Butterworth's, as OpenCV packs a real spectrum."""
    ratio = (np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])) / cutoff) ** (2 * order)
    return cv2.dft(np.fft.irfft2(ratio / (1 + ratio), shape)).astype(dtype)


def butterworth_filter(cutoff: float, order: int) -> Filter:
    """The high-pass of gain 1 / (1 + (cutoff / f)^(2 order)), with frequencies in cycles per pixel."""
    # The low-pass kernel decays as its slowest pole does. A tile holds it until that has fallen by e^8.
    reach = math.ceil(8 / (2 * math.pi * cutoff * math.sin(math.pi / (2 * order))))

    def maps(tile: Array) -> Iterator[Array]:
        height, width = tile.shape
        below, beside = (cv2.getOptimalDFTSize(side // 2 + 1) * 2 - side for side in tile.shape)
        padded = cv2.copyMakeBorder(tile, 0, below, 0, beside, cv2.BORDER_REFLECT)
        spectrum = cv2.mulSpectrums(cv2.dft(padded), _gain(padded.shape, tile.dtype, cutoff, order), 0)
        return repeat(cv2.idft(spectrum, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT)[:height, :width])

    return Filter(maps, reach, extent=math.ceil(0.6 / cutoff))
