"""What is gathered of a track while it goes on, in memory that does not grow with its length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.inference.event_pictures import close_up, thumbnail
from dimspot.inference.overlay import as_picture
from dimspot.inference.tracks import CONFIRMED, moved

_LEAST_SECONDS = 0.33
"""In video, clutter often fires in a few frames. An event is detected in this many seconds' worth."""
_BRIEF_HITS, _BRIEF_SHARE = 5, 0.75
"""Or, like a meteor, it is detected this many times, and in this share of the frames while it lasts."""
_TRAIL = 40
"""The least length of a trail, in pixels, and its least speed in pixels a frame."""
_TRAIL_REACH = 64
"""A close-up shows at most this many pixels each way of a trail, which may be as long as the frame."""
_PATH_POINTS, _CLIP_FRAMES = 32, 300
"""A longer event keeps only every second, fourth, ... of its points and frames, so its memory is bounded."""


@dataclass
class OpenEvent:
    """What is kept of a track that may yet go on. JSON can hold every field."""

    track: int
    first: tuple[int, float | None, str | None]
    """The frame's number, its seconds, and its time as text."""
    last: tuple[int, float | None, str | None]
    hits: int = 0
    """Its detections, weak ones aside."""
    age: int = 0
    """Frames that were looked at since its first. Those that a live stream dropped do not count."""
    age_when_hit: int = 0
    age_when_seen: int = 0
    sightings: int = 0
    best_score: float | None = None
    size: float = 0
    trail: float = 0
    """The length of any line that it drew within one exposure, as a satellite does. One is an event."""
    evidence: dict[str, float] = field(default_factory=dict)
    """For each class, the sum of its probabilities."""
    to_start: list[list[float]] = field(default_factory=lambda: np.eye(3).tolist())
    """(3, 3) takes x, y, 1 in the latest frame to the same place of the scene in the event's first."""
    points: list[list[float]] = field(default_factory=list)
    """x and y in the frame that showed the target, then x and y in the first frame."""
    close_ups: list[str] = field(default_factory=list)
    picture: dict[str, Any] | None = None
    """The parts of the thumbnail, from the frame with the best score since the track was confirmed."""

    def seconds(self) -> float | None:
        start, end = self.first[1], self.last[1]
        return None if start is None or end is None else end - start

    def is_flicker(self) -> bool:
        if self.trail or self.hits < CONFIRMED:
            return not self.trail
        seconds = self.seconds()
        lasting = not seconds or self.hits * seconds / self.age_when_seen >= _LEAST_SECONDS
        return not (lasting or self.hits >= max(_BRIEF_HITS, _BRIEF_SHARE * (self.age_when_hit + 1)))

    def add_sighting(self, image: Array, found: Detections, at: int, for_clip: bool) -> None:
        """Add row `at` of `found` to the path and, `for_clip`, to the close-ups."""
        centre = found.centres[at]
        self.sightings, self.age_when_seen = self.sightings + 1, self.age
        self.size += (float(found.boxes[at, 2:].max()) - self.size) / self.sightings
        if found.velocities is not None:
            length = float(min(np.hypot(*found.velocities[at]), np.hypot(*found.boxes[at, 2:])))
            self.trail = length if length >= _TRAIL else self.trail
        point = [*centre.tolist(), *moved(self.to_start, centre).tolist()]
        _thin_in(self.points, point, self.sightings, _PATH_POINTS)
        if for_clip:
            _thin_in(self.close_ups, self._close_up(image, centre, self.size), self.sightings, _CLIP_FRAMES)

    def _close_up(self, image: Array, centre: Array, size: float) -> str:
        if self.trail:  # It is spread thin, so a star or hot pixel beside it must not set the contrast.
            image, size = as_picture(image), min(size, _TRAIL_REACH)
        return close_up(image, centre, size)

    def add_votes(self, found: Detections, at: int, classes: Sequence[str], of_track: bool) -> None:
        """Add the class of row `at`.

        Args:
            found: A frame's detections.
            at: The row that belongs to this event.
            classes: The names of the columns of `found.class_probabilities`.
            of_track: Whether those already speak for the whole track, and so replace the earlier evidence.
        """
        if of_track:
            self.evidence = {}
        votes = {str(found.classes[at]): 1.0}
        if found.class_probabilities is not None:
            votes = dict(zip(classes, found.class_probabilities[at].tolist(), strict=True))
        for name, probability in votes.items():
            self.evidence[name] = self.evidence.get(name, 0) + probability

    def class_probabilities(self) -> dict[str, float]:
        """Each class's share of the evidence so far, the likeliest first."""
        total = sum(self.evidence.values())
        ranked = sorted(self.evidence, key=lambda name: (-self.evidence[name], name))
        return {name: self.evidence[name] / total for name in ranked}

    def keep_if_best(self, image: Array, found: Detections, at: int, scene: Callable[[], str]) -> None:
        """Note the best score and its picture. Most tracks are flickers, so pictures await confirmation."""
        score = float(found.scores[at])
        self.best_score = score if self.best_score is None else max(self.best_score, score)
        if (self.trail or self.hits >= CONFIRMED) and (self.picture is None or score > self.picture["score"]):
            self.picture = {
                "score": score,
                "scene": scene(),
                "target": self._close_up(image, found.centres[at], found.boxes[at, 2:].max()),
                "place": self.points[-1][2:],
                "to_start": self.to_start,
                "frame_size": [image.shape[1], image.shape[0]],
            }

    def thumbnail(self) -> bytes:
        """A JPEG of the best frame, with the path so far. A flicker has none."""
        assert self.picture is not None
        places = np.array([*(point[2:] for point in self.points), self.picture["place"]])
        shares = (moved(np.linalg.inv(self.picture["to_start"]), places) + 0.5) / self.picture["frame_size"]
        return thumbnail(self.picture["scene"], self.picture["target"], shares[:-1], shares[-1])


def _thin_in(kept: list[Any], item: Any, count: int, most: int) -> None:
    """Add item number `count`. `kept` holds up to `most` evenly spaced items, and then the latest."""

    def spacing(items: int) -> int:
        return 1 << (max(items - 2, 0) // (most - 1)).bit_length()

    if (count - 2) % spacing(count - 1):  # The latest so far lies between two that are kept.
        kept.pop()
    if spacing(count) > spacing(count - 1):
        del kept[1::2]
    kept.append(item)
