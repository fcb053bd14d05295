"""Moving targets through a clip and drawing them, apart from each other and from labelled targets."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array, Detections
from dimspot.pixels import grey
from dimspot.simulate.camera import Camera

ROUTE_TRIES = 20
"""After so many routes that all meet another target, the one that does so least often is taken."""
PLANNED_FRAMES = 500
"""Routes are compared at no more frames than this; `plant` keeps targets apart in the rest."""
OUTLIER = 4
"""A step between pixels of more than this many deviations is scene, and not noise."""

Shot = tuple[Array, Detections, Array]
"""A frame, its targets and their (H, W) mask."""


def seeded(*key: object) -> Generator:
    """A generator that depends on `key` alone, so that one clip's numbers never depend on another's."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(key).encode()).digest()))


def uniform(rng: Generator, limits: tuple[float, float] | None) -> float:
    """A draw from a range of the settings, which hold every range that their kind of target takes."""
    assert limits
    return rng.uniform(*limits)


def as_type(values: Array, dtype: np.dtype) -> Array:
    """Round and saturate, as a sensor of this type would."""
    if dtype.kind in "ui":
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def measure_noise(frame: Array, other: Array | None = None, missing: Array | None = None) -> float:
    """The deviation of a pixel from frame to frame, in grey levels.

    Args:
        frame: (H, W) or (H, W, bands).
        other: A frame next to it in time. Their difference is free of the sensor's fixed pattern. Without
            one, or if it only repeats `frame`, the noise cannot be told from that pattern, and includes it.
        missing: (H, W) booleans that mark the pixels to leave out.
    """
    values = _sample(frame)
    if missing is not None:
        values[_sample(missing.view(np.uint8)) > 0] = np.nan
    noise = _scatter(values)
    if other is not None and other.shape == frame.shape:
        noise = _scatter(values - _sample(other)) / math.sqrt(2) or noise
    return noise if frame.dtype.kind == "f" else max(noise, 1.0)


def _scatter(values: Array) -> float:
    """A robust deviation of (H, W) values. Taken from the steps between them, it ignores gradients."""
    steps = np.diff(values, axis=1)
    steps = np.abs(steps[np.isfinite(steps)])
    if not steps.size:
        return 0.0
    # The median alone would be too coarse for whole grey levels.
    steps = steps[steps <= OUTLIER * 1.4826 * np.median(steps)]
    return math.sqrt(np.mean(steps**2) / 2)


