"""What counts as a frame, and the conversions that all detectors share."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import Array
from dimspot.errors import DimspotError


def as_frame(image: ArrayLike) -> Array:
    """Check that `image` is (H, W) or (H, W, bands) numbers. One band becomes (H, W)."""
    frame = np.asarray(image)
    if frame.ndim not in (2, 3) or frame.size == 0 or frame.dtype.kind not in "buif":
        raise DimspotError(
            f"A frame is an array of numbers, (height, width) or (height, width, bands), not {frame.dtype} "
            f"of shape {frame.shape}. To run on files, use dimspot.detect_files."
        )
    widened = {"b1": np.uint8, "f2": np.float32}.get(frame.dtype.str[1:])
    frame = frame.astype(widened or frame.dtype.newbyteorder("="), copy=False)
    return frame[..., 0] if frame.shape[2:] == (1,) else frame


def grey(frame: Array) -> Array:
    """(H, W): a grey frame as it is, the luma of RGB, or the mean of other bands."""
    if frame.ndim == 2:
        return frame
    if frame.shape[2] == 3 and frame.dtype in (np.uint8, np.uint16, np.float32):
        return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    if frame.shape[2] == 3:
        return frame @ np.array([0.299, 0.587, 0.114])
    return frame.mean(axis=2, dtype=np.result_type(frame.dtype, np.float32))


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


def fit(frame: Array, shape: Sequence[int]) -> Array:
    """Crop or extend a frame at its bottom and right to (H, W, ...): sensors do drop a row now and then."""
    if frame.shape[:2] == tuple(shape[:2]):
        return frame
    frame = frame[: shape[0], : shape[1]]
    short = [(0, shape[0] - frame.shape[0]), (0, shape[1] - frame.shape[1]), (0, 0)][: frame.ndim]
    return np.pad(frame, short, mode="edge") if short[0][1] or short[1][1] else frame
