"""Synthetic hard negatives: clutter with no target in it, as other scenes and cameras might show it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.detectors.spotter.pieces import clutter_part
from dimspot.training.data import TrainingFrame

LOG_SHRINK, LOG_GAIN = (0, 0.9), (0, 0.6)
"""Clutter is shown smaller and stronger, by factors with these logarithms, as that is most like a target."""
LOG_DENSITY = (-4, -2)
"""The logarithm of the share of pixels that hold a speck."""
DARK_SPECKS = 0.3
SPECK_SIGMA, SPECK_PEAK = (0.4, 1.1), (5, 25)
"""In pixels, and in the input's units: the size and strength of point targets."""


def decoy(frame: TrainingFrame, clutter: Array, shape: Sequence[int], rng: Generator) -> Array:
    """(H, W, C) around one of a frame's `clutter` places: farther away, or with light and dark exchanged."""
    size = np.round(np.multiply(shape, np.exp(rng.uniform(*LOG_SHRINK)))).astype(int)
    corner = (clutter[rng.integers(len(clutter))] - size * rng.uniform(0.25, 0.75, 2)).astype(int)
    planes = clutter_part(frame, corner.tolist(), size, shape)
    planes *= float((-1) ** rng.integers(2) * np.exp(rng.uniform(*LOG_GAIN)))
    return planes


def specks(shape: Sequence[int], rng: Generator) -> Array:
    """(H, W) like gravel or grass in a sharp camera. They are dense: a lone speck would be a point target."""
    plane = np.zeros(shape, np.float32)
    count = int(plane.size * np.exp(rng.uniform(*LOG_DENSITY)))
    signs = np.where(rng.random(count) < DARK_SPECKS, -1, 1)
    plane.flat[rng.integers(plane.size, size=count)] = signs * rng.exponential(size=count) ** 1.15
    plane = cv2.GaussianBlur(plane, (5, 5), rng.uniform(*SPECK_SIGMA), sigmaY=rng.uniform(*SPECK_SIGMA))
    return plane * float(rng.uniform(*SPECK_PEAK) / (np.abs(plane).max() + 1e-6))
