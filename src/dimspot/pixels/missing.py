"""The pixels that show no scene, which are found and filled once, before any detector."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import Array
from dimspot.pixels import as_frame, grey


def fill_missing(frame: Array) -> tuple[Array, Array | None]:
    """Replace NaN and infinite pixels by the mean of the known ones nearby, so that a gap has no edge.

    Returns the frame and the (H, W) mask of gaps, or None where there are none.
    """
    if frame.dtype.kind != "f" or (known := np.isfinite(frame)).all():
        return frame, None
    planes, known = np.atleast_3d(frame), np.atleast_3d(known)
    filled = np.dstack([_fill(planes[..., b], known[..., b]) for b in range(planes.shape[2])])
    return filled.reshape(frame.shape), ~np.asarray(known.all(axis=2))


def _fill(plane: Array, known: Array) -> Array:
    """Fill gaps from a half-size copy, itself filled in the same way."""
    plane = np.where(known, plane, 0).astype(np.result_type(plane.dtype, np.float32))
    if known.all() or not known.any():
        return plane
    # About a known level, so that rounding leaves no trace in a flat frame.
    level = plane.flat[known.argmax()]
    weight = cv2.pyrDown(known.astype(plane.dtype))
    total = cv2.pyrDown(np.where(known, plane - level, 0))
    coarse = _fill(np.divide(total, weight, out=total, where=weight > 0), weight > 0)
    return np.where(known, plane, level + cv2.pyrUp(coarse, dstsize=plane.shape[::-1]))


def grey_scene(image: ArrayLike) -> Array:
    """(H, W) grey levels with the gaps filled, as detectors see them."""
    return grey(fill_missing(as_frame(image))[0])
