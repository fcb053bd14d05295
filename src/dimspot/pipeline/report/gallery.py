"""Strips of magnified crops, on which a target of three pixels can be seen."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.evaluation.crops import FALSE_ALARM, SHOWN, WRONG_CLASS, Crop

SIDE, GAP, LINE = 192, 8, 18
"""Pixels: a tile, the gap between tiles, and a line of its caption."""
LETTERS = 32
"""As many as fit under a tile."""
LABEL, DETECTION, INK = (60, 220, 120), (255, 150, 30), (70, 78, 88)


def strip(crops: Sequence[Crop]) -> Array:
    """An RGB row of tiles, each above its caption. Labels are green and detections orange."""
    picture = np.full(((SIDE + 3 * LINE if crops else LINE) + GAP, SHOWN * (SIDE + GAP), 3), 255, np.uint8)
    for index, crop in enumerate(crops):
        drawn = _draw(crop)
        tile(picture, index)[: drawn.shape[0], : drawn.shape[1]] = drawn
        for line, text in enumerate(caption(vars(crop.case)), 1):
            short = text if len(text) <= LETTERS else "..." + text[3 - LETTERS :]
            _write(picture, short, index * (SIDE + GAP), SIDE + line * LINE)
    if not crops:
        _write(picture, "none", 0, LINE)
    return picture


def tile(picture: Array, index: int) -> Array:
    """A view of one crop in a strip, without its caption."""
    left = index * (SIDE + GAP)
    return picture[:SIDE, left : left + SIDE]


def caption(case: Mapping[str, Any]) -> tuple[str, str, str]:
    """The clip, the class and the measures of a `Case`, given by its fields or its row of a CSV file."""
    name = case["detected" if case["kind"] == FALSE_ALARM else "label"]
    if case["kind"] == WRONG_CLASS:
        name += f" taken for {case['detected']}"
    measures = (("frame {:.0f}", case["frame"]), ("score {:.3g}", case["score"]), ("SCR {:.1f}", case["scr"]))
    known = [form.format(value) for form, value in measures if value is not None and not math.isnan(value)]
    return case["clip"], name, ", ".join(known)


def _draw(crop: Crop) -> Array:
    """Stretched over the crop's own range, which in a 16-bit frame is a sliver of the whole."""
    grey = cv2.normalize(crop.pixels.astype(np.float64), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    zoom = SIDE / max(grey.shape)
    size = [max(round(side * zoom), 1) for side in grey.shape[::-1]]
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT if zoom >= 1 else cv2.INTER_AREA)
    drawn = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    # Outside the box, and by different amounts, so that neither hides the target or the other.
    for targets, colour, margin in ((crop.found, DETECTION, 8), (crop.truth, LABEL, 4)):
        for x, y, w, h in (targets.boxes * zoom).round().astype(int).tolist():
            cv2.rectangle(drawn, (x - margin, y - margin, w + 2 * margin, h + 2 * margin), colour, 2)
    return drawn


def _write(picture: Array, text: str, left: int, baseline: int) -> None:
    cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.4, INK, 1, cv2.LINE_AA)
