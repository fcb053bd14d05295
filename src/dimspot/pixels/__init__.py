"""What counts as a frame, and the conversions that all detectors share."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import Array
from dimspot.errors import DimspotError


def as_frame(image: ArrayLike) -> Array:
    """Check that `image` is (H, W) or (H, W, bands) numbers. One band becomes (H, W)."""
    if isinstance(image, np.ma.MaskedArray) and np.ma.is_masked(image):  # NaN is how dimspot knows a gap.
        image = np.ma.filled(image.astype(np.result_type(image.dtype, np.float32)), np.nan)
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


def fit(frame: Array, shape: Sequence[int]) -> Array:
    """Crop or extend a frame at its bottom and right to (H, W, ...): sensors do drop a row now and then."""
    if frame.shape[:2] == tuple(shape[:2]):
        return frame
    frame = frame[: shape[0], : shape[1]]
    short = [(0, shape[0] - frame.shape[0]), (0, shape[1] - frame.shape[1]), (0, 0)][: frame.ndim]
    return np.pad(frame, short, mode="edge") if short[0][1] or short[1][1] else frame
