"""Outlines for targets that were labelled with a point or a box, grown from the frame's own pixels."""

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.pixels.missing import grey_scene

SLIP = 2
"""Pixels by which a click may miss its target's peak. In a box, that may lie anywhere in the middle half."""
REACH = 10
"""Pixels from its peak within which a small target ends. A blob that goes on is an edge or a cloud."""
LEAST_CONTRAST = 4
"""Deviations of the surroundings. Under this, the best pixel near a click may well be noise."""


def grown_mask(pixels: Array, targets: Detections) -> Array:
    """The targets' pixels: around each centre, the bright or dark blob down to half of its peak.

    Args:
        pixels: An (H, W) or (H, W, bands) frame.
        targets: One that is too faint to outline, or that merges with its background, keeps its box.

    Returns:
        (H, W) booleans.
    """
    mask = np.zeros(pixels.shape[:2], bool)
    image = grey_scene(pixels) if len(targets) else mask
    for at, (centre, box) in enumerate(zip(targets.centres, targets.boxes, strict=True)):
        column, row = np.clip(np.rint(centre).astype(int), 0, np.array(mask.shape[::-1]) - 1)
        reach = REACH + int(box[2:].max() // 2)
        top, left = max(row - reach, 0), max(column - reach, 0)
        region = np.s_[top : row + reach + 1, left : column + reach + 1]
        slip = max(SLIP, int(box[2:].max() // 4))
        blob = _blob(image[region].astype(np.float32), row - top, column - left, slip, reach)
        mask[region] |= targets[at].shifted(-left, -top).to_mask(mask[region].shape) if blob is None else blob
    return mask


def _blob(patch: Array, row: int, column: int, slip: int, reach: int) -> Array | None:
    rows, columns = np.indices(patch.shape)
    distance = np.maximum(np.abs(rows - row), np.abs(columns - column))
    if not (rim := distance == reach).any():
        return None
    excess = patch - np.median(patch[rim])
    # Smoothed, so that a stuck pixel beside the target is not taken for its peak.
    strength = np.abs(cv2.GaussianBlur(excess, (3, 3), 0)) * (distance <= slip)
    peak = np.unravel_index(strength.argmax(), patch.shape)
    deviation = 1.4826 * np.median(np.abs(excess[rim]))
    if abs(excess[peak]) <= LEAST_CONTRAST * deviation:
        return None
    labels = cv2.connectedComponents((excess / excess[peak] >= 0.5).view(np.uint8))[1]
    blob = labels == labels[peak]
    return None if blob[rim].any() else blob
