"""Whole simulated clips: a background, its targets and the sensor, frame by frame."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dimspot.simulate import aerial, infrared, sensor, stars
from dimspot.simulate.camera import Camera, Drift, canvas, make_camera
from dimspot.simulate.planting import Flight, Shot, as_type, plan, plant, uniform
from dimspot.simulate.settings import SceneSettings
from dimspot.simulate.targets import class_names, make_targets
from dimspot.simulate.textures import white

BYTE = np.dtype(np.uint8)

# The space sensor, on a scale of 0 to 1.
FULL_WELL = 4000
"""Electrons at saturation."""
READ_NOISE = 0.007
ZERO_POINT = 11.0
"""The magnitude of a star whose pixels sum to 1."""


class _Footage(NamedTuple):
    shots: Iterator[Shot]
    noise: float
    """The deviation of a pixel from frame to frame, in grey levels."""


def simulate_clip(
    rng: Generator, settings: SceneSettings, catalogue: stars.Catalogue | None = None
) -> Iterator[Shot]:
    """The frames of one clip, with their labels.

    Args:
        rng: Decides the whole clip.
        settings: An entry of `simulate:`.
        catalogue: The stars of a space scene. Without one, they are drawn at random.

    Returns:
        For each frame, its pixels, its targets and their (H, W) mask.
    """
    shape = settings.height, settings.width
    # Each part has its own random numbers, so that the settings of one leave the others as they are.
    scene_rng, target_rng, camera_rng, defect_rng = rng.spawn(4)
    targets = make_targets(target_rng, settings, class_names(settings), settings.frames - 1)
    # Flyers pass before trees and masts, but not before the ground.
    height = round(aerial.HORIZON[0] * shape[0]) if settings.scene == "aerial" else shape[0]
    flights = plan(target_rng, targets, (height, shape[1]), np.arange(settings.frames))
    camera = make_camera(camera_rng, settings)
    if settings.scene == "space":
        shots, noise = _space(scene_rng, settings, flights, camera, catalogue)
    else:
        film = _aerial if settings.scene == "aerial" else _infrared
        shots, noise = film(scene_rng, settings, flights, camera)
    spoil = sensor.defects(defect_rng, settings, noise)
    return ((spoil(frame), truth, mask) for frame, truth, mask in shots)


def _infrared(
    rng: Generator, settings: SceneSettings, flights: Sequence[Flight], camera: Camera | None
) -> _Footage:
    frames, noise = infrared.backgrounds(rng, (settings.height, settings.width), camera)
    # Planted after the noise, which is part of the clutter that the SCR is measured against.
    shots = (plant(next(frames), flights, at, noise=noise, camera=camera) for at in range(settings.frames))
    return _Footage(shots, noise)


def _aerial(
    rng: Generator, settings: SceneSettings, flights: Sequence[Flight], camera: Camera | None
) -> _Footage:
    shape, noise = (settings.height, settings.width), rng.uniform(1, 3)
    frames = aerial.backgrounds(rng, shape, camera)

    def shot(time: int) -> Shot:
        frame, truth, mask = plant(next(frames), flights, time, noise=noise, camera=camera)
        return as_type(frame + noise * white(rng, (*shape, 1)), BYTE), truth, mask

    return _Footage(map(shot, range(settings.frames)), noise)


def _space(
    rng: Generator,
    settings: SceneSettings,
    flights: Sequence[Flight],
    camera: Camera | None,
    catalogue: stars.Catalogue | None,
) -> _Footage:
    shape = settings.height, settings.width
    # A stream of their own, so that added noise and glare change nothing else.
    (glare_rng,) = rng.spawn(1)
    variance = READ_NOISE**2 + uniform(glare_rng, settings.noise)
    radius = uniform(glare_rng, settings.glare) * min(shape)
    size, margin = canvas(shape, camera)
    field = stars.star_field(rng, size, catalogue)
    positions, fluxes = field[:, :2] - margin, 10 ** (0.4 * (ZERO_POINT - field[:, 2]))
    sigma, sky = rng.uniform(0.8, 1.25), rng.uniform(0.03, 0.07)
    steady = sky * (1 - 0.25 * sensor.off_axis(shape)) + sensor.hot_pixels(rng, shape, 2e-4)
    steady += 0.3 * READ_NOISE * sensor.fixed_pattern(rng, shape)
    stray = sensor.glare(glare_rng, shape, radius) if radius else np.zeros(shape, np.float32)
    steady += stray
    pointing = camera or Drift(rng, speed=0.4, jitter=0.15)
    noise = math.sqrt(sky / FULL_WELL + variance)
    # Debris keeps its brightness under added noise, as the debris paper's test of noise needs.
    unit = READ_NOISE if settings.kind == "debris" else noise

    def shot(time: int) -> Shot:
        light = steady + stars.render(pointing.project(positions, time), fluxes, shape, sigma)
        # Inside the glare's saturated core, a target would be a label on nothing.
        light, truth, mask = plant(light, flights, time, noise=unit, camera=camera, hidden=stray >= 1)
        # With hundreds of electrons in every pixel, shot noise is Gaussian too, so one draw serves for all.
        light += np.sqrt(light / FULL_WELL + variance) * white(rng, shape)
        return as_type(255 * light, BYTE), truth, mask

    return _Footage(map(shot, range(settings.frames)), 255 * noise)
