"""Finding a target's own pixels inside a labelled box, which may be drawn loosely."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.clutter import surroundings

BLURS = (0.1, 1, 2, 4)
"""Gaussian sigmas in pixels. The first changes nothing; the others bring out a faint, wide target."""
EVIDENCE = 8.0
"""The squared deviations by which a blob must stand out more than noise's best would, to replace its box."""


def outline(image: Array, truth: Detections) -> tuple[Array, list[Sequence[float]]]:
    """The (H, W) mask of the targets in an (H, W) image, and the tight box around each.

    A target is the blob around the strongest peak in its box, bright or dark, down to half of that peak. One
    that is too faint to be told from the rest of its box keeps the whole box.
    """
    mask, boxes = np.zeros(image.shape, bool), []
    for box in truth.boxes.tolist():
        region, filled, near = surroundings(box, image.shape)
        if filled.any() and (ring := near & ~filled).any():
            excess = _less_plane(image[region].astype(np.float64), ring)
            filled = _strongest_blob(excess, filled, float(excess[ring].std()))
            x, y, w, h = cv2.boundingRect(filled.view(np.uint8))
            box = [x + region[1].start, y + region[0].start, w, h]
        mask[region] |= filled
        boxes.append(box)
    return mask, boxes


def _less_plane(pixels: Array, ring: Array) -> Array:
    """`pixels` less the plane that fits those of `ring`, so that the bright side of a slope is no peak."""
    terms = np.dstack([*np.indices(pixels.shape), np.ones(pixels.shape)])
    return pixels - terms @ np.linalg.lstsq(terms[ring], pixels[ring], rcond=None)[0]


def _strongest_blob(excess: Array, box: Array, deviation: float) -> Array:
    """Of the pixels in `box`, those that explain most of the `excess` over the background."""

    def energy(pixels: Array) -> float:
        return float(excess[pixels].sum() ** 2 / pixels.sum())

    blobs = []
    for sigma in BLURS:
        smooth = cv2.GaussianBlur(excess, (0, 0), sigma) * box
        peak = np.abs(smooth).argmax()
        above = (smooth * np.sign(smooth.flat[peak]) >= abs(smooth.flat[peak]) / 2) & box
        labels = cv2.connectedComponents(above.view(np.uint8))[1]
        blobs.append((labels == labels.flat[peak]) & box if above.flat[peak] else box)
    best = max(blobs, key=energy)
    # The largest of n squared normal deviates is about 2 ln n.
    chance = (2 * math.log(box.sum()) + EVIDENCE) * deviation**2
    return best if energy(best) - energy(box) > chance else box
