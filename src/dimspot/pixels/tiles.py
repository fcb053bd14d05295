"""Cutting a large frame into overlapping tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from dimspot.detections import Array
from dimspot.pixels import fit

Region = tuple[slice, slice]

SEAM = 8
"""Pixels by which two tiles may disagree on where a target is."""


@dataclass(frozen=True)
class Tile:
    core: Region
    """The pixels that this tile answers for. The cores of all tiles cover the frame exactly once."""
    padded: Region
    """The core and the context around it, as far as the frame reaches."""

    @property
    def inner(self) -> Region:
        """Where the core lies within the padded tile."""
        rows, columns = (
            slice(core.start - padded.start, core.stop - padded.start)
            for core, padded in zip(self.core, self.padded, strict=True)
        )
        return rows, columns

    def keeps(self, centres: Array, halo: int) -> Array:
        """Which targets this tile reports.

        Two tiles may place a target on their seam a little differently, each in the other's core. Both
        therefore keep what lies just beyond their own, and the caller suppresses the duplicate.

        Args:
            centres: (N, 2) x, y in the whole frame's pixels.
            halo: The context that the tile was cut with. Targets near its outer edge may be cut off.

        Returns:
            (N,) booleans.
        """
        (rows, columns), margin = self.core, min(SEAM, halo / 4)
        low, high = np.array([columns.start, rows.start]), np.array([columns.stop, rows.stop])
        return np.all((centres > low - margin) & (centres < high + margin), axis=1)


def tiles(shape: Sequence[int], core: tuple[int, int], halo: int) -> Iterator[Tile]:
    """Tiles with cores of at most `core` (rows, columns), and `halo` pixels of context on each side."""

    def spans(length: int, size: int) -> list[tuple[slice, slice]]:
        return [
            (slice(at, min(at + size, length)), slice(max(at - halo, 0), min(at + size + halo, length)))
            for at in range(0, length, size)
        ]

    for rows, columns in product(spans(shape[0], core[0]), spans(shape[1], core[1])):
        yield Tile((rows[0], columns[0]), (rows[1], columns[1]))


def equal_tiles(shape: Sequence[int], size: Sequence[int], halo: int) -> Iterator[Tile]:
    """Tiles that are all `size` (rows, columns) with their context, for a network that knows one scale.

    Those at the frame's edge move inwards. A frame that is smaller than `size` is not cut along that axis.
    """

    def moved(padded: slice, length: int, side: int) -> slice:
        start = max(0, min(padded.start, length - side))
        return slice(start, min(start + side, length))

    height, width = (side - 2 * halo * (length > side) for length, side in zip(shape, size, strict=False))
    for tile in tiles(shape, (height, width), halo):
        rows, columns = map(moved, tile.padded, shape, size)
        yield Tile(tile.core, (rows, columns))


def round_up(length: int, stride: int) -> int:
    """The least multiple of `stride` that is at least `length`."""
    return -(-length // stride) * stride


def pad_to_stride(image: Array, stride: int) -> Array:
    """An (H, W, ...) image, extended at its bottom and right until both sides are multiples of `stride`."""
    return fit(image, [round_up(side, stride) for side in image.shape[:2]])
