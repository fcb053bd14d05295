"""Targets' shapes: polygons and run lengths."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools import mask as coco

from dimspot.detections import Array
from dimspot.io.limits import MAX_PIXELS

Box = tuple[float, float, float, float]

MAX_POSITION = 10_000_000
"""Pixels from the corner. Far beyond any frame, and safe to round to 32 bits."""
_ELLIPSE_POINTS = 64
# A packed run is one to six letters, of which only the last lies below P.
_PACKED = re.compile(r"(?P<first>[P-o]{0,5}[0-O])(?P<rest>(?:[P-o]{0,5}[0-O])*+)")


def box_around(points: Sequence[float]) -> Box:
    """The box of x, y, x, y, ..."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def turned(points: Sequence[float], degrees: float, about: Sequence[float]) -> list[float]:
    """x, y, x, y, ... turned clockwise on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return ((np.reshape(points, (-1, 2)) - about) @ [[cos, sin], [-sin, cos]] + about).ravel().tolist()


def corners(box: Sequence[float]) -> list[float]:
    """x, y, x, y, ... of the box x, y, w, h."""
    x, y, w, h = box
    return [x, y, x + w, y, x + w, y + h, x, y + h]


def ellipse(cx: float, cy: float, rx: float, ry: float) -> list[float]:
    """x, y, x, y, ... around an upright ellipse."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
    return np.column_stack([cx + rx * np.cos(angles), cy + ry * np.sin(angles)]).ravel().tolist()


@dataclass(frozen=True, slots=True)
class Polygons:
    rings: Sequence[Sequence[float]]
    """Each is x, y, x, y, ... from the image's corner."""

    def __post_init__(self) -> None:
        if any(len(ring) < 6 or len(ring) % 2 for ring in self.rings):
            raise ValueError("a polygon needs three or more pairs of x and y")

    def box(self) -> Box:
        return box_around([value for ring in self.rings for value in ring])

    def encoded(self, size: tuple[int, int], scale: tuple[int, int]) -> Any:
        """As a pycocotools mask of `size` (H, W), after x and y are multiplied by `scale`."""
        height, width = size
        # pycocotools takes memory in proportion to the outline's length, also outside the frame.
        low, high = (-width, -height), (2 * width, 2 * height)
        rings = [
            np.clip(np.reshape(ring, (-1, 2)) * scale, low, high).ravel().tolist() for ring in self.rings
        ]
        return coco.merge(coco.frPyObjects(rings, height, width))


@dataclass(frozen=True, slots=True)
class Runs:
    """A run-length mask, of the whole frame or of a patch in it."""

    rle: Any
    """As pycocotools holds it."""
    corner: tuple[int, int] | None = None
    """The x, y of a patch."""

    @classmethod
    def from_coco(cls, counts: str | Sequence[int], size: tuple[int, int]) -> "Runs":
        """Runs down the columns of a frame of `size` (H, W), as a list or packed into letters.

        They are checked first, since pycocotools reads past its buffers where they do not fill the frame.
        """
        if min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
            raise ValueError(f"a run-length mask must have 1 to {MAX_PIXELS:,} pixels")
        if isinstance(counts, str):
            fills = _packed_length(counts) == size[0] * size[1]
        else:
            fills = min(counts, default=0) >= 0 and sum(map(int, counts)) == size[0] * size[1]
        if not fills:
            raise ValueError(f"a run-length mask does not fill its {size[1]} x {size[0]} pixels")
        rle: Any = {"size": list(size), "counts": counts}
        return cls(rle if isinstance(counts, str) else coco.frPyObjects(rle, *size))

    @classmethod
    def from_rows(cls, counts: Sequence[int], size: tuple[int, int], corner: tuple[int, int]) -> "Runs":
        """Runs along the rows of a patch of `size` (H, W)."""
        return cls.from_patch(coco.decode(cls.from_coco(counts, (size[1], size[0])).rle).T, corner)

    @classmethod
    def from_patch(cls, pixels: Array, corner: tuple[int, int]) -> "Runs":
        return cls(coco.encode(np.asfortranarray(pixels, np.uint8)), corner)

    def box(self) -> Box:
        (x, y, w, h), (left, top) = coco.toBbox(self.rle).tolist(), self.corner or (0, 0)
        if not w:
            raise ValueError("a run-length mask is empty")
        return left + x, top + y, w, h

    def draw(self, mask: Array) -> None:
        (height, width), (x, y) = self.rle["size"], self.corner or (0, 0)
        part = mask[y : y + height, x : x + width] if self.corner else mask
        if min(x, y) < 0 or part.shape != (height, width):
            raise ValueError(f"a run-length mask of {width} x {height} does not fit its frame")
        part |= coco.decode(self.rle).view(bool)


Outline = Polygons | Runs


def draw_outlines(
    outlines: Sequence[Outline | None], size: tuple[int, int], scale: tuple[int, int]
) -> tuple[Array, list[int]]:
    """The (H, W) boolean mask that COCO's tools would draw, and the indices of the outlines that add nothing.

    An outline can be missing, or too thin to cover the middle of any pixel.
    """
    mask, polygons, blank = np.zeros(size, bool), [], []
    for index, outline in enumerate(outlines):
        if isinstance(outline, Runs):
            outline.draw(mask)
        elif outline:
            polygons.append(outline.encoded(size, scale))
        if not outline or not coco.area(outline.rle if isinstance(outline, Runs) else polygons[-1]):
            blank.append(index)
    if polygons:
        mask |= coco.decode(coco.merge(polygons)).view(bool)
    return mask, blank


def _packed_length(counts: str) -> int:
    """The sum of all runs.

    pycocotools adds up only every second run. Without the first run, the same call adds up the others.
    """
    if not (packed := _PACKED.fullmatch(counts)):
        raise ValueError("a packed run-length mask is damaged")
    parts = (counts, packed["rest"], f"0{packed['first']}")
    return sum(int(coco.area({"size": [1, 1], "counts": part})) for part in parts if part)
