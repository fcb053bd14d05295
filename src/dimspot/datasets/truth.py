"""A frame's labels, checked against its pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError, some
from dimspot.io.labels import LabelledClip
from dimspot.io.regions import covered


class Truth(NamedTuple):
    targets: Detections
    mask: Array | None
    """(H, W) booleans, where the labels give outlines."""
    crowds: Detections

    def outside(self, ignored: Array) -> "Truth":
        """Without the targets whose centres lie on the (H, W) mask `ignored`."""
        hidden = covered(self.targets, ignored)
        cleared = ignored | self.targets[hidden].to_mask(ignored.shape)
        return Truth(self.targets[~hidden], None if self.mask is None else self.mask & ~cleared, self.crowds)


def frame_truth(labelled: LabelledClip, index: int, shape: Sequence[int]) -> Truth:
    """The labels of frame `index`, whose shape is (H, W, ...). Raises DimspotError if they do not fit it."""
    if index not in labelled.labels:
        return Truth(Detections.empty(), None, Detections.empty())
    label = labelled.labels[index]
    targets, mask = label.resolve(shape)
    if len(targets.clipped(shape)) < len(targets):
        lost = [box for at, box in enumerate(targets.boxes) if not len(targets[at].clipped(shape))]
        boxes = "; ".join(",".join(f"{value:g}" for value in box) for box in lost)
        raise DimspotError(
            f"{_label_file(labelled)}: in frame {index} of {labelled.clip.name}, the box {boxes} (x,y,w,h) "
            f"covers none of the {shape[1]} x {shape[0]} pixels. Correct or remove it."
        )
    return Truth(targets, mask, label.crowds(shape))


def widened(boxes: Array, margin: float) -> list[list[float]]:
    """(N, 4) boxes x, y, w, h with `margin` more pixels on every side."""
    return (boxes + np.multiply(margin, (-1, -1, 2, 2))).tolist()


def labels_past_the_end(labelled: LabelledClip, length: int) -> Iterator[str]:
    """A message, if a clip of `length` frames has labels for others."""
    if missing := sorted(index for index in labelled.labels if not 0 <= index < length):
        yield (
            f"{_label_file(labelled)}: labels frame {some(missing)}, but {labelled.clip.name} has only "
            f"frames 0 to {length - 1}. Count frames from 0, or remove those labels."
        )


def _label_file(labelled: LabelledClip) -> Path:
    return labelled.label_file or labelled.clip.files[0]
