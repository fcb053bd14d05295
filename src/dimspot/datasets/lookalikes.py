"""Noticing one scene on both sides of a split, as when a video's frames come as unrelated stills."""

from collections.abc import Mapping
from itertools import pairwise

import cv2
import numpy as np

from dimspot.datasets.balance import SCORED
from dimspot.datasets.store import Dataset, Frame
from dimspot.detections import Array
from dimspot.pixels import grey

PAIRS = 20
ALIKE = 0.5
"""The correlation of two sketches. Most frames of one clip pass 0.9; most unrelated ones stay under 0.2."""


def lookalikes(dataset: Dataset, splits: Mapping[str, str]) -> str | None:
    """A warning, if most scored frames that lie next to a training frame, by their names, look like it."""

    def straddles(*pair: Frame) -> bool:
        sides = {splits.get(frame.group) for frame in pair}
        return "train" in sides and not sides.isdisjoint(SCORED)

    real = (frame for frame in dataset.frames if not frame.planted)
    pairs = [pair for pair in pairwise(real) if straddles(*pair)]
    pairs = pairs[:: 1 + len(pairs) // PAIRS]
    alike = [(a, b) for a, b in pairs if _sketch(dataset.pixels(a)) @ _sketch(dataset.pixels(b)) > ALIKE]
    if len(alike) < max(len(pairs) / 2, 3):
        return None
    first, second = alike[0]
    return (
        f"Training frames and scored ones show the same scene, as {first.source} and {second.source} do. "
        "That flatters the scores. Give the files of each scene one group: see dimspot's docs/datasets.md."
    )


def _sketch(pixels: Array) -> Array:
    """The frame's coarse detail, of length 1. Without the high pass, all skies would look alike."""
    small = cv2.resize(grey(pixels).astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.blur(small, (5, 5), borderType=cv2.BORDER_REPLICATE)).ravel()
    return detail / (np.linalg.norm(detail) or 1)
