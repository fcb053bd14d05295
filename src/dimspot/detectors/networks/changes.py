"""The temporal normaliser of `Inputs`: what changes in a frame, in units of the noise from frame to frame.

A sensor's fixed pattern can be ten times its noise. It would set the unit of the local normaliser, and would
come back in every difference once the frames were aligned on their stars.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.networks.detail import LARGEST_INPUT, DetailFrame, change
from dimspot.pixels import fit
from dimspot.pixels.order import median

_AREA = (7, 7)
"""Two differences are weighed against each other over about the size of a star."""
_LEAST_NOISE = 0.01
"""As a share of the local normaliser's unit. A tenth of it is rounding, as in a gap or in saturated glare."""


def stacked(window: Sequence[DetailFrame]) -> Array:
    """(C, H, W) float32: the middle frame in its own unit, then its change from each neighbour."""
    middle = len(window) // 2
    own = window[middle]
    # Stars and targets only add light, so a pixel's lowest level is the nearest to the sensor's own.
    pattern = reduce(np.minimum, (fit(frame.pixels, own.pixels.shape) for frame in window))
    bare = [replace(frame, pixels=frame.pixels - fit(pattern, frame.pixels.shape)) for frame in window]
    planes, spare = np.empty((len(window), *own.pixels.shape), own.pixels.dtype), np.empty_like(own.pixels)
    np.divide(own.pixels, own.unit, out=planes[0])
    for plane, at in zip(planes[1:], (at for at in range(len(window)) if at != middle), strict=True):
        _blend(change(own, window[at], plane), change(bare[middle], bare[at], spare))
    sample = np.abs(planes[1:, ::3, ::3])
    if (changing := sample[sample > _LEAST_NOISE / 10]).size:
        planes[1:] /= max(median(changing), _LEAST_NOISE)
    return planes.clip(-LARGEST_INPUT, LARGEST_INPUT, out=planes).astype(np.float32, copy=False)


def _blend(whole: Array, bare: Array) -> None:
    """Blend `bare` into `whole`, leaning at each place towards the difference that leaves less there.

    That of the whole frames cancels the stars and leaves the pattern. That of the frames less their pattern
    leaves a part of each slow star. A target is in both, and so keeps its level.
    """
    whole_left, bare_left = (cv2.blur(each * each, _AREA) ** 2 for each in (whole, bare))
    whole -= bare
    whole *= bare_left / (whole_left + bare_left + np.finfo(np.float32).tiny)
    whole += bare
