"""Space debris: an irregular, faceted plate that tumbles, and grows as it closes."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.simulate.planting import Drawing, Spot, Target, uniform
from dimspot.simulate.settings import TargetSettings

BLUR = 0.6
"""The optics' sigma, in pixels."""
OUTLINE = np.linspace(-np.pi, np.pi, 64, endpoint=False)


def debris(rng: Generator, settings: TargetSettings, name: str, duration: int) -> Target:
    """A plate that grows over the `duration` frames from a clip's first to its last."""
    assert settings.area
    least, greatest = settings.area
    # A short clip shows a stretch of the approach, at a pixel of area a frame; a long one shows all of it.
    growth = min(greatest - least, duration)
    first_area = rng.uniform(least, greatest - growth)
    corners = rng.integers(5, 9)
    bearings = (np.arange(corners) + rng.uniform(0, 0.7, corners)) * 2 * np.pi / corners
    radii, facets = rng.uniform(0.65, 1, corners), rng.uniform(0, 2 * np.pi, corners)
    phases, rates = rng.uniform(0, 2 * np.pi, 2), rng.uniform(-0.4, 0.4, 2)
    peak = uniform(rng, settings.peak)
    unit_area = np.pi * np.mean(np.interp(OUTLINE, bearings, radii, period=2 * np.pi) ** 2)

    def draw(spot: Spot) -> Drawing:
        area = round(first_area + growth * spot.time / max(duration, 1))
        spin, tilt = phases + rates * spot.time
        squash = 0.78 + 0.22 * np.cos(tilt)
        x, y = spot.offsets
        along, across = x * np.cos(spin) + y * np.sin(spin), (y * np.cos(spin) - x * np.sin(spin)) / squash
        bearing = np.arctan2(across, along)
        edge = np.interp(bearing, bearings, radii, period=2 * np.pi) * np.sqrt(area / squash / unit_area)
        depth = edge - np.hypot(along, across)
        shade = 0.8 + 0.2 * np.interp(bearing, bearings, np.cos(facets + tilt), period=2 * np.pi)
        light = cv2.GaussianBlur(np.clip(depth + 0.5, 0, 1) * shade, (0, 0), BLUR)
        mask = np.zeros(depth.shape, bool)
        mask.flat[np.argsort(-depth, axis=None, kind="stable")[:area]] = True
        return spot.lit(peak * spot.levels.noise / light.max() * light), mask

    radius = math.sqrt((first_area + growth) / 0.56 / unit_area) + 1
    return Target(name, uniform(rng, settings.speed), radius, math.ceil(radius) + 3, draw)
