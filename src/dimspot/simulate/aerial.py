"""Daylight skies over a skyline, through a colour camera."""

from collections.abc import Iterator
from itertools import count

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.simulate import sensor, textures
from dimspot.simulate.camera import Camera, Drift, canvas
from dimspot.simulate.textures import Shape, fractal, grid, over, smoothstep

HORIZON = (0.82, 0.96)
"""Where the ground begins, as a share of the frame's height."""

# RGB of the zenith, the horizon and sunlit cloud: clear, pale, hazy, overcast and evening.
SKIES = np.array(
    [
        [[58, 118, 200], [165, 205, 235], [250, 250, 252]],
        [[88, 135, 195], [175, 195, 218], [240, 242, 246]],
        [[112, 142, 182], [180, 185, 200], [226, 228, 234]],
        [[150, 160, 176], [200, 204, 210], [214, 216, 222]],
        [[78, 108, 165], [228, 196, 168], [240, 214, 198]],
    ],
    np.float32,
)
FOLIAGE = np.array([[44, 62, 36], [84, 70, 58], [34, 46, 38]], np.float32)
FIELDS = np.array([[74, 98, 48], [122, 112, 76], [84, 88, 62]], np.float32)


def backgrounds(rng: Generator, shape: Shape, camera: Camera | None) -> Iterator[Array]:
    """The (H, W, 3) uint8 frames of one scene, before sensor noise."""
    size, margin = canvas(shape, camera)
    level = margin + rng.uniform(*HORIZON) * shape[0]
    zenith, horizon, sunlit = _mix(rng, SKIES) * rng.uniform(0.82, 1.04)
    scene = _sky(rng, size, level, zenith, horizon, sunlit)
    if rng.random() < 0.85:
        scene = _land(rng, scene, level, horizon)
    scene *= (1 - rng.uniform(0, 0.15) * sensor.off_axis(size))[..., None]
    scene = cv2.GaussianBlur(np.clip(scene, 0, 255).astype(np.float32), (0, 0), rng.uniform(0.35, 0.65))
    pointing = camera or Drift(rng, speed=2.5, jitter=0.4)
    for time in count():
        yield cv2.convertScaleAbs(pointing.view(scene, time))


def _mix(rng: Generator, palette: Array) -> Array:
    return np.tensordot(rng.dirichlet(np.full(len(palette), 0.25)), palette, 1).astype(np.float32)


def _sky(rng: Generator, shape: Shape, level: float, zenith: Array, horizon: Array, sunlit: Array) -> Array:
    x, y = grid(shape)
    lowness = np.clip(y / level, 0, 1) ** rng.uniform(1.3, 2.5) + rng.uniform(-0.15, 0.15) * x / shape[1]
    sky = over(zenith[None, None], horizon, lowness)
    veil = smoothstep(fractal(rng, shape, 45, 0.6, rng.uniform(3, 7)), -0.5, 2.5)
    sky = over(sky, sunlit, rng.uniform(0, 0.4) * veil)
    if rng.random() < 0.7:
        opacity, relief = textures.clouds(rng, shape, rng.uniform(0.15, 0.8))
        shade = np.clip(0.3 - 0.16 * relief, 0, 1) * opacity * rng.uniform(0.5, 1.3)
        sky = over(sky, over(sunlit[None, None], 0.4 * sunlit + 0.3 * zenith, shade), 0.95 * opacity)
    return sky


def _land(rng: Generator, scene: Array, level: float, air: Array) -> Array:
    """Layers from far to near, each less veiled by the air."""
    shape = scene.shape[:2]
    foliage = _mix(rng, FOLIAGE) * (1 + 0.22 * fractal(rng, shape, 9, 0.85))[..., None]
    hills = textures.ridge(rng, shape, level - rng.uniform(0, 16), rng.uniform(1, 8), 160, 0.45)
    scene = over(scene, 0.5 * air + 0.4 * FOLIAGE[2], hills)
    wood = textures.trees(rng, shape, level, rng.uniform(10, 32), int(rng.uniform(0.02, 0.4) * shape[1]))
    scene = over(scene, 0.14 * air + 0.8 * foliage, wood)
    if rng.random() < 0.5:
        opacity, tone = textures.buildings(rng, shape, level, rng.uniform(12, 42), int(rng.integers(1, 7)))
        scene = over(scene, 0.15 * air + tone[..., None] * np.array([165, 148, 132], np.float32), opacity)
    near = textures.trees(rng, shape, level, rng.uniform(30, 85), int(rng.integers(0, 5)))
    scene = over(scene, foliage, near)
    scene = over(
        scene, 0.25 * air, textures.poles(rng, shape, level, rng.uniform(45, 110), int(rng.integers(4)))
    )
    grass = 1 + 0.13 * textures.receding(fractal(rng, shape, 40, 0.85, 2), level)
    return over(scene, _mix(rng, FIELDS) * grass[..., None], textures.ridge(rng, shape, level, 1, 60, 0.6))
