"""The pixels that show no scene, which are found and filled once, before any detector."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import Array
from dimspot.pixels import as_frame, grey
from dimspot.pixels.borders import find_borders
from dimspot.pixels.sentinels import find_sentinels

_MARGIN = 16
"""A gap is filled from the pixels that lie within this many of its bounding box."""


def fill_missing(frame: Array) -> tuple[Array, Array | None]:
    """Find the pixels that show no scene, and fill them from those nearby, so that a gap has no edge.

    Such pixels are NaN and infinity, sentinels such as -9999, telemetry and blank lines, overscan, and the
    black around a letterboxed, round or rotated picture.

    Args:
        frame: (H, W) or (H, W, bands), as `as_frame` gives it. It is not changed.

    Returns:
        The filled frame, of the same shape and type, and (H, W) booleans that mark the gaps. A clean frame
        comes back itself, with None.
    """
    cube = given = np.atleast_3d(frame)
    gaps = None
    if frame.dtype.kind == "f" and not (known := np.isfinite(cube)).all():
        gaps = ~known
    if (borders := find_borders(cube)) is not None:
        borders = np.broadcast_to(borders[..., None], cube.shape)
        gaps = borders if gaps is None else gaps | borders
    if frame.itemsize > 1:
        cube, gaps = find_sentinels(cube, gaps)
    if gaps is None:
        return frame if cube is given else cube.reshape(frame.shape), None
    filled = cube.copy()
    for band in range(cube.shape[2]):
        _fill_in_place(filled[..., band], gaps[..., band])
    # A band that is missing altogether, as in the water lines of a spectrum, leaves the others usable.
    bands = [plane for plane in np.moveaxis(gaps, 2, 0) if not plane.all()] or [gaps[..., 0]]
    missing = np.logical_or.reduce(bands)
    return filled.reshape(frame.shape), missing if missing.any() else None


def _fill_in_place(plane: Array, gaps: Array) -> None:
    """Work on the rows and columns near gaps alone, so that a blank line or two bars cost little."""
    gaps = np.ascontiguousarray(gaps)
    near = np.convolve(gaps.any(axis=1), np.ones(2 * _MARGIN + 1))[_MARGIN:-_MARGIN] > 0
    for top, bottom in np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2):
        columns = np.flatnonzero(gaps[top:bottom].any(axis=0))
        part = np.s_[top:bottom, max(columns[0] - _MARGIN, 0) : columns[-1] + _MARGIN + 1]
        values = _fill(plane[part], ~gaps[part])
        np.copyto(plane[part], values if plane.dtype.kind == "f" else np.rint(values), "unsafe", gaps[part])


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
