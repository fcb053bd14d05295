"""The one type for targets, whether found or labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from dimspot.errors import DimspotError

Array = NDArray[Any]

DEFAULT_CLASS = "target"
_WIDTHS = {"boxes": (4,), "centres": (2,), "velocities": (2,)}


@dataclass(frozen=True, eq=False)
class Detections:
    """N targets in one frame. Index it like an array: `found[found.scores > 0.8]`."""

    boxes: Array
    """(N, 4) x, y, w, h in pixels from the image's corner: the first pixel's box is 0, 0, 1, 1."""
    centres: Array
    """(N, 2) cx, cy in pixel indices: the first pixel's centre is 0, 0."""
    scores: Array
    """(N,) on the detector's own scale; 1 for a label."""
    classes: Array
    """(N,) class names."""
    velocities: Array | None = None
    """(N, 2) x, y in pixels a frame, against the scene, from a detector that measures them."""
    snr: Array | None = None
    """(N,) the signal-to-noise ratio in one frame, from a detector that measures it."""
    flux: Array | None = None
    """(N,) the summed signal above the background, in the frame's own units."""
    class_probabilities: Array | None = None
    """(N, K) over the detector's K `classes`, from a detector that names several."""
    tracks: Array | None = None
    """(N,) track ids, once a tracker has given them."""

    def __post_init__(self) -> None:
        for name, column in self._columns().items():
            width = np.shape(column)[-1:] if name == "class_probabilities" else _WIDTHS.get(name, ())
            if np.shape(column) != (wanted := (len(self.scores), *width)):
                raise DimspotError(f"Detections.{name} must have the shape {wanted}, not {np.shape(column)}.")

    def _columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if column is not None}

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: Any) -> "Detections":
        rows = np.atleast_1d(np.arange(len(self))[index])
        return Detections(**{name: column[rows] for name, column in self._columns().items()})

    @classmethod
    def from_boxes(
        cls, boxes: ArrayLike, classes: ArrayLike = DEFAULT_CLASS, scores: ArrayLike = 1.0
    ) -> "Detections":
        """One class or score stands for all boxes."""
        boxes = np.asarray(boxes, np.float64).reshape(-1, 4)
        return cls(
            boxes,
            boxes[:, :2] + boxes[:, 2:] / 2 - 0.5,
            np.broadcast_to(np.asarray(scores, np.float64), len(boxes)).copy(),
            np.broadcast_to(np.asarray(classes, np.str_), len(boxes)).copy(),
        )

    @classmethod
    def from_mask(cls, mask: Array, scores: Array | None = None, name: str = DEFAULT_CLASS) -> "Detections":
        """One target per 8-connected blob of an (H, W) mask, at its centroid, with its peak in `scores`."""
        mask = np.ascontiguousarray(mask, bool)
        pixels = np.flatnonzero(mask)
        if not len(pixels):
            return cls.empty()
        count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=8)
        # Targets are sparse: measuring their own pixels is far quicker than OpenCV's whole-image statistics.
        blobs = labels.ravel()[pixels]
        order = np.argsort(blobs, kind="stable")
        starts = np.searchsorted(blobs[order], np.arange(1, count))
        rows, columns = np.divmod(pixels[order], mask.shape[1])
        points = np.column_stack([columns, rows]).astype(np.float64)
        low, high = np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
        areas = np.diff(starts, append=len(pixels))
        peaks = np.ones(count - 1) if scores is None else np.maximum.reduceat(scores[rows, columns], starts)
        return cls(
            np.hstack([low, high - low + 1]),
            np.add.reduceat(points, starts) / areas[:, None],
            peaks.astype(np.float64),
            np.full(count - 1, name),
        )

    @classmethod
    def empty(cls) -> "Detections":
        """No targets."""
        return cls.from_boxes([])

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        """All targets of `parts`. An optional field is kept if every part with a target has it."""
        tables = [part._columns() for part in parts if len(part)] or [cls.empty()._columns()]
        shared = set.intersection(*map(set, tables))
        return cls(**{name: np.concatenate([table[name] for table in tables]) for name in shared})

    def shifted(self, dx: float, dy: float) -> "Detections":
        """Moved right by `dx` and down by `dy` pixels."""
        step = np.array([dx, dy, 0, 0])
        return replace(self, boxes=self.boxes + step, centres=self.centres + step[:2])

    def clipped(self, shape: Sequence[int]) -> "Detections":
        """The parts inside a frame of shape (H, W, ...). Targets wholly outside it are dropped."""
        size = np.array([shape[1], shape[0]])
        low = np.clip(self.boxes[:, :2], 0, size)
        high = np.clip(self.boxes[:, :2] + self.boxes[:, 2:], 0, size)
        centres = np.clip(self.centres, low - 0.5, high - 0.5)
        inside = replace(self, boxes=np.hstack([low, high - low]), centres=centres)
        return inside[(high > low).all(axis=1)]

    def to_mask(self, shape: Sequence[int]) -> Array:
        """An (H, W) boolean mask of the boxes, each at least one pixel."""
        mask = np.zeros(tuple(shape[:2]), bool)
        for x, y, w, h in self.clipped(shape).boxes:
            left, top = min(int(x + 0.5), shape[1] - 1), min(int(y + 0.5), shape[0] - 1)
            mask[top : max(int(y + h + 0.5), top + 1), left : max(int(x + w + 0.5), left + 1)] = True
        return mask
