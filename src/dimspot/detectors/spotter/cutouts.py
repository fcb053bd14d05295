"""Targets cut out of their frames, and pasted into other scenes at another range and speed."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array

LEAST_PEAK = 6
"""Of a target that is cut out, in deviations of the clutter on its rim. Below it, clutter comes along."""
EXTENT_LEVEL = 0.25
"""A target's extent holds the pixels that reach this share of its peak."""
OPAQUE_LEVEL = 0.4
"""From this share of its peak up, a pasted target hides what is behind it."""
LEAST_SCR, LEAST_STATIC_SCR = 2.5, 9
"""Of a pasted target's peak, in deviations of the clutter around it. The second is for one that shows neither
a shape nor motion, which would otherwise teach that every lamp is a target."""
SHAPED_EXTENT, CLEAR_SPEED = 14, 1.0
"""Pixels across at which a target shows its shape, and pixels a frame at which it shows its motion."""
PEAK_LEVELS = (14, 230)
"""The least and the greatest peak of a pasted target, on a scale of 255."""
LOG_GAIN = (-0.8, 0.5)
"""The range of the logarithm of a pasted target's gain. Most are dimmed, as dim ones are the scarce ones."""
TILT = 10
"""The deviation of a pasted target's rotation, in degrees."""
_RIM = 3
"""Pixels around a target's box, from which its background is estimated."""


class Cutout(NamedTuple):
    """One target without its background."""

    planes: Array
    """(C, h, w) levels in the frame and in each neighbour, each centred on the target."""
    sides: Array
    """The width and height of its labelled box."""
    extent: Array
    """Those of the target itself."""
    velocity: Array
    """Pixels a frame against the scene, along x and y."""


def frame_offsets(channels: int) -> Array:
    """(C,) how many frames after the middle one each channel was taken. The middle one comes first."""
    reach = channels // 2
    return np.array([0, *range(-reach, 0), *range(1, reach + 1)])


def cut_out(levels: Array, box: Array) -> Cutout | None:
    """The target in `box` (x, y, w, h) of (H, W, C) aligned frames, if it is clear of clutter and edges."""
    (left, top), (right, bottom) = np.rint([box[:2] - _RIM, box[:2] + box[2:] + _RIM]).astype(int)
    if min(left, top) < 0 or right > levels.shape[1] or bottom > levels.shape[0]:
        return None
    own = levels[top:bottom, left:right, 0].astype(np.float32)
    planes, shifts, reach = [], [], max(own.shape) // 2 + 4
    for channel in range(levels.shape[2]):
        x, y = max(left - reach, 0), max(top - reach, 0)
        near = levels[y : bottom + reach, x : right + reach, channel].astype(np.float32)
        column, row = cv2.minMaxLoc(cv2.matchTemplate(near, own, cv2.TM_CCOEFF_NORMED))[3]
        plane, clutter = _without_background(near[row : row + len(own), column : column + own.shape[1]])
        if np.abs(plane).max() <= LEAST_PEAK * clutter + 1:
            return None
        planes.append(plane)
        shifts.append((x + column - left, y + row - top))
    strength, offsets = np.abs(planes[0]), frame_offsets(len(planes))
    extent = cv2.boundingRect((strength > EXTENT_LEVEL * strength.max()).view(np.uint8))[2:]
    velocity = offsets @ shifts / max(offsets @ offsets, 1)
    return Cutout(np.array(planes, np.float16), box[2:], np.minimum(extent, box[2:]), velocity)


def _without_background(crop: Array) -> tuple[Array, float]:
    """`crop` less the plane that fits its rim, faded to 0 there, and the deviation left on the rim."""
    down, across = (np.minimum(np.arange(side), np.arange(side)[::-1]) for side in crop.shape)
    depth, terms = np.minimum.outer(down, across), np.dstack([*np.indices(crop.shape), np.ones(crop.shape)])
    rim = depth < _RIM - 1
    rest = crop - terms @ np.linalg.lstsq(terms[rim], crop[rim])[0]
    clutter = float(rest[rim].std())
    # The source's noise is faded out too, or its square would show where a target had been pasted.
    shown = np.minimum((rest / (3 * clutter + 0.5)) ** 2, 1) * np.minimum(depth / _RIM, 1)
    return rest * shown, clutter


def paste(levels: Array, cutout: Cutout, centre: Array, zoom: float, velocity: Array, rng: Generator) -> bool:
    """Add a target to (C, H, W) `levels` in place, mirrored and tilted at random.

    Args:
        levels: A frame and its aligned neighbours.
        cutout: The target.
        centre: Where its middle lies in the first channel, as x, y.
        zoom: The factor by which it is resized.
        velocity: Pixels a frame, along x and y.
        rng: For its pose and its gain.

    Returns:
        Whether it was added. It is not where the clutter is too strong for it to show.
    """
    reach = max(cutout.planes.shape[1:]) * zoom * 0.6 + np.abs(velocity) * (len(levels) // 2) + 2
    (left, top), (right, bottom) = np.maximum([centre - reach, centre + reach + 1], 0).astype(int)
    region = levels[:, top:bottom, left:right]
    target = _posed(cutout, region.shape, centre - (left, top), zoom, velocity, rng)
    strength = np.abs(target)
    peak, (mean, clutter) = float(strength[0].max()), (each.item() for each in cv2.meanStdDev(region[0]))
    plain = max(cutout.extent) * zoom >= SHAPED_EXTENT or np.hypot(*velocity) >= CLEAR_SPEED
    least = max(clutter * (LEAST_SCR if plain else LEAST_STATIC_SCR), PEAK_LEVELS[0])
    if least > PEAK_LEVELS[1] or peak < 1:
        return False
    wanted = np.clip(peak * np.exp(rng.uniform(*LOG_GAIN)), least, PEAK_LEVELS[1])
    region += (
        np.minimum(strength / (OPAQUE_LEVEL * peak), 1) * (mean - region) + float(wanted / peak) * target
    )
    return True


def _posed(
    cutout: Cutout, shape: tuple[int, ...], centre: Array, zoom: float, velocity: Array, rng: Generator
) -> Array:
    """(C, h, w) the target alone, in each frame of a window."""
    planes = list(cutout.planes.astype(np.float32)[..., :: rng.choice([-1, 1])])
    if zoom < 1:  # A warp would alias.
        size = np.ceil(np.multiply(planes[0].shape[::-1], zoom)).astype(int)
        planes, zoom = [cv2.resize(plane, size, interpolation=cv2.INTER_AREA) for plane in planes], 1
    middle = (np.array(planes[0].shape[::-1]) - 1) / 2
    move = cv2.getRotationMatrix2D(middle, rng.normal(0, TILT), zoom)
    result = np.empty(shape, np.float32)
    for channel, offset in enumerate(frame_offsets(shape[0])):
        shift = np.column_stack([np.zeros((2, 2)), centre + offset * velocity - middle])
        cv2.warpAffine(planes[channel % len(planes)], move + shift, shape[:0:-1], result[channel])
    return result
