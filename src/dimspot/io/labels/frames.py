"""The labels of one frame, kept as their file gives them until the frame's size is known."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError
from dimspot.io.images import read_mask
from dimspot.io.labels.outlines import Box, Outline, draw_outlines

POINT_SIDE = 3
"""Pixels on a side of the box that stands for a point."""
ANY_CLASS = ""
"""The class of an ignored region that holds for detections of every class."""


class Target(NamedTuple):
    box: Box
    """x, y, w, h from the image's corner. A point has no width and no height."""
    name: str
    score: float = 1.0
    outline: Outline | None = None
    centre: tuple[float, float] | None = None
    """In pixel indices, where it is not the middle of the box."""


@dataclass(frozen=True)
class Judgement:
    """What is known of a frame whose labels come from a review, and so cover only a part of it."""

    regions: Sequence[Sequence[float]] | None = None
    """Boxes x, y, w, h. Outside them nothing is a target or background. None stands for the whole frame."""
    negatives: Sequence[Sequence[float]] = ()
    """The boxes of rejected events."""
    added: bool = False
    """Whether the model missed a target here."""
    renamed: bool = False
    """Whether it gave one the wrong class."""
    by_model: bool = False
    """Whether a target here is model-labelled: a detector's word, which nobody checked."""


@dataclass(slots=True)
class FrameLabel:
    """What a label file says about one frame."""

    file: Path
    """The label file, for messages."""
    targets: list[Target] = field(default_factory=list)
    relative: bool = False
    """Whether positions are shares of the frame's sides, and not pixels."""
    size: tuple[int, int] | None = None
    """The frame's (H, W), where the label file states it."""
    mask_file: Path | None = None
    mask_class: str | None = None
    """The class of the mask's blobs, where they are the frame's only targets."""
    ignored: list[Target] = field(default_factory=list)
    """The regions that `crowds` returns."""
    judgement: Judgement | None = None

    @property
    def has_mask(self) -> bool:
        return self.mask_file is not None or any(target.outline for target in self.targets)

    def resolve(self, shape: Sequence[int] | None = None) -> tuple[Detections, Array | None]:
        """The frame's targets.

        Args:
            shape: The frame's (H, W, ...). Without it, the size that the labels state is taken.

        Returns:
            Boxes in pixels, unclipped, and an (H, W) boolean mask if the labels give one.
        """
        size = (shape[0], shape[1]) if shape else self.size
        if size and self.size and not self.relative:
            _check_size(self.file, "was made for an image of", self.size, size)
        mask = read_mask(self.mask_file) if self.mask_file else None
        if mask is not None and self.mask_file:
            size = size or mask.shape
            _check_size(self.mask_file, "is a mask of", mask.shape, size)
            if self.mask_class is not None:
                return Detections.from_mask(mask, name=self.mask_class), mask
        if not self.targets:
            return Detections.empty(), mask
        if size is None:
            if self.relative or self.has_mask:
                raise DimspotError(f"{self.file}: needs its image's size. Put the images with the labels.")
            return self._boxes(self.targets, (1, 1)), None
        scale = (size[1], size[0]) if self.relative else (1, 1)
        found = self._boxes(self.targets, scale)
        return found, self._draw(found, size, scale) if mask is None and self.has_mask else mask

    def crowds(self, shape: Sequence[int] | None = None) -> Detections:
        """The regions in which a detection is neither a hit nor a false alarm, such as COCO's `iscrowd`.

        Args:
            shape: The frame's (H, W, ...), as for `resolve`.

        Returns:
            Boxes in pixels, unclipped. A region holds for its own class, or for all if that is `ANY_CLASS`.
        """
        if not self.ignored:
            return Detections.empty()
        height, width = (shape or self.size or (1, 1))[:2]
        return self._boxes(self.ignored, (width, height))

    def _boxes(self, targets: Sequence[Target], scale: tuple[int, int]) -> Detections:
        given, names, scores, _, centres = zip(*targets, strict=True)
        boxes = np.array(given, np.float64)
        if self.relative:
            boxes *= scale * 2
        for row, box in enumerate(given):
            if not box[2]:
                boxes[row] += (-POINT_SIDE / 2, -POINT_SIDE / 2, POINT_SIDE, POINT_SIDE)
        middles = boxes[:, :2] + boxes[:, 2:] / 2 - 0.5
        for row, centre in enumerate(centres):
            if centre:
                middles[row] = centre
        return Detections(boxes, middles, np.array(scores, np.float64), np.array(names))

    def _draw(self, found: Detections, size: tuple[int, int], scale: tuple[int, int]) -> Array:
        try:
            mask, boxed = draw_outlines([target.outline for target in self.targets], size, scale)
        except ValueError as error:
            raise DimspotError(f"{self.file}: {error}. Export the labels again.") from error
        return mask | found[boxed].to_mask(size) if boxed else mask


def _check_size(path: Path, claim: str, stated: Sequence[int], size: Sequence[int]) -> None:
    if tuple(stated) != tuple(size):
        raise DimspotError(
            f"{path}: {claim} {stated[1]} x {stated[0]}, but its frame is {size[1]} x {size[0]}. "
            "Label the frame at the size, and the way up, at which a viewer shows it."
        )
