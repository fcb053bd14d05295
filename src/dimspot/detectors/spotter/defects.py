"""What other skies and cameras do to a scene. Each function changes (C, H, W) aligned frames in place.

Levels are on a scale of 255, and the middle frame comes first.
"""

import string

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.detectors.spotter.cutouts import frame_offsets

CLOUDED, WISP_WIDTH, WISP_LEVELS = 0.25, (30, 100), (15, 250)
"""The share of patches that get a small lone cloud, which few scenes have, and its pixels and strength."""
MISALIGNED, MISALIGNMENT = 0.45, (0.1, 3)
"""The share of patches whose neighbours are left out of line, as by parallax, and by how many pixels."""
BLURRED, BLUR_SIGMA = 0.25, (0.4, 1.6)
SHARPENED, SHARPNESS = 0.1, (0.4, 1.5)
NOISY, NOISE_LEVELS = 0.4, (0.5, 5)
STUCK, STUCK_LEVELS, MOST_STUCK = 0.3, (20, 200), 10
STRIPED, STRIPE_LEVELS = 0.08, (0.5, 3)
OVERLAID = 0.18
PANNED, PAN_SPEED = 0.6, (0.3, 12)
"""What is fixed to the sensor moves against the scene in this share of patches, by so many pixels a frame."""
FLICKERING, FLICKER = 0.15, 0.04
"""The share of patches in which the gain changes from frame to frame, and the deviation of that change."""
COMPRESSED, JPEG_QUALITY = 0.3, (25, 90)
_CHARACTERS = list(string.ascii_uppercase + 4 * string.digits + "::..-/  ")


def log_uniform(rng: Generator, bounds: tuple[float, float]) -> float:
    """A draw between `bounds` for which every factor of two is as likely as any other."""
    return float(bounds[0] * (bounds[1] / bounds[0]) ** rng.random())


def any_direction(rng: Generator, lengths: tuple[float, float]) -> Array:
    """(2,) x and y of a vector whose length is `log_uniform`."""
    angle = rng.uniform(0, 2 * np.pi)
    return log_uniform(rng, lengths) * np.array([np.cos(angle), np.sin(angle)])


def add_wisp(levels: Array, rng: Generator) -> None:
    """Now and then, add a soft, ragged cloud that is wider than high, and stays where it is."""
    if rng.random() < CLOUDED:
        width = log_uniform(rng, WISP_WIDTH)
        size = round(width), round(width * rng.uniform(0.3, 0.7))
        lumps = sum(
            cv2.resize(rng.normal(0, 1.5 / n, (n, 2 * n)), size, None, 0, 0, cv2.INTER_CUBIC) for n in (3, 6)
        )
        wisp = (np.outer(np.hanning(size[1]), np.hanning(size[0])) * (1 + lumps) - 0.15).clip(0, 1)
        top, left = (rng.integers(side) for side in levels.shape[1:])
        region = levels[:, top : top + size[1], left : left + size[0]]
        region += log_uniform(rng, WISP_LEVELS) * wisp[: region.shape[1], : region.shape[2]]


def misalign(levels: Array, rng: Generator) -> None:
    """Now and then, leave some of the camera's motion in the neighbours."""
    if rng.random() < MISALIGNED:
        drift = any_direction(rng, MISALIGNMENT)
        for plane, offset in zip(levels[1:], frame_offsets(len(levels))[1:], strict=True):
            plane[:] = _shifted(plane, drift * (offset + rng.normal(0, 0.3, 2)))


