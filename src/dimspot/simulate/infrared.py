"""Infrared backgrounds of cloud, sea and ground, through a 16-bit sensor."""

from collections.abc import Callable, Iterator
from itertools import count

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.simulate import sensor, textures
from dimspot.simulate.camera import Camera, Drift, canvas
from dimspot.simulate.planting import as_type
from dimspot.simulate.textures import Shape, fractal, grid, over, smoothstep, white

Radiance = Callable[[int], Array]
"""The scene at a frame number: (H, W) on a scale of about 0 to 1."""

# A target at a high SCR on a cloud's edge is far brighter than the scene, so the scene leaves it headroom.
OFFSET, GAIN = 6000, 12000


def backgrounds(rng: Generator, shape: Shape, camera: Camera | None) -> tuple[Iterator[Array], float]:
    """The (H, W) uint16 frames of one scene, and their noise from frame to frame in grey levels."""
    scene = (_cloud, _sea, _ground)[rng.choice(3, p=[0.5, 0.3, 0.2])](rng, canvas(shape, camera)[0])
    blur, noise = rng.uniform(0.6, 1.1), rng.uniform(0.004, 0.014)
    pattern = noise * sensor.fixed_pattern(rng, shape) + rng.uniform(-0.12, 0.12) * sensor.off_axis(shape)
    pointing = camera or Drift(rng, speed=2, jitter=0.3)

    def background(time: int) -> Array:
        frame = cv2.GaussianBlur(pointing.view(scene(time), time), (0, 0), blur)
        frame += pattern + noise * white(rng, shape)
        return as_type(OFFSET + GAIN * frame, np.dtype(np.uint16))

    return map(background, count()), GAIN * noise


def _sky(rng: Generator, shape: Shape, cover: float) -> Array:
    """Cold overhead and warmer towards the horizon, with a thin veil and a layer of warm cloud."""
    sky = 0.15 + rng.uniform(0.05, 0.3) * (grid(shape)[1] / shape[0]) ** 1.5
    sky = sky + rng.uniform(0.005, 0.03) * fractal(rng, shape, 70, 0.55, rng.uniform(1, 4))
    opacity, relief = textures.clouds(rng, shape, cover)
    return sky + rng.uniform(0.15, 0.55) * opacity * (1 + 0.1 * relief)


def _cloud(rng: Generator, shape: Shape) -> Radiance:
    sky = _sky(rng, shape, rng.uniform(0.25, 0.75))
    return lambda time: sky


def _sea(rng: Generator, shape: Shape) -> Radiance:
    level = rng.uniform(0.2, 0.6) * shape[0]
    x, y = grid(shape)
    sky = _sky(rng, shape, rng.uniform(0.05, 0.5))
    if rng.random() < 0.35:
        sky = over(sky, rng.uniform(0.4, 0.6), textures.ridge(rng, shape, level - 1, 4, 120, 0.55))
    below = y - level + rng.uniform(-0.04, 0.04) * (x - shape[1] / 2)
    water, nearness = smoothstep(below, -1, 1), np.clip(below / 90, 0, 1)
    swell, chop = fractal(rng, shape, 22, 0.7, 2), fractal(rng, shape, 7, 0.7, 1.5)
    calm = rng.uniform(0.1, 0.45) + 0.1 * (1 - nearness) ** 2 + 0.012 * fractal(rng, shape, 14, 0.6, 12)
    roughness = rng.uniform(0.015, 0.04) * (0.3 + 0.7 * nearness)
    glitter = rng.uniform(0, 0.12) * np.exp(-(((x - rng.uniform(0, shape[1])) / (40 + 50 * nearness)) ** 2))

    def radiance(time: int) -> Array:
        slope = 0.8 * textures.receding(swell, level, 1.5 * time)
        slope += 0.6 * textures.receding(chop, level, -2.5 * time)
        return over(sky, calm + roughness * slope + glitter * np.maximum(slope - 1, 0), water)

    return radiance


def _ground(rng: Generator, shape: Shape) -> Radiance:
    level = rng.uniform(0.5, 0.8) * shape[0]
    scene = _sky(rng, shape, rng.uniform(0.05, 0.5))
    grain = fractal(rng, shape, 24, 0.75)
    scene = over(scene, 0.48 + 0.015 * grain, textures.ridge(rng, shape, level - 14, 6, 180, 0.48))
    opacity, tone = textures.buildings(rng, shape, level, rng.uniform(20, 55), int(rng.integers(0, 6)))
    scene = over(scene, 0.5 + 0.25 * tone + 0.01 * grain, opacity)
    wood = textures.trees(rng, shape, level, rng.uniform(18, 55), int(rng.integers(4, 40)))
    scene = over(scene, 0.56 + 0.035 * grain, wood)
    scene = over(scene, 0.6, textures.poles(rng, shape, level, 70, int(rng.integers(0, 3))))
    plots = smoothstep(fractal(rng, shape, 130, 0.35, 3), -0.15, 0.15)
    fields = 0.58 + textures.receding(rng.uniform(0.05, 0.15) * plots + 0.015 * grain, level)
    scene = over(scene, fields, textures.ridge(rng, shape, level, 1.5, 60, 0.6))
    for depth in np.sort(rng.uniform(6, 90, 3)):
        hedge = textures.trees(rng, shape, level + depth, 8 + 0.5 * depth, int(rng.integers(1, 12)))
        scene = over(scene, 0.5 + 0.035 * grain, hedge)
    return lambda time: scene
