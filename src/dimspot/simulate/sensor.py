"""What a sensor adds to a scene: shading, a fixed pattern, bad pixels and glare."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.simulate.planting import as_type
from dimspot.simulate.settings import SceneSettings
from dimspot.simulate.textures import Shape, fractal, grid, white

BAD_PIXEL_LEVEL = (5, 50)
"""How far a stuck or blinking pixel lies above the scene, in multiples of the noise."""
BLINK_RATE = (0.05, 0.5)
"""The chance that a blinking pixel changes state from one frame to the next."""
PEDESTAL = 3
"""An offset keeps the scene this many deviations of the pattern above black, where it would clip."""


def defects(rng: Generator, settings: SceneSettings, noise: float) -> Callable[[Array], Array]:
    """A function that gives a clip's frames, in order, the pattern and the bad pixels of `settings`.

    Args:
        rng: Decides the sensor.
        settings: Its `pattern`, `stuck` and `blinking` are read.
        noise: The deviation of a pixel from frame to frame, in grey levels.
    """
    shape, deviation = (settings.height, settings.width), noise * rng.uniform(*settings.pattern)
    stuck, blinking = (rng.integers(*limits, endpoint=True) for limits in (settings.stuck, settings.blinking))
    if not (deviation or stuck or blinking):
        return lambda frame: frame
    pattern = fixed_pattern(rng, shape)
    pattern *= deviation / pattern.std()
    bad = rng.choice(pattern.size, stuck + blinking, replace=False)
    levels, rates = noise * rng.uniform(*BAD_PIXEL_LEVEL, (len(bad), 1)), rng.uniform(*BLINK_RATE, blinking)
    lit, stuck_at, offset = rng.random(blinking) < 0.5, None, 0.0

    def spoil(frame: Array) -> Array:
        nonlocal lit, stuck_at, offset
        values = frame.reshape(pattern.size, -1) + pattern.reshape(-1, 1)
        if stuck_at is None:
            stuck_at = values[bad[:stuck]] + levels[:stuck]
            offset = max(PEDESTAL * deviation - float(np.median(frame)), 0)
        lit = lit ^ (rng.random(blinking) < rates)
        values[bad[:stuck]] = stuck_at
        values[bad[stuck:][lit]] += levels[stuck:][lit]
        return as_type(values + offset, frame.dtype).reshape(frame.shape)

    return spoil


def off_axis(shape: Shape) -> Array:
    """(H, W) the squared distance from the frame's middle: 1 in the corners."""
    x, y = grid(shape)
    return ((2 * x - shape[1]) ** 2 + (2 * y - shape[0]) ** 2) / (shape[0] ** 2 + shape[1] ** 2)


def fixed_pattern(rng: Generator, shape: Shape) -> Array:
    """(H, W) offsets of pixels, columns and rows, in units of the temporal noise."""
    pixels, columns, rows = rng.uniform([0.2, 0.1, 0], [0.7, 0.7, 0.3]).tolist()
    return pixels * white(rng, shape) + columns * white(rng, (1, shape[1])) + rows * white(rng, (shape[0], 1))


def hot_pixels(rng: Generator, shape: Shape, share: float) -> Array:
    """(H, W) dark current on a scale of 0 to 1: a long tail in `share` of the pixels."""
    dark = np.zeros(shape, np.float32)
    count = rng.poisson(share * dark.size)
    dark.flat[rng.integers(dark.size, size=count)] = rng.lognormal(-2.3, 0.9, count)
    return dark


def glare(rng: Generator, shape: Shape, radius: float) -> Array:
    """(H, W) stray light on a scale of 0 to 1: saturated out to about `radius` pixels, then a rayed halo."""
    x, y = grid(shape)
    x, y = x - rng.uniform(0, shape[1]), y - rng.uniform(0, shape[0])
    rays = fractal(rng, (1, 720), 60, 0.75)[0]
    bearings = np.linspace(-np.pi, np.pi, len(rays), endpoint=False)
    streaks = 1 + 0.06 * np.interp(np.arctan2(y, x), bearings, rays, period=2 * np.pi)
    return (2**1.5 * streaks / (1 + (x**2 + y**2) / radius**2) ** 1.5).astype(np.float32)
