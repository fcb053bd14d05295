"""Birds and drones: small 3-D models, drawn as silhouettes with motion blur, defocus and haze.

A model is a list of convex parts, each (corners (N, 3), opacity), with x forward, y left and z up.
"""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.pixels import grey
from dimspot.simulate.planting import Drawing, Spot, Target, as_type, uniform
from dimspot.simulate.settings import TargetSettings

Parts = list[tuple[Array, float]]
Model = Callable[[float], Parts]
"""The parts at a time in frames."""

SUPERSAMPLE = 5
MASK_LEVEL = 0.2
"""The mask, and so the box, holds the pixels that the flyer covers by at least this share before defocus."""
LEAST_CONTRAST = 0.14
"""Of the frame's range: a flyer of its background's very tone would be a label on nothing."""

_TURN = np.linspace(0, 2 * np.pi, 10, endpoint=False)
RING = np.column_stack([np.cos(_TURN), np.sin(_TURN), np.zeros(10)])
BALL = np.vstack([np.roll(RING, shift, axis=1) for shift in range(3)])


def _rod(start: Array, end: Array, radius: float) -> Array:
    return np.vstack([start + radius * BALL, end + radius * BALL])


def bird(rng: Generator) -> Model:
    chord, girth, tail, neck = rng.uniform([0.26, 0.09, 0.4, 0.3], [0.42, 0.13, 0.62, 0.42])
    sweep, fan = rng.uniform(0.05, 0.4), rng.uniform(0.06, 0.18)
    beat = rng.uniform(0.05, 0.2) if rng.random() < 0.25 else rng.uniform(0.55, 0.95)
    phase, rate = rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 1.4)
    trunk = [
        (BALL * [0.34, girth, girth], 1.0),
        (np.vstack([BALL * girth * 0.65 + [neck, 0, 0.03], [[neck + 0.17, 0, 0.01], [0.1, 0, 0]]]), 1.0),
        (np.vstack([BALL * 0.05 - [0.22, 0, 0], [[-tail, fan, 0], [-tail, -fan, 0]]]), 1.0),
    ]

    def parts(time: float) -> Parts:
        # The hand lags behind the arm, which bends the wing into an M on the upstroke.
        arm = 0.2 + beat * np.sin(phase + rate * time)
        hand = -0.1 + 1.15 * beat * np.sin(phase + rate * time - 0.8)
        wrist = np.array([0.2, 0.45 * np.cos(arm), 0.45 * np.sin(arm)])
        tip = wrist + np.array([-sweep, 0.55 * np.cos(hand), 0.55 * np.sin(hand)])
        back = np.array([-chord, 0, -0.05])
        root = np.array([0.16, 0, 0.03])
        inner = np.array([root, root + back, wrist + back, wrist])
        outer = np.array([wrist, wrist + back, (wrist + 3 * tip) / 4 + 0.55 * back, tip])
        return trunk + [(wing * [1, side, 1], 1.0) for wing in (inner, outer) for side in (1, -1)]

    return parts


def drone(rng: Generator) -> Model:
    arms = rng.choice([4, 4, 4, 6])
    hull = rng.uniform([0.22, 0.17, 0.1], [0.36, 0.26, 0.17])
    legs, rotor, thickness = rng.uniform(0.3, 0.52), 1.3 / arms, rng.uniform(0.035, 0.055)
    blades = rng.uniform(0.25, 0.5)
    parts: Parts = [(BALL * hull, 1.0), (BALL * rng.uniform(0.07, 0.12) + [0.08, 0, -hull[2] - 0.07], 1.0)]
    for bearing in (np.arange(arms) + 0.5) * 2 * np.pi / arms:
        motor = np.array([0.7 * np.cos(bearing), 0.7 * np.sin(bearing), 0.04])
        hub = motor + np.array([0, 0, 0.13])
        parts += [(_rod(np.zeros(3), motor, thickness), 1.0), (_rod(motor, hub, 0.06), 1.0)]
        parts.insert(0, (BALL * [rotor, rotor, 0.03] + hub, blades))
    if rng.random() < 0.75:
        for corner in np.array([[1, 1, 1], [1, -1, 1], [-1, 1, 1], [-1, -1, 1]]):
            parts.append((_rod(corner * [0.14, 0.15, 0], corner * [0.2, 0.3, -legs], 0.03), 1.0))
    return lambda time: parts


