"""What a camera adds to a scene: drift, shading, fixed pattern and glare."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.simulate.textures import Shape, fractal, grid, white

MARGIN = 16
"""A scene is this many pixels larger than its frames on each side, for the camera to drift in."""


def with_margin(shape: Shape) -> Shape:
    return shape[0] + 2 * MARGIN, shape[1] + 2 * MARGIN


def drift(rng: Generator, speed: float, jitter: float) -> Callable[[int], Array]:
    """The pointing error x, y at a frame: jitter on a sway of up to `speed` pixels a frame, within MARGIN."""
    sway = MARGIN - 3
    phases, rates = rng.uniform(0, 2 * np.pi, 2), rng.uniform(-speed, speed, 2) / sway
    return lambda time: sway * np.sin(phases + rates * time) + np.clip(rng.normal(0, jitter, 2), -2, 2)


def view(scene: Array, offset: Array) -> Array:
    """The frame that a camera pointing `offset` pixels from the middle of `scene` sees."""
    height, width = scene.shape[:2]
    centre = np.array([width - 1, height - 1]) / 2 + offset
    return cv2.getRectSubPix(scene, (width - 2 * MARGIN, height - 2 * MARGIN), centre.tolist())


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
