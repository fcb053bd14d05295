"""Targets' shapes: polygons and run lengths."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array

Box = tuple[float, float, float, float]

MAX_POSITION = 10_000_000
"""Pixels from the corner. Far beyond any frame, and safe to round to 32 bits."""


def box_around(points: Sequence[float]) -> Box:
    """The box of x, y, x, y, ..."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def turned(points: Sequence[float], degrees: float, about: Sequence[float]) -> list[float]:
    """x, y, x, y, ... turned clockwise on the screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return ((np.reshape(points, (-1, 2)) - about) @ [[cos, sin], [-sin, cos]] + about).ravel().tolist()


def corners(box: Sequence[float]) -> list[float]:
    x, y, w, h = box
    return [x, y, x + w, y, x + w, y + h, x, y + h]


def ellipse(cx: float, cy: float, rx: float, ry: float) -> list[float]:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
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

    def draw(self, mask: Array, scale: tuple[int, int]) -> bool:
        """Add the pixels that COCO's own tools would. Returns whether there are any."""
        from pycocotools import mask as coco

        height, width = mask.shape
        # pycocotools takes memory in proportion to the outline's length, also outside the frame.
        low, high = (-width, -height), (2 * width, 2 * height)
        rings = [
            np.clip(np.reshape(ring, (-1, 2)) * scale, low, high).ravel().tolist() for ring in self.rings
        ]
        merged = coco.merge(coco.frPyObjects(rings, height, width))
        return Runs.from_coco(merged["counts"].decode(), (height, width)).draw(mask, scale)


@dataclass(frozen=True, slots=True)
class Runs:
    counts: Array
    """Lengths of runs of background and target in turn, from background."""
    size: tuple[int, int]
    """The (H, W) that the runs fill."""
    corner: tuple[int, int] | None = None
    """The x, y of a patch that is filled row by row. Without it, runs go down the whole frame's columns."""

    def __post_init__(self) -> None:
        if min(self.size) < 1 or max(self.size) > MAX_POSITION or self.counts.ndim != 1:
            raise ValueError("a run-length mask has no proper size")
        if (self.counts < 0).any() or sum(self.counts.tolist()) != self.size[0] * self.size[1]:
            raise ValueError(f"a run-length mask does not fill its {self.size[1]} x {self.size[0]} pixels")

    @classmethod
    def from_coco(cls, counts: str | Sequence[int], size: tuple[int, int]) -> "Runs":
        return cls(np.array(_unpack(counts) if isinstance(counts, str) else counts, np.int64), size)

    def box(self) -> Box:
        ends = np.cumsum(self.counts)
        filled = self.counts[1::2] > 0
        if not filled.any():
            raise ValueError("a run-length mask is empty")
        length = self.size[1] if self.corner else self.size[0]
        first_line, first = np.divmod((ends[1::2] - self.counts[1::2])[filled], length)
        last_line, last = np.divmod(ends[1::2][filled] - 1, length)
        low, high = (
            (0, length - 1) if (first_line != last_line).any() else (int(first.min()), int(last.max()))
        )
        line, lines = int(first_line[0]), int(last_line[-1] - first_line[0]) + 1
        if self.corner:
            return self.corner[0] + low, self.corner[1] + line, high - low + 1, lines
        return line, low, lines, high - low + 1

    def draw(self, mask: Array, scale: tuple[int, int]) -> bool:
        (height, width), (x, y) = self.size, self.corner or (0, 0)
        fits = min(x, y) >= 0 and y + height <= mask.shape[0] and x + width <= mask.shape[1]
        if not (fits if self.corner else mask.shape == self.size):
            raise ValueError(f"a run-length mask of {width} x {height} does not fit its frame")
        lengths = self.counts[1::2]
        # Only the target's own pixels are touched, so a frame of many targets costs no more than their area.
        skipped = np.cumsum(self.counts[::2])[: len(lengths)]
        pixels = np.arange(lengths.sum()) + np.repeat(skipped, lengths)
        rows, columns = np.divmod(pixels, width) if self.corner else np.divmod(pixels, height)[::-1]
        mask[rows + y, columns + x] = True
        return bool(len(pixels))


Outline = Polygons | Runs


def _unpack(text: str) -> list[int]:
    """COCO's packed runs: five bits to a letter, and from the fourth run on, differences from two before.

    pycocotools would decode them without checking that they fill the frame.
    """
    counts: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        if not 0 <= bits < 64 or shift > 40:
            raise ValueError("a packed run-length mask is damaged")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
