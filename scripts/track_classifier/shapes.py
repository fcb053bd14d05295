"""Drawn birds, multirotors, aeroplanes and helicopters, of random build and seen from any side.

The public clips show three makes of drone, which is too few to learn what a drone looks like. The other
classes are drawn too, or looking drawn would give a drone away. Here x is forwards, y is left and z is up.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_UP = np.array([0, 0, 1])
Pose = Callable[[float], list["Part"]]
"""The parts of one craft or bird at a time in seconds."""


class Part(NamedTuple):
    """A rod or a plate with rounded edges."""

    corners: ArrayLike
    radius: float
    brightness: float


def mirrored(*parts: Part) -> list[Part]:
    """The parts of the left side, and their twins on the right."""
    return [
        part._replace(corners=np.multiply(part.corners, (1, side, 1))) for part in parts for side in (1, -1)
    ]


def rotor(hub: ArrayLike, reach: float, blades: int, turn: float, brightness: float) -> list[Part]:
    """Blades that a short exposure has frozen, or with none, the disc that they sweep."""
    angles = turn + np.linspace(0, 2 * np.pi, blades or 8, endpoint=False)
    tips = hub + reach * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return (
        [Part([hub, tip], 0.015, brightness) for tip in tips]
        if blades
        else [Part(tips, 0.01, brightness / 2)]
    )


def drone(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    length, girth, sag, frame = u(0, 0.5), u(0.12, 0.33), u(-0.05, 0.25), u(0.25, 1)
    arm, motor, heat, spread = u(0.03, 0.11), u(0.06, 0.13), u(0.4, 1), u(0.65, 1.05)
    angles = [spread, np.pi - spread] if u() < 0.85 else np.radians([30, 90, 150])
    hubs = [np.array([np.cos(angle), np.sin(angle), 0]) for angle in angles]
    left = [Part([(0, 0, -sag), hub], arm, frame) for hub in hubs]
    left += [Part([hub - 0.05 * _UP, hub + 0.08 * _UP], motor, heat) for hub in hubs]
    foot = -u(0.3, 0.9)
    if (gear := u()) < 0.4:
        left += [Part([(x, 0.2, -sag), (x, 0.4, foot)], 0.03, frame) for x in (-0.25, 0.25)]
        left.append(Part([(-0.35, 0.4, foot), (0.35, 0.4, foot)], 0.03, frame))
    elif gear < 0.7:
        left += [Part([hub, hub + foot / 2 * _UP], 0.035, frame) for hub in hubs]
    parts = [*mirrored(*left), Part([(-length, 0, -sag), (length, 0, -sag)], girth, u(0.5, 1))]
    if u() < 0.6:
        parts.append(
            Part([(length / 2, 0, -sag), (length, 0, -sag - girth - u(0, 0.25))], u(0.07, 0.17), u(0.4, 1))
        )
    reach, blades, faint = u(0.4, 0.65), rng.choice([0, 2]), u(-0.3, 0.5)
    tops = [hub * (1, side, 1) + 0.16 * _UP for hub in hubs for side in (1, -1) if faint > 0]
    return lambda _: [*(each for top in tops for each in rotor(top, reach, blades, u(0, 7), faint)), *parts]


def bird(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    chord, girth, tail, sweep, feathers = u(0.2, 0.42), u(0.07, 0.14), u(0.3, 0.6), u(0, 0.35), u(0.35, 1)
    hertz, phase, stroke = u(2.5, 9), u(0, 7), u(0.4, 1) if u() < 0.85 else 0.05
    body = [
        Part([(-0.15, 0, 0), (0.15, 0, 0)], girth, 1),
        Part([(0.1, 0, 0), (u(0.25, 0.45), 0, 0.02)], girth / 2, 1),
        Part([(-0.1, 0, 0), (-tail, girth, 0), (-tail, -girth, 0)], 0.02, feathers),
    ]

    def pose(time: float) -> list[Part]:
        beat = phase + 2 * np.pi * hertz * time
        inner, outer = 0.2 + stroke * np.sin(beat), -0.15 + 1.2 * stroke * np.sin(beat - 0.8)
        wrist = np.array([0.18, 0.45 * np.cos(inner), 0.45 * np.sin(inner)])
        tip = wrist + np.array([-0.1 - sweep, 0.55 * np.cos(outer), 0.55 * np.sin(outer)])
        behind = wrist - (chord, 0, 0)
        wing = [(0.12, 0, 0), wrist, behind, (0.12 - chord, 0, 0)], [wrist, tip, behind]
        return [*mirrored(*(Part(each, 0.02, feathers) for each in wing)), *body]

    return pose


def aeroplane(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    span, sweep, chord, rise, skin = u(0.85, 1.3), u(0, 0.55), u(0.22, 0.4), u(0, 0.12), u(0.35, 1)
    fin, root = u(0.3, 0.5), u(-0.08, 0.1)
    wing = [
        (0.3, 0, root),
        (0.25 - sweep, span, root + rise),
        (0.13 - sweep, span, root + rise),
        (0.3 - chord, 0, root),
    ]
    level = fin if u() < 0.3 else 0.05
    left = [
        Part(wing, 0.015, skin),
        Part([(-0.75, 0, level), (-1, 0.36, level), (-0.95, 0, level)], 0.012, skin),
    ]
    if u() < 0.75:
        left.append(Part([(0.35, 0.33, root - 0.08), (0.1, 0.33, root - 0.08)], u(0.04, 0.08), 1))
    parts = [
        *mirrored(*left),
        Part([(-0.6, 0, 0), (-0.92, 0, fin), (-1.03, 0, fin), (-0.95, 0, 0)], 0.012, skin),
        Part([(-0.9, 0, 0.03), (0.9, 0, 0)], u(0.07, 0.12), skin),
    ]
    return lambda _: parts


def helicopter(rng: np.random.Generator) -> Pose:
    u = rng.uniform
    girth, skin, blades, faint = u(0.16, 0.25), u(0.4, 1), rng.choice([0, 2, 4, 5]), u(-0.1, 0.6)
    parts = [
        Part([(0.2, 0, 0.05), (-0.95, 0, 0.1)], u(0.035, 0.07), skin),
        Part([(-0.92, 0, 0), (-1.05, 0, u(0.25, 0.42))], u(0.03, 0.07), skin),
        Part([(-0.8, -0.2, 0.1), (-0.8, 0.2, 0.1)], 0.015, skin),
        Part([(u(0, 0.25), 0, 0), (0.65, 0, -0.04)], girth, skin),
        Part([(0.3, 0, 0), (0.3, 0, girth + 0.2)], 0.03, skin),
        Part([(0.1, 0, girth), (0.4, 0, girth)], 0.09, 1),
    ]
    if u() < 0.6:
        parts += mirrored(Part([(0.05, 0.22, -girth - 0.12), (0.75, 0.22, -girth - 0.12)], 0.015, skin))
    hub = np.array([0.3, 0, girth + 0.2])
    return lambda _: [*(rotor(hub, 1.05, blades, u(0, 7), faint) if faint > 0 else []), *parts]


BUILDERS = {"bird": bird, "drone": drone, "aeroplane": aeroplane, "helicopter": helicopter}
_FINE = 2
"""Parts are drawn this many times too large, since some are thinner than a pixel."""


def draw(name: str, times: ArrayLike, side: int, length: float, rng: np.random.Generator) -> np.ndarray:
    """(times, side, side) uint8: one of the class `name`, about `length` pixels long, bright on black."""
    pose, centre = BUILDERS[name](rng), None
    yaw, below, bank = rng.uniform(0, 360), abs(rng.normal(0, 22)) - 5, rng.normal(0, 8)
    turning, blur, gain = rng.normal(0, 20), length * rng.uniform(0.01, 0.08), rng.choice([1, 1, 1.5, 2.5])
    pictures = []
    for time in np.asarray(times):
        view = Rotation.from_euler("zyx", [yaw + turning * time, -below, bank], degrees=True).as_matrix()
        parts = pose(time)
        corners = [np.asarray(part.corners) @ view[1:].T * (1, -1) for part in parts]
        if centre is None:
            low, high = np.vstack(corners).min(axis=0), np.vstack(corners).max(axis=0)
            centre, scale = (low + high) / 2, _FINE * length / max(*(high - low), 1.2)
        canvas = np.zeros((_FINE * side, _FINE * side), np.uint8)
        for at in np.argsort([part.brightness for part in parts]):
            points = np.rint((corners[at] - centre) * scale + _FINE * side / 2).astype(np.int32)
            level = 255 * parts[at].brightness
            cv2.fillConvexPoly(canvas, points, level)
            cv2.polylines(canvas, [points], True, level, max(round(2 * parts[at].radius * scale), 1))
        picture = cv2.GaussianBlur(
            cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA), (0, 0), blur
        )
        pictures.append(cv2.convertScaleAbs(picture, alpha=gain * 255 / max(picture.max(), 1)))
    return np.array(pictures)
