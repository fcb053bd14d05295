"""The boxes of many frames in one table, and which boxes of two tables show the same object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from dimspot.detections import Array, Detections

_LEAST_SIDE = 6.0
"""Pixels. Models disagree on the size of a point, so a smaller box is compared as one of this side."""
_MOST_SIZE_RATIO = 5.0
"""Some models draw 25 pixels round a point. A cloud's box and that of a bird before it differ by more."""
_FRAME_SPACING = 1e6
"""Pixels between two frames in the search tree, so that any box of the same frame is nearer."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """N boxes of one source."""

    table: Array
    """(N, 5) the frame's number, and x, y, w, h in pixels."""

    @classmethod
    def of(cls, rows: Any) -> "Boxes":
        """From rows of frame, x, y, w, h."""
        return cls(np.asarray(rows, np.float64).reshape(-1, 5))

    @classmethod
    def join(cls, parts: Sequence["Boxes"]) -> "Boxes":
        """All rows of `parts`, in order."""
        return cls(np.concatenate([np.empty((0, 5)), *(part.table for part in parts)]))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Any) -> "Boxes":
        return Boxes(self.table[rows])

    @property
    def frames(self) -> Array:
        """(N,) integers."""
        return self.table[:, 0].astype(int)

    @property
    def centres(self) -> Array:
        """(N, 2) the boxes' middles, in pixel indices."""
        return self.table[:, 1:3] + self.table[:, 3:] / 2 - 0.5

    @property
    def sides(self) -> Array:
        """(N,) each box's longer side, in pixels."""
        return self.table[:, 3:].max(axis=1)

    def _points(self) -> Array:
        # Of two boxes with one middle, the sides choose.
        return np.column_stack([self.table[:, 0] * _FRAME_SPACING, self.centres, self.table[:, 3:] / 100])

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self._points(), balanced_tree=False)

    def find(self, others: "Boxes") -> Array:
        """(M,) for each of `others`, the nearest row that shows the same object in that frame, or -1."""
        if not len(self):
            return np.full(len(others), -1)
        distances, rows = self._tree.query(others._points())
        small, large = np.sort(np.maximum([self[rows].sides, others.sides], _LEAST_SIDE), axis=0)
        reach = np.maximum(small / 2, large / 4)  # A loose box is also less well centred.
        return np.where((distances <= reach) & (large <= _MOST_SIZE_RATIO * small), rows, -1)

    def by_frame(self, name: str) -> dict[int, Detections]:
        """The boxes of each frame that has any, all of the class `name`."""
        order = self.frames.argsort(kind="stable")
        frames, starts = np.unique(self.frames[order], return_index=True)
        return {
            frame: Detections.from_boxes(self.table[own, 1:], name)
            for frame, own in zip(frames.tolist(), np.split(order, starts[1:]), strict=False)
        }