def flyer(rng: Generator, settings: TargetSettings, name: str, model: Model) -> Target:
    """Birds and drones share every law but their shape, so that only shape tells them apart."""
    size, speed = uniform(rng, settings.size), uniform(rng, settings.speed)
    attitude = rng.uniform([-1.5, -0.3, -0.35], [1.5, 0.3, 0.35])
    sway, phases = rng.uniform(0.02, 0.15, 3), rng.uniform(0, 2 * np.pi, 3)
    elevation, exposure, defocus = rng.uniform([0.15, 0.05, 0.35], [1.0, 0.35, 0.8])
    tone = rng.uniform(0.85, 1) if rng.random() < (settings.bright or 0) else rng.uniform(0.02, 0.25)
    haze, tint = rng.uniform(0.05, 0.4), rng.normal(0, 0.02) * np.array([1, 0, -1])

    def outline(time: float, facing: float) -> Parts:
        angles = [*(attitude + 0.3 * np.sin(phases + sway * time)), elevation]
        view = _view(*angles) * [facing, 1]
        return [(corners @ view, opacity) for corners, opacity in model(time)]

    def draw(spot: Spot) -> Drawing:
        moments = np.linspace(-0.5, 0.5, 3) * exposure
        poses = [outline(spot.time + moment, math.copysign(1, spot.velocity[0])) for moment in moments]
        corners = np.vstack([corners for corners, _ in poses[1]])
        low, high = corners.min(axis=0), corners.max(axis=0)
        # Foreshortening would take the flyer out of the range of sizes, so its scale follows its pose.
        scale = size / (high - low).max()
        origins = spot.centre - scale * (low + high) / 2 + np.outer(moments, spot.velocity)
        shots = [_cover(p, scale, o, spot.patch.shape) for p, o in zip(poses, origins, strict=True)]
        cover = np.mean(shots, axis=0)
        alpha = cv2.GaussianBlur(cover, (0, 0), defocus)
        return _blend(spot, alpha, tone, tint, haze), cover >= MASK_LEVEL

    radius = 0.55 * size + speed * exposure / 2 + 1
    return Target(name, speed, radius, math.ceil(radius) + 2, draw)


def _view(yaw: float, pitch: float, roll: float, elevation: float) -> Array:
    """(3, 2): from model to image coordinates, for a camera that looks up by `elevation`."""
    turns = [cv2.Rodrigues(turn)[0] for turn in np.diag([roll, pitch, yaw])]
    camera = np.array([[1, 0, 0], [0, np.sin(elevation), -np.cos(elevation)]])
    return (camera @ turns[2] @ turns[1] @ turns[0]).T


def _cover(parts: Parts, scale: float, origin: Array, shape: tuple[int, ...]) -> Array:
    """(h, w) the share of each pixel that the parts hide."""
    fine = np.zeros((shape[0] * SUPERSAMPLE, shape[1] * SUPERSAMPLE), np.uint8)
    for corners, opacity in parts:
        points = np.rint((corners * scale + origin + 0.5) * SUPERSAMPLE - 0.5).astype(np.int32)
        cv2.fillConvexPoly(fine, cv2.convexHull(points), round(255 * opacity))
    return cv2.resize(fine, shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255)


def _blend(spot: Spot, alpha: Array, tone: float, tint: Array, haze: float) -> Array:
    black, white = spot.levels.span
    patch = np.atleast_3d(spot.patch).astype(np.float64)
    behind = np.average(patch, axis=(0, 1), weights=alpha + 1e-9)
    own = black + (white - black) * (tone + (tint if len(behind) == 3 else 0))
    colour = haze * behind + (1 - haze) * own
    level, contrast = grey(np.array([[behind, colour - behind]]))[0]
    least = LEAST_CONTRAST * (white - black)
    if abs(contrast) < least:
        brighter = level - least < black or (contrast > 0 and level + least < white)
        colour += (least if brighter else -least) - contrast
    blended = patch + alpha[..., None] * (colour - patch)
    return as_type(blended, spot.patch.dtype).reshape(spot.patch.shape)
