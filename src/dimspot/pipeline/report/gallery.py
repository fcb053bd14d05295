"""Strips of magnified crops, on which a target of three pixels can be seen."""

from collections.abc import Sequence

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.evaluation.examples import KEPT, Example

SIDE, GAP, CAPTION = 192, 8, 30
LABEL, DETECTION, INK = (60, 220, 120), (255, 150, 30), (70, 78, 88)


def strip(examples: Sequence[Example], measure: str) -> Array:
    """An RGB row of crops, each above its value of `measure`. Labels are green and detections orange."""
    picture = np.full((SIDE + CAPTION if examples else CAPTION, KEPT * (SIDE + GAP) - GAP, 3), 255, np.uint8)
    for index, example in enumerate(examples):
        left, tile = index * (SIDE + GAP), _tile(example)
        picture[: tile.shape[0], left : left + tile.shape[1]] = tile
        if not np.isnan(example.value):
            _write(picture, f"{measure} {example.value:.3g}", left)
    if not examples:
        _write(picture, "none", 0)
    return picture


def _tile(example: Example) -> Array:
    """Stretched over the crop's own range, which in a 16-bit frame is a sliver of the whole."""
    grey = cv2.normalize(example.pixels.astype(np.float64), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    zoom = SIDE / max(grey.shape)
    size = [max(round(side * zoom), 1) for side in grey.shape[::-1]]
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT if zoom >= 1 else cv2.INTER_AREA)
    tile = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    # Outside the box, and by different amounts, so that neither hides the target or the other.
    for targets, colour, margin in ((example.found, DETECTION, 8), (example.truth, LABEL, 4)):
        for x, y, w, h in (targets.boxes * zoom).round().astype(int).tolist():
            cv2.rectangle(tile, (x - margin, y - margin, w + 2 * margin, h + 2 * margin), colour, 2)
    return tile


def _write(picture: Array, text: str, left: int) -> None:
    cv2.putText(picture, text, (left, len(picture) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.6, INK, 1, cv2.LINE_AA)
