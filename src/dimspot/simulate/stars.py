"""Star fields, from a catalogue or with the statistics of Tycho-2."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.simulate.textures import Shape

PIXEL = math.radians(12 / 3600)
"""The angle that a pixel covers."""
COLUMNS = ("ra_deg", "dec_deg", "vt_mag")
FAINTEST = 14.0
"""Fainter stars are lost in the sensor's noise."""

# Stars a square degree up to each magnitude. To 11 they are Tycho-2's mean; beyond, its slope eases off.
MAGNITUDES = np.array([2, 5, 7, 9, 11, FAINTEST])
LOG_COUNTS = np.log10([0.0008, 0.03, 0.337, 2.91, 20.6, 270])
CROWDING = 0.5
"""The deviation of the logarithm of a field's density, which is far higher in the Milky Way."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Stars on the whole sky, or on a part of it."""

    directions: Array
    """(N, 3) unit vectors."""
    magnitudes: Array


def read_catalogue(path: Path) -> Catalogue:
    """The stars of a CSV file with the `COLUMNS`, gzipped or not."""
    import pandas as pd

    if not path.is_file():
        raise DimspotError(f"There is no {path}. Put the catalogue there, or remove `catalogue`.")
    fix = f"A catalogue is a UTF-8 CSV file, gzipped or not, with the columns {', '.join(COLUMNS)}."
    try:
        header = pd.read_csv(path, sep="\0", header=None, nrows=1, encoding="utf-8-sig", dtype=str).iat[0, 0]
        table = pd.read_csv(path, sep=max(",;\t|", key=header.count), encoding="utf-8-sig")
        table = table.rename(columns=lambda name: name.strip().lower())
        if absent := [name for name in COLUMNS if name not in table]:
            raise ValueError(f"its first line does not name {absent[0]}")
        ra, dec, magnitudes = table[list(COLUMNS)].dropna().to_numpy(np.float64).T
    except (ValueError, OSError, EOFError) as error:
        raise DimspotError(f"{path} cannot be read ({error}). {fix}") from error
    if not len(ra) or np.abs(dec).max() > 90 or not np.isfinite(ra + magnitudes).all():
        raise DimspotError(f"{path} has no stars, or values out of range (dec_deg is -90 to 90). {fix}")
    return Catalogue(direction(np.radians(ra), np.radians(dec)), magnitudes)


def direction(ra: Array | float, dec: Array | float) -> Array:
    """(..., 3) unit vectors of angles in radians."""
    return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


def project(catalogue: Catalogue, axis: Array, roll: float, shape: Shape) -> Array:
    """(N, 3) x, y and magnitude of the stars in a gnomonic view along the unit vector `axis`.

    At a roll of 0 north is up and east is left, as on the sky.
    """
    ra = math.atan2(axis[1], axis[0])
    east = np.array([-math.sin(ra), math.cos(ra), 0])
    near = catalogue.directions @ axis > math.cos(PIXEL * math.hypot(*shape))
    seen = catalogue.directions[near]
    plane = -(seen @ east + 1j * (seen @ np.cross(axis, east))) / (seen @ axis) * np.exp(1j * roll) / PIXEL
    inside = (np.abs(plane.real) < shape[1] / 2) & (np.abs(plane.imag) < shape[0] / 2)
    x, y = plane.real + (shape[1] - 1) / 2, plane.imag + (shape[0] - 1) / 2
    return np.column_stack([x, y, catalogue.magnitudes[near]])[inside]


def star_field(rng: Generator, shape: Shape, catalogue: Catalogue | None) -> Array:
    """(N, 3) x, y and magnitude: the catalogue's stars at a random pointing, and random fainter ones."""
    known, limit = np.empty((0, 3)), MAGNITUDES[0]
    if catalogue:
        # Near one of its stars, so that a catalogue of part of the sky serves too.
        axis = rng.choice(catalogue.directions) + rng.normal(0, PIXEL * min(shape) / 2, 3)
        known = project(catalogue, axis / np.linalg.norm(axis), rng.uniform(0, 2 * np.pi), shape)
        # A catalogue's few faintest stars lie far beyond the magnitude to which it is complete.
        limit = np.quantile(catalogue.magnitudes, 0.95)
    brighter, total = 10 ** np.interp([limit, FAINTEST], MAGNITUDES, LOG_COUNTS)
    square_degrees = shape[0] * shape[1] * math.degrees(PIXEL) ** 2
    count = rng.poisson((total - brighter) * square_degrees * rng.lognormal(-(CROWDING**2) / 2, CROWDING))
    magnitudes = np.interp(np.log10(rng.uniform(brighter, total, count)), LOG_COUNTS, MAGNITUDES)
    positions = rng.uniform(0, shape[::-1], (count, 2)) - 0.5
    return np.vstack([known, np.column_stack([positions, magnitudes])])


def render(positions: Array, fluxes: Array, shape: Shape, sigma: float) -> Array:
    """(H, W) float32: each flux spread over a Gaussian core of `sigma` pixels and a faint halo."""
    reach = math.ceil(4.5 * sigma)
    pixels = np.rint(positions).astype(int)[..., None] + np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * ((pixels - positions[..., None]) / sigma) ** 2)
    weights /= weights.sum(axis=2, keepdims=True)
    size = np.array(shape[::-1])[:, None]
    weights *= (pixels >= 0) & (pixels < size)
    pixels = np.clip(pixels, 0, size - 1)
    light = fluxes[:, None, None] * weights[:, 1, :, None] * weights[:, 0, None, :]
    index = pixels[:, 1, :, None] * shape[1] + pixels[:, 0, None, :]
    core = np.bincount(index.ravel(), light.ravel(), shape[0] * shape[1]).reshape(shape).astype(np.float32)
    return cv2.addWeighted(core, 0.9, cv2.GaussianBlur(core, (0, 0), 2.5), 0.1, 0)
