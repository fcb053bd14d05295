"""Joining the SNRs of several bands, at a false-alarm rate that holds when the bands are correlated."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from dimspot.detections import Array
from dimspot.detectors.statistical.background import Background
from dimspot.detectors.statistical.spectra import Spectra
from dimspot.detectors.statistical.tails import confidence
from dimspot.errors import DimspotError

MOST_BANDS_FOR_AND = 12
"""With more bands, too few of the draws below come near the direction in which all of them rise."""
_DRAWS, _BINS = 2**15, 128
"""How many directions of noise are drawn for the law of AND, and into how many bins they are gathered."""


def band_snr(around: Background, band: int) -> Array:
    """(pixel - mean) / deviation of its ring."""
    scatter = np.maximum(around.scatter(band, band), around.floor(band))
    scatter /= np.maximum(around.count - 1, 1)
    return (around.values[band] - around.means[band]) / np.sqrt(scatter, out=scatter)


def summed_snr(around: Background) -> Array:
    """The SNR of the sum of all bands, each in units of its own deviation there.

    Those deviations count the pixel itself among its ring. That makes this Läuter's standardised sum test,
    whose law is exactly that of one band, whatever the bands' covariance.
    """
    excess, bands = around.excess(), range(len(around.values))
    floors = [around.floor(band) for band in bands]
    own = [np.maximum(around.scatter(band, band), floors[band]) for band in bands]
    weights = [
        (own[band] + excess[band] ** 2 * (around.count / (around.count + 1))) ** -0.5 for band in bands
    ]
    total, scatter, floor = np.zeros((3, *excess[0].shape))
    for band, weight in enumerate(weights):
        total += weight * excess[band]
        floor += weight**2 * floors[band]
        scatter += weight**2 * own[band]
        for other in range(band):
            scatter += 2 * weight * weights[other] * around.scatter(band, other)
    return total / np.sqrt(np.maximum(scatter, floor) / np.maximum(around.count - 1, 1))


@dataclass(frozen=True, eq=False)
class AndLaw:
    """Turns the confidence of a pixel's weakest band into the confidence that all bands reach it."""

    weakest: Array
    joint: Array

    @classmethod
    def of(cls, cube: Array, missing: Array | None, freedom: int) -> "AndLaw":
        """For the correlation of the bands of this (H, W, J) frame, and a ring of `freedom + 1` pixels."""
        if (bands := cube.shape[2]) > MOST_BANDS_FOR_AND:
            raise DimspotError(
                f"fusion='and' takes up to {MOST_BANDS_FOR_AND} bands, not {bands}. Use fusion='sum', or rx."
            )
        values, vectors = np.linalg.eigh(_noise_correlation(cube, missing))
        root = vectors * np.sqrt(np.maximum(values, 1e-12)) @ vectors.T
        # The law has no closed form. The lengths of the pixel's and the ring's noise are integrated exactly,
        # and only their directions are drawn, mostly near the one in which all bands rise.
        noise, rings = _draws(bands, freedom)
        rising = root.sum(axis=0) / np.linalg.norm(root.sum(axis=0))
        along, stretch = noise @ rising, 1 + bands / 2
        noise = noise + np.outer(stretch * np.abs(along) - along, rising)
        noise /= np.linalg.norm(noise, axis=1, keepdims=True)
        weights = stretch / 2 * (1 - (1 - stretch**-2) * (noise @ rising) ** 2) ** (bands / 2) / _DRAWS
        slopes = (noise @ root / np.linalg.norm(root @ rings, axis=2)).min(axis=1)
        edges = (0, max(slopes.max(), 1e-9))
        mass = np.histogram(slopes, _BINS, edges, weights=weights)[0]
        slopes = np.histogram(slopes, _BINS, edges, weights=weights * slopes)[0][mass > 0] / mass[mass > 0]
        odds = np.expm1(np.linspace(0, min(20, 6 * freedom**0.5), 97) ** 2 / freedom)
        chance = special.betainc(bands * freedom / 2, bands / 2, 1 / (1 + odds[:, None] / slopes**2))
        weakest = confidence(odds, 1, freedom, np.ones(1))
        # All bands together are never likelier than one alone.
        return cls(weakest, np.maximum(-np.log10(np.maximum(chance @ mass[mass > 0], 1e-300)), weakest))

    def __call__(self, weakest: Array) -> Array:
        return np.interp(weakest, self.weakest, self.joint, left=0) + np.maximum(
            weakest - self.weakest[-1], 0
        )


def _noise_correlation(cube: Array, missing: Array | None) -> Array:
    """(J, J) from the steps between consecutive known pixels, in which a smooth scene cancels."""
    rows = slice(None, None, cube.shape[0] * cube.shape[1] // 2**21 + 1)
    pixels = cube[rows].reshape(-1, cube.shape[2]) if missing is None else cube[rows][~missing[rows]]
    steps = np.diff(pixels.astype(np.float64), axis=0)
    scatter = Spectra.of(steps).scatter if len(steps) else np.eye(cube.shape[2])
    deviations = np.sqrt(np.maximum(scatter.diagonal(), 1e-280))
    correlation = scatter / np.outer(deviations, deviations)
    np.fill_diagonal(correlation, 1)
    return correlation


@lru_cache(maxsize=2)
def _draws(bands: int, freedom: int) -> tuple[Array, Array]:
    """White noise (n, J), and Bartlett's factors (n, J, J) of white rings' scatter, scaled to length 1."""
    rng = np.random.default_rng(0)
    rings = np.tril(rng.standard_normal((_DRAWS, bands, bands)), -1)
    rings += np.sqrt(rng.chisquare(freedom - np.arange(bands), (_DRAWS, bands)))[:, None] * np.eye(bands)
    return rng.standard_normal((_DRAWS, bands)), rings / np.linalg.norm(rings, axis=(1, 2), keepdims=True)
