"""A few crops of hits, misses and false alarms, kept while frames stream past."""

import random
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.scorer import Outcome

KINDS = ("hits", "misses", "false_alarms")
KEPT = 8


@dataclass(frozen=True, eq=False)
class Example:
    pixels: Array
    """A grey square around the target, smaller only where the frame is."""
    truth: Detections
    found: Detections
    """Both in the crop's coordinates."""
    value: float
    """A target's SCR, or a false alarm's score."""


class Examples:
    """Keeps a fair sample of the hits and the misses, and the strongest false alarm of the worst frames."""

    def __init__(self) -> None:
        self._kept: dict[str, list[tuple[float, Example]]] = {kind: [] for kind in KINDS}
        self._random = random.Random(0)

    def add(self, image: Array, truth: Detections, outcome: Outcome) -> None:
        offers = [
            ("hits" if index in outcome.matches else "misses", self._random.random(), box, scr)
            for index, (box, scr) in enumerate(zip(truth.boxes, outcome.scr, strict=True))
        ]
        if len(false := outcome.found[outcome.matches < 0]):
            worst = false.scores.argmax()
            offers.append(("false_alarms", false.scores[worst], false.boxes[worst], false.scores[worst]))
        for kind, rank, box, value in offers:
            kept = self._kept[kind]
            if len(kept) < KEPT or rank > kept[-1][0]:
                kept.append((rank, _crop(image, box, truth, outcome.found, value)))
                kept[:] = sorted(kept, key=lambda entry: -entry[0])[:KEPT]

    def result(self) -> dict[str, list[Example]]:
        """Each kind by falling value."""
        return {
            kind: sorted((example for _, example in kept), key=lambda example: -example.value)
            for kind, kept in self._kept.items()
        }


def _crop(image: Array, box: Array, truth: Detections, found: Detections, value: float) -> Example:
    side = int(np.clip(2.5 * box[2:].max(), 32, 512))
    room = np.maximum(np.array(image.shape[::-1]) - side, 0)
    x, y = np.clip(box[:2] + box[2:] / 2 - side / 2, 0, room).astype(int)
    pixels = image[y : y + side, x : x + side].copy()
    truth, found = (targets.shifted(-x, -y).clipped(pixels.shape) for targets in (truth, found))
    return Example(pixels, truth, found, float(value))