def _sample(frame: Array) -> Array:
    """(rows, W) the grey levels of 128 rows or so."""
    return grey(frame[:: max(1, len(frame) // 128)]).astype(np.float64)


@dataclass(frozen=True)
class Levels:
    """The grey levels of a frame, by which targets set their brightness. Measured on first use."""

    frame: Array
    known_noise: float | None = None

    @cached_property
    def noise(self) -> float:
        """The deviation of a pixel from frame to frame."""
        return self.known_noise or measure_noise(self.frame)

    @cached_property
    def span(self) -> tuple[float, float]:
        """Black and white. Only 8-bit frames are known to use their type's whole range."""
        values = _sample(self.frame)
        values = values[np.isfinite(values)]
        if self.frame.dtype == np.uint8 or not values.size:
            return 0.0, 255.0
        black, white = np.percentile(values, [0.1, 99.9])
        return float(black), float(white)


@dataclass(frozen=True)
class Spot:
    """Where and when a target is drawn."""

    patch: Array
    """(h, w) or (h, w, bands): the background within the target's reach."""
    centre: Array
    """x, y in the patch's pixel indices."""
    velocity: Array
    """x, y in pixels a frame."""
    time: int
    """Frames since the clip's first."""
    levels: Levels

    @property
    def offsets(self) -> tuple[Array, Array]:
        """x (1, w) and y (h, 1) of each pixel from the target's centre."""
        rows, columns = np.ogrid[: self.patch.shape[0], : self.patch.shape[1]]
        return columns - self.centre[0], rows - self.centre[1]

    def lit(self, light: Array) -> Array:
        """The patch with (h, w) `light` added to every band."""
        light = light if self.patch.ndim == 2 else light[..., None]
        return as_type(self.patch + light, self.patch.dtype)


Drawing = tuple[Array, Array] | None
"""The new patch and the target's (h, w) mask in it; None where the target cannot be shown as asked."""


@dataclass(frozen=True)
class Target:
    """Something to plant, which draws itself anew in each frame."""

    name: str
    """Its class."""
    speed: float
    """Pixels a frame."""
    radius: float
    """Its mask lies within this many pixels of its centre, along either axis."""
    reach: int
    """No other target comes within this many pixels of its centre."""
    draw: Callable[[Spot], Drawing]


@dataclass(frozen=True)
class Route:
    """A straight line at constant speed, which rebounds from the walls of a box."""

    start: Array
    velocity: Array
    low: Array
    high: Array

    def at(self, time: float | Array) -> Array:
        """(..., 2) x, y at times (...)."""
        span = self.high - self.low
        travelled = self.start - self.low + np.multiply.outer(time, self.velocity)
        return self.high - np.abs(travelled % (2 * span) - span)


Flight = tuple[Target, Route]


def plan(
    rng: Generator,
    targets: Iterable[Target],
    shape: Sequence[int],
    times: Array,
    taken: Sequence[Detections] = (),
) -> list[Flight]:
    """Give a route to each target that fits in the frame, clear of the others where that can be done.

    Args:
        rng: Decides the routes.
        targets: Those of one clip.
        shape: The frames' height and width.
        times: (T,) the clip's frame numbers, from 0.
        taken: The labels that the clip already has at each of those times.
    """
    flights: list[Flight] = []
    duration, step = times[-1], math.ceil(len(times) / PLANNED_FRAMES)
    times, taken = times[::step], taken[::step]
    # Obstacles, a row each: the position in `times`, the centre, and half the width and height.
    when = np.repeat(np.arange(len(taken)), [len(found) for found in taken]).astype(int)
    labels = Detections.join(taken)
    centres, halves = labels.centres, labels.boxes[:, 2:] / 2
    for target in targets:
        low = np.full(2, target.radius + 1.0)
        high = np.array([shape[1], shape[0]]) - 1 - low
        if (high <= low).any():
            continue
        tried = []
        for _ in range(ROUTE_TRIES):
            route = _route(rng, target.speed, low, high, duration)
            tried.append((_near(route.at(times)[when], target.reach, centres, halves).sum(), route))
            if not tried[-1][0]:
                break
        route = min(tried, key=lambda attempt: attempt[0])[1]
        flights.append((target, route))
        when = np.concatenate([when, np.arange(len(times))])
        centres = np.vstack([centres, route.at(times)])
        halves = np.vstack([halves, np.full((len(times), 2), target.reach)])
    return flights


def _route(rng: Generator, speed: float, low: Array, high: Array, duration: float) -> Route:
    """Starts far enough from the walls to need no rebound, where the clip is short enough for that."""
    heading = rng.uniform(0, 2 * np.pi)
    velocity = speed * np.array([np.cos(heading), np.sin(heading)])
    travel = np.where(np.abs(velocity) * duration < high - low, velocity * duration, 0)
    start = rng.uniform(low - np.minimum(travel, 0), high - np.maximum(travel, 0))
    return Route(start, velocity, low, high)


def _near(centre: Array, reach: int, centres: Array, halves: Array) -> Array:
    return (np.abs(centres - centre) <= halves + reach + 1).all(axis=1)


def plant(
    background: Array,
    flights: Sequence[Flight],
    time: int,
    taken: Detections | None = None,
    *,
    noise: float | None = None,
    camera: Camera | None = None,
    hidden: Array | None = None,
) -> Shot:
    """Draw targets on a frame. One that would leave it, or touch another or a missing pixel, is left out.

    Args:
        background: (H, W) or (H, W, bands). It is not changed.
        flights: From `plan`.
        time: Frames since the clip's first.
        taken: The targets that the frame already has, which the new ones must not touch either.
        noise: The unit of `peak`, in grey levels. By default it is measured on this frame alone.
        camera: Carries the targets along with the scene. Without one, their routes lie in the frame.
        hidden: (H, W) booleans that mark where the centre of a target cannot be seen.

    Returns:
        The frame with its new targets, their tight boxes, and their (H, W) mask.
    """
    pixels, mask = background.copy(), np.zeros(background.shape[:2], bool)
    levels = Levels(background, noise)
    taken = taken or Detections.empty()
    centres, halves = taken.centres, taken.boxes[:, 2:] / 2
    boxes, names = [], []
    for target, route in flights:
        places = route.at(time + np.array([-0.5, 0, 0.5]))
        before, centre, after = camera.project(places, time) if camera else places
        middle = np.rint(centre).astype(int)
        in_view = min(*centre, *(np.array(mask.shape[::-1]) - 1 - centre)) >= target.radius
        if not in_view or (hidden is not None and hidden[middle[1], middle[0]]):
            continue
        corner, end = np.maximum(middle - target.reach, 0), middle + target.reach + 1
        window = np.s_[corner[1] : end[1], corner[0] : end[0]]
        if _near(centre, target.reach, centres, halves).any() or not np.isfinite(pixels[window]).all():
            continue
        drawing = target.draw(Spot(pixels[window], centre - corner, after - before, time, levels))
        if drawing is None or not (drawing[0] != pixels[window])[drawing[1]].any():
            continue
        pixels[window], mask[window] = drawing
        x, y, w, h = cv2.boundingRect(drawing[1].view(np.uint8))
        boxes.append([x + corner[0], y + corner[1], w, h])
        names.append(target.name)
        centres, halves = np.vstack([centres, centre]), np.vstack([halves, [target.reach] * 2])
    return pixels, Detections.from_boxes(boxes, names), mask
