"""The parts of a frame that a user asks to be left out, such as a road or a burnt-in clock."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.io.images import read_mask

Region = str | os.PathLike[str] | Sequence[float]
"""A mask file, the text "X,Y,W,H", or those four numbers."""


@dataclass(frozen=True, eq=False)
class Regions:
    """Rectangles and masks. It is false when it holds neither."""

    rectangles: tuple[tuple[float, ...], ...] = ()
    """x, y, w, h in pixels, as for `Detections.boxes`."""
    masks: dict[Path, Array] = field(default_factory=dict)
    """(H, W) booleans by file, true where the frame is left out."""

    def __bool__(self) -> bool:
        return bool(self.rectangles or self.masks)

    def mask(self, shape: Sequence[int]) -> Array:
        """(H, W) booleans for a frame of shape (H, W, ...), true where it is left out.

        Raises:
            DimspotError: A mask file has another size than the frame.
        """
        union = Detections.from_boxes(self.rectangles).to_mask(shape)
        for path, mask in self.masks.items():
            if mask.shape != union.shape:
                raise DimspotError(
                    f"the ignore mask {path} is {mask.shape[1]} x {mask.shape[0]}, but the frame is "
                    f"{shape[1]} x {shape[0]}. Draw the mask on a frame of this footage, or give rectangles."
                )
            union |= mask
        return union


def read_regions(regions: Region | Iterable[Region], folder: Path = Path()) -> Regions:
    """Read one region or several.

    Args:
        regions: Each is a mask file, whose white pixels are left out, or a rectangle X,Y,W,H in pixels.
        folder: Where relative paths start.
    """
    listed: list[Any] = [regions] if isinstance(regions, str | os.PathLike) else list(regions)
    if any(isinstance(part, Real) for part in listed):
        listed = [listed]
    rectangles, masks = [], {}
    for region in listed:
        if not isinstance(region, str | os.PathLike):
            rectangles.append(_rectangle(",".join(map(str, np.ravel(region)))))
        elif (path := folder / Path(region).expanduser()).is_file():
            masks[path] = read_mask(path)
            if masks[path].all() or not masks[path].any():
                raise DimspotError(
                    f"{path}: would leave out {'every' if masks[path].any() else 'no'} pixel. "
                    "Paint the ignored parts white, and the rest black."
                )
        else:
            rectangles.append(_rectangle(os.fspath(region)))
    return Regions(tuple(rectangles), masks)


def covered(found: Detections, mask: Array) -> Array:
    """(N,) booleans: whether each target's centre lies on a true pixel of the (H, W) `mask`."""
    columns, rows = np.floor(found.centres + 0.5).astype(int).clip(0, np.array(mask.shape[::-1]) - 1).T
    return mask[rows, columns]


def _rectangle(text: str) -> tuple[float, ...]:
    try:
        x, y, w, h = map(float, re.split(r"[,;\s]+", text.strip("[]() ")))
    except ValueError:
        raise DimspotError(
            f"Cannot ignore '{text}': it is neither a mask file nor a rectangle X,Y,W,H, such as 0,0,200,30."
        ) from None
    if not (np.isfinite([x, y, w, h]).all() and w >= 1 and h >= 1):
        raise DimspotError(
            f"Cannot ignore '{text}': X,Y,W,H are in pixels, and the width and height must be at least 1."
        )
    return x, y, w, h