def degrade(levels: Array, rng: Generator) -> None:
    """Apply some of the faults of a lens, a sensor, an overlay and a codec, in that order."""
    if rng.random() < BLURRED:
        across, down = log_uniform(rng, BLUR_SIGMA), log_uniform(rng, BLUR_SIGMA)
        for plane in levels:
            cv2.GaussianBlur(plane, (7, 7), across, plane, down)
    if rng.random() < NOISY:
        _add_noise(levels, rng)
    pan = any_direction(rng, PAN_SPEED) * (rng.random() < PANNED)
    shifts = np.outer(frame_offsets(len(levels)), pan)
    if rng.random() < STUCK:
        _add_stuck_pixels(levels, shifts, rng)
    if rng.random() < STRIPED:
        stripes = log_uniform(rng, STRIPE_LEVELS) * rng.standard_normal(levels.shape[2:], np.float32)
        levels += [_shifted(stripes[None], shift * (1, 0)) for shift in shifts]
    if rng.random() < SHARPENED:
        strength = log_uniform(rng, SHARPNESS)
        for plane in levels:
            plane += strength * (plane - cv2.GaussianBlur(plane, (5, 5), 1.2))
    if rng.random() < FLICKERING:
        levels *= rng.normal(1, FLICKER, (len(levels), 1, 1)).astype(np.float32)
    if rng.random() < OVERLAID:
        _add_overlay(levels, shifts, rng)
    if rng.random() < COMPRESSED:
        _compress(levels, int(rng.integers(*JPEG_QUALITY)))


def _shifted(plane: Array, shift: Array) -> Array:
    middle = (np.array(plane.shape[::-1]) - 1) / 2
    return cv2.getRectSubPix(plane, plane.shape[::-1], middle - shift)


def _add_noise(levels: Array, rng: Generator) -> None:
    """Its grain is a pixel, or coarser, as after resizing or denoising."""
    grain, deviation = rng.choice([1, 1.5, 2.5]), log_uniform(rng, NOISE_LEVELS)
    for plane in levels:
        noise = rng.standard_normal(np.ceil(np.divide(plane.shape, grain)).astype(int), np.float32)
        plane += deviation * cv2.resize(noise, plane.shape[::-1])


def _add_stuck_pixels(levels: Array, shifts: Array, rng: Generator) -> None:
    """Hot and dead pixels, of which some blink and some come in pairs."""
    count = rng.integers(1, MOST_STUCK + 1)
    rows, columns = (rng.integers(side, size=count) for side in levels.shape[1:])
    errors = rng.uniform(*STUCK_LEVELS, count) * rng.choice([-1, 1], count)
    blinking, paired = rng.random((2, count)) < 0.2
    for plane, shift in zip(levels, shifts, strict=True):
        layer, shown = np.zeros_like(plane), errors * ~(blinking & (rng.random(count) < 0.5))
        layer[rows, columns - paired] = layer[rows, columns] = shown
        plane += _shifted(layer, shift)


def _add_overlay(levels: Array, shifts: Array, rng: Generator) -> None:
    """Text, of which the last character changes as a clock's does, or the lines of a reticle."""
    height, width = levels.shape[1:]
    x, y, arm, gap = (int(rng.integers(*span)) for span in ((-20, width), (height,), (8, 60), (8,)))
    text, size = "".join(rng.choice(_CHARACTERS, rng.integers(3, 12))), log_uniform(rng, (0.3, 1.1))
    ink, weight, lettered = rng.choice([0, 255]), int(rng.integers(1, 3)), rng.random() < 0.7
    ways = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])[: rng.choice([2, 4])]
    for plane, shift in zip(levels, shifts, strict=True):
        layer = np.zeros(plane.shape, np.uint8)
        if lettered:
            shown = text + str(rng.integers(2))
            cv2.putText(layer, shown, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, (255,), weight, cv2.LINE_AA)
        else:
            for way in ways:
                cv2.line(layer, (x, y) + gap * way, (x, y) + (gap + arm) * way, (255,), weight)
        plane += _shifted(layer / np.float32(255), shift) * (float(ink) - plane)


def _compress(levels: Array, quality: int) -> None:
    """Add JPEG's error. Levels beyond its range keep their values."""
    tall = levels.reshape(-1, levels.shape[2]).clip(0, 255).astype(np.uint8)
    _, data = cv2.imencode(".jpg", tall, [cv2.IMWRITE_JPEG_QUALITY, quality])
    levels += np.subtract(cv2.imdecode(data, cv2.IMREAD_GRAYSCALE), tall, dtype=np.float32).reshape(
        levels.shape
    )
