"""Gaussian targets: points at a requested SCR, and movers at a multiple of the noise."""

import math

import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.pixels import grey
from dimspot.pixels.ring import SCR_MARGIN
from dimspot.simulate.planting import Drawing, Spot, Target, uniform
from dimspot.simulate.settings import TargetSettings

MASK_LEVEL = 0.2
"""The mask holds the pixels at whose centre the Gaussian has at least this share of its peak."""
MASK_SIGMAS = math.sqrt(-2 * math.log(MASK_LEVEL))
SCR_TIMES_SIGMA = 32
"""A target's own skirt lies in its background, so a wide one cannot reach a high SCR at any brightness."""
SCR_TOLERANCE = 0.05
"""Whole grey levels may keep an SCR this far outside the range that was asked for."""


def point(rng: Generator, settings: TargetSettings, name: str, duration: int) -> Target:
    """A rotated Gaussian, whose peak is set in each frame so that it has its SCR there."""
    assert settings.scr
    assert settings.sigma
    limits, scr = settings.scr, uniform(rng, settings.scr)
    sigmas = np.clip(uniform(rng, settings.sigma) * rng.uniform(0.8, 1.25, 2), *settings.sigma)
    sigmas = np.minimum(sigmas, SCR_TIMES_SIGMA / scr)
    angle = rng.uniform(0, np.pi)

    def draw(spot: Spot) -> Drawing:
        profile = gaussian(spot, sigmas, angle)
        mask = profile >= MASK_LEVEL
        peak = _peak_for(spot.patch, profile, mask, scr, limits)
        return None if peak is None else (spot.lit(peak * profile), mask)

    radius = MASK_SIGMAS * sigmas.max()
    return Target(name, uniform(rng, settings.speed), radius, math.ceil(radius) + SCR_MARGIN, draw)


def mover(rng: Generator, settings: TargetSettings, name: str, duration: int) -> Target:
    """A round Gaussian, whose peak is a multiple of the noise from frame to frame."""
    assert settings.peak
    # Even in the logarithm, so that a range from dim to bright holds enough dim ones.
    sigma, peak = uniform(rng, settings.sigma), math.exp(rng.uniform(*np.log(settings.peak)))

    def draw(spot: Spot) -> Drawing:
        profile = gaussian(spot, np.full(2, sigma), 0)
        return spot.lit(peak * spot.levels.noise * profile), profile >= MASK_LEVEL

    return Target(name, uniform(rng, settings.speed), MASK_SIGMAS * sigma, math.ceil(4.5 * sigma), draw)


def gaussian(spot: Spot, sigmas: Array, angle: float) -> Array:
    """(h, w), with a peak of 1 at the spot's sub-pixel centre."""
    x, y = spot.offsets
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return np.exp(-0.5 * ((along / sigmas[0]) ** 2 + (across / sigmas[1]) ** 2))


def _peak_for(
    patch: Array, profile: Array, mask: Array, scr: float, limits: tuple[float, float]
) -> float | None:
    """The peak that gives `scr` on the rounded result, or else the nearest SCR within `limits`, or None."""
    rows, columns = np.nonzero(mask)
    around = np.zeros_like(mask)
    around[
        max(rows.min() - SCR_MARGIN, 0) : rows.max() + SCR_MARGIN + 1,
        max(columns.min() - SCR_MARGIN, 0) : columns.max() + SCR_MARGIN + 1,
    ] = True
    around &= ~mask
    count, whole = len(rows), patch.dtype.kind != "f"
    level, light = (np.concatenate([a[mask], a[around]], dtype=np.float64) for a in (grey(patch), profile))
    clutter = level[count:].std()
    if clutter == 0:
        return None

    def measure(peak: float) -> float:
        values = level + (np.rint(peak * light) if whole else peak * light)
        values -= values[count:].mean()
        return values[:count].mean() / math.sqrt(values[count:] @ values[count:] / (len(values) - count))

    # On a bright bit of clutter the SCR would be met with no target at all.
    scr = max(scr, measure(0) + 1)
    low, high = 0.1 * clutter, 1000 * clutter
    if whole:
        headroom = np.iinfo(patch.dtype).max - np.atleast_3d(patch).max(axis=2)[mask].astype(np.float64)
        high = min(high, (headroom / profile[mask]).min())
    if high <= low:
        return None
    # Rounding makes steps of the SCR, so bisect rather than solve its quadratic.
    for _ in range(14):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if measure(middle) < scr else (low, middle)
    peak = min(low, high, key=lambda peak: abs(measure(peak) - scr))
    met = limits[0] * (1 - SCR_TOLERANCE) <= measure(peak) <= limits[1] * (1 + SCR_TOLERANCE)
    return peak if met else None
