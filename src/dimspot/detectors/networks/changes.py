"""The temporal normaliser of `Inputs`: what changes in a frame, in units of the noise from frame to frame.

A sensor's fixed pattern can be ten times its noise. It would set the unit of the local normaliser, and would
come back in every difference once the frames were aligned on their stars.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.networks.detail import LARGEST_INPUT, DetailFrame, change
from dimspot.pixels import fit
from dimspot.pixels.order import median
from dimspot.pixels.stream import scene_frames

_AREA = (3, 3)
"""In cells of 2 by 2 pixels. Two differences are weighed against each other over about the size of a star."""
_SAMPLE = 20_000
"""So many pixels of each plane give the noise to a hundredth."""
_LEAST_NOISE = 0.01
"""As a share of the local normaliser's unit. A tenth of it is rounding, as in a gap or in saturated glare."""
_PATTERNED = 0.25
"""Noise below this share of that unit means a pattern so strong that it can hide the camera's motion."""
_CLEAR_CHANGE = 6
"""In median changes, which makes four deviations."""


def stacked(window: Sequence[DetailFrame]) -> Array:
    """(C, H, W) float32: the middle frame in its own unit, then its change from each neighbour."""
    shape = window[len(window) // 2].pixels.shape
    # Stars and targets only add light, so a pixel's lowest level is the nearest to the sensor's own.
    pattern = reduce(np.minimum, (fit(frame.pixels, shape) for frame in window))
    bare = [frame.pixels - fit(pattern, frame.pixels.shape) for frame in window]
    planes, noise = _planes(window, bare)
    pinned = any(np.array_equal(one.pose, other.pose) for one, other in pairwise(window))
    if pinned and noise < _PATTERNED and (followed := _followed(window, bare)):
        again = _planes(followed, bare)
        before, after = (np.sum(np.abs(each[1:]) > _CLEAR_CHANGE * noise) for each in (planes, again[0]))
        if after < before / 2:
            planes, noise = again
    planes[1:] /= noise
    return planes.clip(-LARGEST_INPUT, LARGEST_INPUT, out=planes).astype(np.float32, copy=False)


def _planes(window: Sequence[DetailFrame], bare: Sequence[Array]) -> tuple[Array, float]:
    """All planes in the middle frame's unit, and the median change. `bare` is the frames less the pattern."""
    pairs = [(frame, replace(frame, pixels=pixels)) for frame, pixels in zip(window, bare, strict=True)]
    own, own_bare = pairs.pop(len(pairs) // 2)
    planes, spare = np.empty((len(window), *own.pixels.shape), own.pixels.dtype), np.empty_like(own.pixels)
    np.divide(own.pixels, own.unit, out=planes[0])
    for plane, (other, other_bare) in zip(planes[1:], pairs, strict=True):
        change(own, other, plane)
        if not np.array_equal(own.pose, other.pose):  # A still camera's pattern has cancelled already.
            _blend(plane, change(own_bare, other_bare, spare))
    step = max(math.isqrt(own.pixels.size // _SAMPLE), 3)
    sample = np.abs(planes[1:, ::step, ::step])
    changing = sample[sample > _LEAST_NOISE / 10]
    return planes, max(median(changing), _LEAST_NOISE) if changing.size else 1.0


def _followed(window: Sequence[DetailFrame], bare: Sequence[Array]) -> list[DetailFrame] | None:
    """The frames with the camera's motion as it shows without the pattern, or None if none shows."""
    frames = list(scene_frames(bare, camera=True))
    if frames[0].scene != frames[-1].scene or all(np.array_equal(each.pose, np.eye(3)) for each in frames):
        return None
    return [replace(frame, pose=each.pose) for frame, each in zip(window, frames, strict=True)]


def _blend(whole: Array, bare: Array) -> None:
    """Blend `bare` into `whole`, leaning at each place towards the difference that leaves less there.

    That of the whole frames cancels the stars and leaves the pattern. That of the frames less their pattern
    leaves a part of each slow star. A target is in both, and so keeps its level.
    """
    whole_left, bare_left = (cv2.blur(_halved(each * each), _AREA) ** 2 for each in (whole, bare))
    share = bare_left / (whole_left + bare_left + np.finfo(np.float32).tiny)
    whole -= bare
    whole *= cv2.resize(share, whole.shape[::-1])
    whole += bare


def _halved(plane: Array) -> Array:
    """The means of 2 by 2 pixels. OpenCV is quick only at exactly half, so an odd line is left out."""
    rows, columns = (max(side // 2, 1) for side in plane.shape)
    return cv2.resize(plane[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
