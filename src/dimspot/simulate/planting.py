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

ROUTE_TRIES = 20
PLANNED_FRAMES = 500
"""Routes are compared at no more frames than this; `plant` keeps targets apart in the rest."""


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


@dataclass(frozen=True)
class Levels:
    """The grey levels of a frame, by which targets set their brightness. Measured on first use."""

    frame: Array
    known_scatter: float | None = None

    @cached_property
    def scatter(self) -> float:
        """A robust deviation of pixels. Taken from adjacent pixels' differences, it ignores gradients."""
        if self.known_scatter:
            return self.known_scatter
        steps = np.diff(self._sample, axis=1)
        steps = np.abs(steps[np.isfinite(steps)])
        scatter = 1.4826 / np.sqrt(2) * float(np.median(steps)) if steps.size else 0.0
        return scatter if self.frame.dtype.kind == "f" else max(scatter, 1.0)

    @cached_property
    def span(self) -> tuple[float, float]:
        """Black and white. Only 8-bit frames are known to use their type's whole range."""
        values = self._sample[np.isfinite(self._sample)]
        if self.frame.dtype == np.uint8 or not values.size:
            return 0.0, 255.0
        black, white = np.percentile(values, [0.1, 99.9])
        return float(black), float(white)

    @cached_property
    def _sample(self) -> Array:
        return grey(self.frame[:: max(1, len(self.frame) // 128)]).astype(np.float64)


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
    name: str
    speed: float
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
    """Route each target that fits in (H, W), clear of the others and of `taken`, the labels at each time."""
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
    scatter: float | None = None,
) -> tuple[Array, Detections, Array]:
    """Returns the frame with its targets, their tight boxes, and their (H, W) mask.

    A target that would touch another, a box of `taken` or a missing pixel is left out of this frame.
    """
    pixels, mask = background.copy(), np.zeros(background.shape[:2], bool)
    levels = Levels(background, scatter)
    taken = taken or Detections.empty()
    centres, halves = taken.centres, taken.boxes[:, 2:] / 2
    boxes, names = [], []
    for target, route in flights:
        centre = route.at(time)
        middle = np.rint(centre).astype(int)
        corner, end = np.maximum(middle - target.reach, 0), middle + target.reach + 1
        window = np.s_[corner[1] : end[1], corner[0] : end[0]]
        if _near(centre, target.reach, centres, halves).any() or not np.isfinite(pixels[window]).all():
            continue
        velocity = route.at(time + 0.5) - route.at(time - 0.5)
        drawing = target.draw(Spot(pixels[window], centre - corner, velocity, time, levels))
        if drawing is None or not (drawing[0] != pixels[window])[drawing[1]].any():
            continue
        pixels[window], mask[window] = drawing
        x, y, w, h = cv2.boundingRect(drawing[1].view(np.uint8))
        boxes.append([x + corner[0], y + corner[1], w, h])
        names.append(target.name)
        centres, halves = np.vstack([centres, centre]), np.vstack([halves, [target.reach] * 2])
    return pixels, Detections.from_boxes(boxes, names), mask
