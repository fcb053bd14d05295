"""Whole simulated clips: a background, its targets and the sensor, frame by frame."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.simulate import aerial, infrared, sensor, stars
from dimspot.simulate.planting import Flight, as_type, plan, plant, uniform
from dimspot.simulate.settings import SceneSettings
from dimspot.simulate.targets import class_names, make_targets
from dimspot.simulate.textures import white

Shot = tuple[Array, Detections, Array]
"""A frame, its targets and their (H, W) mask."""

BYTE = np.dtype(np.uint8)

# The space sensor, on a scale of 0 to 1.
FULL_WELL = 4000
"""Electrons at saturation."""
READ_NOISE = 0.007
ZERO_POINT = 11.0
"""The magnitude of a star whose pixels sum to 1."""


def simulate_clip(
    rng: Generator, settings: SceneSettings, catalogue: stars.Catalogue | None = None
) -> Iterator[Shot]:
    shape = settings.height, settings.width
    scenery, casting = rng.spawn(2)
    targets = make_targets(casting, settings, class_names(settings), settings.frames - 1)
    # Flyers pass before trees and masts, but not before the ground.
    height = round(aerial.HORIZON[0] * shape[0]) if settings.scene == "aerial" else shape[0]
    flights = plan(casting, targets, (height, shape[1]), np.arange(settings.frames))
    if settings.scene == "space":
        yield from _space(scenery, settings, flights, catalogue)
    elif settings.scene == "aerial":
        noise = scenery.uniform(1, 3)
        for time, frame in zip(range(settings.frames), aerial.backgrounds(scenery, shape), strict=False):
            frame, truth, mask = plant(frame, flights, time)
            yield as_type(frame + noise * white(scenery, (*shape, 1)), BYTE), truth, mask
    else:
        # Planted after the noise, which is part of the clutter that the SCR is measured against.
        for time, frame in zip(range(settings.frames), infrared.backgrounds(scenery, shape), strict=False):
            yield plant(frame, flights, time)


def _space(
    rng: Generator, settings: SceneSettings, flights: list[Flight], catalogue: stars.Catalogue | None
) -> Iterator[Shot]:
    shape = settings.height, settings.width
    # A stream of their own, so that added noise and glare change nothing else.
    (harm,) = rng.spawn(1)
    added_variance, radius = uniform(harm, settings.noise), uniform(harm, settings.glare) * min(shape)
    field = stars.star_field(rng, sensor.with_margin(shape), catalogue)
    positions, fluxes = field[:, :2] - sensor.MARGIN, 10 ** (0.4 * (ZERO_POINT - field[:, 2]))
    sigma, sky = rng.uniform(0.8, 1.25), rng.uniform(0.03, 0.07)
    steady = sky * (1 - 0.25 * sensor.off_axis(shape)) + sensor.hot_pixels(rng, shape, 2e-4)
    steady += 0.3 * READ_NOISE * sensor.fixed_pattern(rng, shape)
    stray = sensor.glare(harm, shape, radius) if radius else np.zeros(shape, np.float32)
    steady += stray
    pointing = sensor.drift(rng, speed=0.4, jitter=0.15)
    for time in range(settings.frames):
        light = steady + stars.render(positions - pointing(time), fluxes, shape, sigma)
        # Inside the glare's saturated core, debris would be a label on nothing.
        seen = [flight for flight in flights if stray[*np.rint(flight[1].at(time)[::-1]).astype(int)] < 1]
        light, truth, mask = plant(light, seen, time, scatter=READ_NOISE)
        # With hundreds of electrons in every pixel, shot noise is Gaussian too, so one draw serves for all.
        light += np.sqrt(light / FULL_WELL + (READ_NOISE**2 + added_variance)) * white(rng, shape)
        yield as_type(255 * light, BYTE), truth, mask
