"""Random fields and silhouettes, from which backgrounds are made. All are float32 of shape (H, W)."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array

Shape = tuple[int, int]


def white(rng: Generator, shape: tuple[int, ...]) -> Array:
    return rng.standard_normal(shape, np.float32)


def smoothstep(values: Array, low: float, high: float) -> Array:
    ramp = np.clip((values - low) / (high - low), 0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def fractal(rng: Generator, shape: Shape, scale: float, gain: float = 0.55, stretch: float = 1) -> Array:
    """Mean 0 and deviation 1. Octaves run from `scale` pixels down, each `gain` times the one before.

    Features are `stretch` times as wide as they are high.
    """
    field, weight = np.zeros((2, 2), np.float32), 1.0
    while True:
        size = (int(shape[1] / scale / stretch) + 3, int(shape[0] / scale) + 3)
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC) + weight * white(rng, size[::-1])
        scale, weight = scale / 1.9, weight * gain
        if scale < 1.3:
            break
    field = cv2.resize(field, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (field - field.mean()) / field.std()


def sample(field: Array, x: Array, y: Array) -> Array:
    """`field` at fractional positions, mirrored beyond its edges."""
    x, y = (np.ascontiguousarray(axis, np.float32) for axis in np.broadcast_arrays(x, y))
    return cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def grid(shape: Shape) -> tuple[Array, Array]:
    """x (1, W) and y (H, 1)."""
    return np.arange(shape[1], dtype=np.float32)[None], np.arange(shape[0], dtype=np.float32)[:, None]


def clouds(rng: Generator, shape: Shape, cover: float) -> tuple[Array, Array]:
    """Opacity from 0 to 1 over about the share `cover` of the frame, and a relief of deviation near 1."""
    scale, stretch = rng.uniform(50, 130), rng.uniform(1.1, 2.6)
    x, y = grid(shape)
    swirl = [rng.uniform(2, 6) * fractal(rng, shape, 35, 0.45) for _ in range(2)]
    density = fractal(rng, shape, scale, rng.uniform(0.52, 0.64), stretch)
    density = sample(density, x + swirl[0], y + swirl[1] / stretch)
    edge, softness = float(np.quantile(density[::4, ::4], 1 - cover)), rng.uniform(0.5, 2)
    soft = cv2.GaussianBlur(density, (0, 0), 1.5)
    relief = soft - sample(cv2.blur(soft, (9, 9)), x + rng.uniform(-5, 5), y - 7)
    return smoothstep(density, edge - 0.3 * softness, edge + softness), relief / relief.std()


def ridge(rng: Generator, shape: Shape, level: float, height: float, scale: float, gain: float) -> Array:
    """Opacity of the land below a rough line, whose mean row is `level`."""
    line = level - height * fractal(rng, (1, shape[1]), scale, gain)
    return np.clip(grid(shape)[1] - line, 0, 1)


def trees(rng: Generator, shape: Shape, level: float, height: float, count: int) -> Array:
    """Opacity of trees that stand on row `level`: trunks, and crowns that fray into leaves."""
    crowns, trunks = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    for x, tall, slim, conifer in rng.uniform([0, 0.45, 0.16, 0], [shape[1], 1, 0.36, 1], (count, 4)):
        tall *= height
        top, half = level - tall, slim * tall
        cv2.line(trunks, (int(x), int(level) + 2), (int(x), int(top + tall / 4)), 255, 1 + int(tall / 45))
        if conifer > 0.7:
            cv2.fillConvexPoly(
                crowns, np.array([[x, top], [x - half, level - 2], [x + half, level - 2]], np.int32), 1
            )
            continue
        for dx, dy, size in rng.uniform([-0.7, 0.2, 0.4], [0.7, 0.65, 0.8], (6, 3)):
            cv2.circle(crowns, (int(x + dx * half), int(top + dy * tall)), int(size * half) + 1, 1, -1)
    crowns = cv2.GaussianBlur(crowns, (0, 0), 1 + height / 30)
    leaves = crowns + 0.3 * np.sqrt(crowns) * fractal(rng, shape, 4, 0.9)
    return np.maximum(smoothstep(leaves, 0.3, 0.85), trunks / np.float32(280))


def buildings(rng: Generator, shape: Shape, level: float, height: float, count: int) -> tuple[Array, Array]:
    """Opacity of houses and blocks on row `level`, and the tone of their walls, roofs and windows, 0 to 1."""
    tone = np.zeros(shape, np.float32)
    base = int(level) + 3
    for left, wide, tall, wall in rng.uniform([-20, 0.5, 0.3, 0.35], [shape[1], 1.5, 1, 1], (count, 4)):
        x0, x1, top = int(left), int(left + wide * height), int(level - tall * height)
        side = x1 + int(0.25 * height)
        cv2.rectangle(tone, (x1, top + 1), (side, base), 0.6 * wall, -1)
        cv2.rectangle(tone, (x0, top), (x1, base), wall, -1)
        step = int(rng.integers(4, 8))
        for row in range(top + 3, base - 4, step):
            for column in range(x0 + 2, x1 - 3, step):
                dark = wall * rng.uniform(0.3, 0.8)
                cv2.rectangle(tone, (column, row), (column + step // 2, row + step // 3), dark, -1)
        if tall < 0.6:
            peak = top - 0.2 * height
            roof = [[x0 - 2, top], [x0 + 4, peak], [side - 4, peak], [side + 2, top]]
            cv2.fillConvexPoly(tone, np.array(roof, np.int32), rng.uniform(0.15, 0.4))
    return (tone > 0).astype(np.float32), tone


def poles(rng: Generator, shape: Shape, level: float, height: float, count: int) -> Array:
    """Opacity of masts with crossbars, some joined by sagging wires."""
    ink = np.zeros(shape, np.uint8)
    tops = np.column_stack(
        [np.sort(rng.uniform(0, shape[1], count)), level - height * rng.uniform(0.6, 1, count)]
    )
    for x, y in tops.astype(int).tolist():
        cv2.line(ink, (x, y), (x + int(rng.integers(-1, 2)), int(level) + 4), 255, 1, cv2.LINE_AA)
        for drop, half in rng.integers([1, 3], [12, 9], (rng.integers(1, 3), 2)).tolist():
            cv2.line(ink, (x - half, y + drop), (x + half, y + drop), 230, 1, cv2.LINE_AA)
    if count and rng.random() < 0.5:
        ends = np.vstack([[-40, tops[0, 1]], tops, [shape[1] + 40, tops[-1, 1]]])
        along = np.linspace(0, 1, 24)[:, None]
        for start, end in pairwise(ends):
            wire = start + along * (end - start) + [0, 3] + along * (1 - along) * [0, 0.2 * (end - start)[0]]
            cv2.polylines(ink, [np.int32(wire * 16)], False, 90, 1, cv2.LINE_AA, shift=4)
    return ink / np.float32(255)


def receding(texture: Array, level: float, slide: float = 0) -> Array:
    """`texture` as a plane that runs from the frame's foot to a horizon at row `level`, slid along itself."""
    height, width = texture.shape
    x, y = grid((height, width))
    nearness = 0.25 + np.maximum(y - level, 0) / 150
    away = 450 * np.log(nearness) + slide
    # The shear keeps the texture's mirrored repeats from lining up, which the eye would catch.
    return sample(texture, (x - width / 2) / nearness + 0.6 * away + width / 2, away)


def over(behind: Array, front: Array | float, opacity: Array) -> Array:
    """Lay `front` over a grey or colour picture."""
    return behind + (opacity if behind.ndim == 2 else opacity[..., None]) * (front - behind)
