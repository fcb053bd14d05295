"""Clutter with no target in it, as scenes and cameras that the training frames lack might show it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from dimspot.detections import Array
from dimspot.detectors.spotter.pieces import clutter_part
from dimspot.training.data import Loaded


def decoy(item: Loaded, clutter: Array, shape: Sequence[int], rng: Generator) -> Array:
    """(H, W, C) around one of a frame's `clutter` places: farther away, or with light and dark exchanged."""
    size = np.round(np.multiply(shape, np.exp(rng.uniform(0, 0.9)))).astype(int)
    corner = (clutter[rng.integers(len(clutter))] - size * rng.uniform(0.25, 0.75, 2)).astype(int)
    planes = clutter_part(item, corner.tolist(), size, shape)
    planes *= float((-1) ** rng.integers(2) * np.exp(rng.uniform(0, 0.6)))
    return planes


def specks(shape: Sequence[int], rng: Generator) -> Array:
    """(H, W) like gravel or grass in a sharp camera. They are dense: a lone speck would be a point target."""
    plane = np.zeros(shape, np.float32)
    count = int(plane.size * np.exp(rng.uniform(-4, -2)))
    signs = np.where(rng.random(count) < 0.3, -1, 1)
    plane.flat[rng.integers(plane.size, size=count)] = signs * rng.exponential(size=count) ** 1.15
    plane = cv2.GaussianBlur(plane, (5, 5), rng.uniform(0.4, 1.1), sigmaY=rng.uniform(0.4, 1.1))
    return plane * float(rng.uniform(5, 25) / (np.abs(plane).max() + 1e-6))
