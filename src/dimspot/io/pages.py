"""What every reader gives: frames that are decoded only when somebody asks for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.pixels import as_frame

Bookmark = tuple[int, int, str]
"""A video frame's number, timestamp and exact time, from which it can be read again. JSON can hold it."""


@dataclass(frozen=True, eq=False)
class Page:
    """One frame of an open file or stream. Calling it gives the (H, W) or (H, W, bands) pixels."""

    decode: Callable[[], Array]
    time: float | None = None
    """Seconds since the first frame of its video or cube."""
    clock: datetime | None = None
    """The moment in UTC."""
    header: Mapping[str, Any] | None = None
    chip: str | None = None
    """Which image this is, in a FITS file that holds several."""
    bookmark: Bookmark | None = None

    def __call__(self) -> Array:
        if np.iscomplexobj(pixels := self.decode()):
            raise DimspotError("holds complex numbers. Save their magnitude, and give that.")
        return np.ascontiguousarray(as_frame(pixels))


def without_nodata(pixels: Array, nodata: float | None) -> Array:
    """Put NaN where `pixels` hold the value that their file declares as no data.

    Integers become floats only where there is such a pixel.
    """
    if nodata is None:
        return pixels
    with np.errstate(over="ignore"):  # A file of float32 may declare the least float64.
        gaps = pixels == nodata
    if pixels.ndim == 3 and pixels.dtype.kind == "u":
        # A pure colour has 0 in one band and is still part of the scene.
        gaps = gaps.all(axis=2, keepdims=True)
    return (
        np.where(gaps, np.nan, pixels.astype(np.result_type(pixels.dtype, np.float32)))
        if gaps.any()
        else pixels
    )
