"""A few crops of hits and mistakes, each of a different object, kept while frames stream past."""

import math
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.scorer import Outcome

HIT, MISS, WRONG_CLASS, FALSE_ALARM = "hit", "miss", "wrong class", "false alarm"
KINDS = {HIT: "hits", MISS: "misses", WRONG_CLASS: "wrong_classes", FALSE_ALARM: "false_alarms"}
"""What can become of a target or a detection, and the name of the picture that shows its crops."""
SHOWN = 8
"""Crops of each kind."""
CANDIDATES = 64
"""Objects of each kind whose crops are held, so that those shown can come from different clips."""
SAME_PLACE, SAME_PIXEL = 24, 3
"""Pixels. A false alarm this near to the last one is the same object: in one clip, and across clips."""
CROP_SIDES = (32, 512)
"""The least and the greatest, in pixels."""
CROP_TO_BOX = 2.5
"""A crop's side over its box's, which leaves some background in view."""


@dataclass(frozen=True)
class Case:
    """One target, one false alarm, or a target with the detection that found it."""

    clip: str
    frame: int | None
    """None for a still image."""
    kind: str
    """A key of `KINDS`."""
    label: str | None
    detected: str | None
    """The classes of the target and of the detection."""
    x: float
    y: float
    w: float
    h: float
    """The target's box, or a false alarm's own."""
    score: float | None
    scr: float | None


@dataclass(frozen=True, eq=False)
class Crop:
    case: Case
    pixels: Array
    """A grey square around the case, smaller only where the frame is."""
    truth: Detections
    found: Detections
    """Both in the crop's coordinates."""


@dataclass(eq=False)
class _Track:
    """One object: where it was last seen, and its crop of the highest rank."""

    last: Case
    rank: float
    crop: Crop


class Crops:
    """Keeps a random sample of the targets of each kind, and the strongest false alarms."""

    def __init__(self) -> None:
        self._tracks: dict[str, list[_Track]] = {kind: [] for kind in KINDS}
        self._random = random.Random(0)

    def add(self, case: Case, image: Array, outcome: Outcome) -> None:
        """Offer a case, with the (H, W) image and the outcome of its frame."""
        rank = (case.score or 0) if case.kind == FALSE_ALARM else self._random.random()
        tracks = self._tracks[case.kind]
        if earlier := [track for track in tracks if _same_object(track.last, case)]:
            track = min(earlier, key=lambda track: _distance(track.last, case))
            track.last = case
            if rank > track.rank:
                track.rank, track.crop = rank, _crop(case, image, outcome)
            return
        weakest = min((track.rank for track in tracks), default=rank)
        new_clip = all(track.last.clip != case.clip for track in tracks)
        if len(tracks) < CANDIDATES or rank > weakest or new_clip:
            tracks.append(_Track(case, rank, _crop(case, image, outcome)))
            if len(tracks) > CANDIDATES:
                # The clip with the most candidates gives one up, so that it cannot push out the others.
                tracks.remove(_by_turns(tracks)[-1])

    def result(self) -> dict[str, list[Crop]]:
        """At most `SHOWN` of each kind, by the name of its picture."""
        return {
            KINDS[kind]: [track.crop for track in _by_turns(tracks)[:SHOWN]]
            for kind, tracks in self._tracks.items()
        }


def _same_object(last: Case, case: Case) -> bool:
    if case.kind == FALSE_ALARM:
        return _distance(last, case) <= (
            max(SAME_PLACE, case.w, case.h) if last.clip == case.clip else SAME_PIXEL
        )
    # Labels carry no identity, so targets of one clip are known to differ only if they share a frame.
    return (last.clip, last.label) == (case.clip, case.label) and last.frame != case.frame


def _distance(first: Case, second: Case) -> float:
    across, down = (
        first.x - second.x + (first.w - second.w) / 2,
        first.y - second.y + (first.h - second.h) / 2,
    )
    return math.hypot(across, down)


def _by_turns(tracks: list[_Track]) -> list[_Track]:
    """The best of each clip, then the second best of each, and so on."""
    seen: Counter[str] = Counter()
    turns = {}
    for track in sorted(tracks, key=lambda track: -track.rank):
        seen[track.last.clip] += 1
        turns[track] = seen[track.last.clip]
    return sorted(turns, key=turns.__getitem__)


def _crop(case: Case, image: Array, outcome: Outcome) -> Crop:
    side = int(np.clip(CROP_TO_BOX * max(case.w, case.h), *CROP_SIDES))
    room = np.maximum(np.array(image.shape[::-1]) - side, 0)
    middle = np.array([case.x + case.w / 2, case.y + case.h / 2])
    x, y = np.clip(middle - side / 2, 0, room).astype(int)
    pixels = image[y : y + side, x : x + side].copy()
    truth, found = (each.shifted(-x, -y).clipped(pixels.shape) for each in (outcome.truth, outcome.found))
    return Crop(case, pixels, truth, found)
