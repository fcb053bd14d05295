"""From tracked frames to events: one record for each object that passed."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array, Detections
from dimspot.inference.event_pictures import close_up, overview, write_clip, write_thumbnail
from dimspot.inference.results import FrameResult
from dimspot.inference.tracks import CONFIRMED

FOLDER = "events"
"""Where in the output folder the thumbnails and clips go."""
UNSURE = "unsure"
_SURE_SHARE = 0.7
"""The share of a track's evidence that its likeliest class must hold. With less, the class is `UNSURE`."""
_LEAST_SECONDS = 0.33
"""In video, clutter often fires in a few frames. An event is detected in this many seconds' worth."""
_BRIEF_HITS, _BRIEF_SHARE = 5, 0.75
"""Or, like a meteor, it is detected this many times, and in this share of the frames while it lasts."""
_PATH_POINTS, _CLIP_FRAMES = 32, 300
"""A longer event keeps only every second, fourth, ... of its points and frames, so its memory is bounded."""
_SLOWEST_CLIP = 5
"""Frames a second. Telescope exposures and time lapses play no slower than this."""
_STRAY = 2.0
"""Pixels. A path's smaller bends are taken for errors of measurement, and do not add to its length."""


@dataclass(frozen=True)
class Event:
    """One object, from the first frame in which it was seen to the last."""

    source: str
    track: int
    class_name: str
    """Decided over the whole track, or "unsure"."""
    first_frame: int
    last_frame: int
    start_time: str | None
    """As `time_text` gives it."""
    end_time: str | None
    path: str
    """JSON: some of the centres, as [x, y] in pixel indices, from the first to the last."""
    speed: float
    """The mean along the path, against the scene."""
    speed_unit: str
    """It is "px/s", or "px/frame" where frames have no times."""
    best_score: float
    thumbnail: str
    """A file's path from the output folder."""
    clip: str | None
    sightings: int
    """In how many frames it was seen, weak detections included."""
    size: float
    """The mean of its boxes' longer sides, in pixels."""
    frame_width: int
    frame_height: int

    def row(self) -> dict[str, Any]:
        """The event's row of `tracks.csv`, by the names in `COLUMNS`."""
        return dict(zip(COLUMNS, vars(self).values(), strict=True))


COLUMNS = tuple(each.name.removesuffix("_name") for each in fields(Event))


def time_text(time: float | None, clock: datetime | None) -> str | None:
    """A frame's time as tables give it: ISO 8601 where the clock is known, or else seconds into the video."""
    if clock is not None:
        return clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return None if time is None else f"{time:.3f}"


@dataclass
class _OpenEvent:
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
        if self.hits < CONFIRMED:
            return True
        seconds = self.seconds()
        lasting = not seconds or self.hits * seconds / self.age_when_seen >= _LEAST_SECONDS
        return not (lasting or self.hits >= max(_BRIEF_HITS, _BRIEF_SHARE * (self.age_when_hit + 1)))


class EventLog:
    """Gathers one clip's tracked frames into events, and writes each event's pictures when it ends.

    Args:
        out: The output folder.
        name: The clip's own name, for the folder of its pictures.
        source: The text for the events' `source`.
        classes: The detector's, in the order of `Detections.class_probabilities`.
        clips: Whether to write a magnified video of each event.
        state: What `state` gave, to carry on from there.
    """

    def __init__(
        self,
        out: Path,
        name: str,
        source: str,
        classes: Sequence[str],
        clips: bool = False,
        state: dict[str, Any] | None = None,
    ) -> None:
        self._out, self._name, self._source, self._classes, self._clips = out, name, source, classes, clips
        self._open = {each["track"]: _OpenEvent(**each) for each in (state["open"] if state else [])}

    def state(self) -> dict[str, Any]:
        """The open events, as plain data that JSON can hold."""
        return {"open": [asdict(event) for event in self._open.values()]}

    def add(self, result: FrameResult) -> list[Event]:
        """Take the next frame from `persistence.tracked`, and return the events that have now ended."""
        assert result.step is not None
        assert result.tracks is not None
        alive = result.step.hits
        for event in self._open.values():
            event.age += 1
        if self._open and result.motion is not None and (result.motion != np.eye(3)).any():
            back = np.linalg.inv(result.motion)
            for event in self._open.values():
                event.to_start = (event.to_start @ back).tolist()
        moment = result.frame, result.time, time_text(result.time, result.clock)
        scene = cache(partial(overview, result.image))
        for at, track in enumerate(result.tracks.tolist()):
            event = self._open.get(track) or self._open.setdefault(track, _OpenEvent(track, moment, moment))
            event.hits, event.age_when_hit, event.last = event.hits + 1, event.age, moment
            self._sight(event, result.image, result.detections, at)
            self._vote(event, result.detections, at)
            _picture(event, result.image, result.detections, at, scene)
        weak = result.step.weak
        for at, track in enumerate([] if weak.tracks is None else weak.tracks.tolist()):
            if track in self._open:
                self._open[track].last = moment
                self._sight(self._open[track], result.image, weak, at)
        return self._end([track for track in self._open if track not in alive])

    def close(self) -> list[Event]:
        """End the events that are still open, because the clip has ended."""
        return self._end(list(self._open))

    def _sight(self, event: _OpenEvent, image: Array, found: Detections, at: int) -> None:
        centre = found.centres[at]
        event.sightings, event.age_when_seen = event.sightings + 1, event.age
        event.size += (float(found.boxes[at, 2:].max()) - event.size) / event.sightings
        point = [*centre.tolist(), *_moved(event.to_start, centre).tolist()]
        _thin_in(event.points, point, event.sightings, _PATH_POINTS)
        if self._clips:
            _thin_in(event.close_ups, close_up(image, centre, event.size), event.sightings, _CLIP_FRAMES)

    def _vote(self, event: _OpenEvent, found: Detections, at: int) -> None:
        votes = {str(found.classes[at]): 1.0}
        if found.class_probabilities is not None:
            votes = dict(zip(self._classes, found.class_probabilities[at].tolist(), strict=True))
        for name, probability in votes.items():
            event.evidence[name] = event.evidence.get(name, 0) + probability

    def _end(self, tracks: list[int]) -> list[Event]:
        ended = [self._open.pop(track) for track in tracks]
        return [self._finish(event) for event in ended if not event.is_flicker()]

    def _finish(self, event: _OpenEvent) -> Event:
        assert event.picture is not None
        assert event.best_score is not None
        (first, _, start_text), (last, _, end_text), seconds = event.first, event.last, event.seconds()
        seen, course = np.hsplit(np.array(event.points), 2)
        stem, picture = f"{FOLDER}/{self._name}/{event.track}", event.picture
        shown = _moved(np.linalg.inv(picture["to_start"]), np.array([*course, picture["place"]]))
        shares = (shown + 0.5) / picture["frame_size"]
        write_thumbnail(
            self._out / f"{stem}.jpg", picture["scene"], picture["target"], shares[:-1], shares[-1]
        )
        if self._clips:
            # A long event has been thinned, and so plays as a time lapse.
            fps = (event.sightings - 1) / seconds if seconds else 0
            write_clip(self._out / f"{stem}.mp4", event.close_ups, max(round(fps), _SLOWEST_CLIP))
        return Event(
            self._source,
            event.track,
            _decide_class(event.evidence),
            first,
            last,
            start_text,
            end_text,
            json.dumps(seen.round(1).tolist(), separators=(",", ":")),
            float(f"{_length(course) / (seconds or last - first):.4g}"),
            "px/s" if seconds else "px/frame",
            float(f"{event.best_score:.9g}"),
            f"{stem}.jpg",
            f"{stem}.mp4" if self._clips else None,
            event.sightings,
            round(event.size, 1),
            *picture["frame_size"],
        )


def _picture(event: _OpenEvent, image: Array, found: Detections, at: int, scene: Callable[[], str]) -> None:
    """Note the best score and its picture. Most tracks are flickers, so pictures wait for confirmation."""
    score = float(found.scores[at])
    event.best_score = score if event.best_score is None else max(event.best_score, score)
    if event.hits >= CONFIRMED and (event.picture is None or score > event.picture["score"]):
        event.picture = {
            "score": score,
            "scene": scene(),
            "target": close_up(image, found.centres[at], found.boxes[at, 2:].max()),
            "place": event.points[-1][2:],
            "to_start": event.to_start,
            "frame_size": [image.shape[1], image.shape[0]],
        }


def _decide_class(evidence: dict[str, float]) -> str:
    likeliest = max(sorted(evidence), key=evidence.__getitem__)
    return likeliest if evidence[likeliest] >= _SURE_SHARE * sum(evidence.values()) else UNSURE


def _thin_in(kept: list[Any], item: Any, count: int, most: int) -> None:
    """Add item number `count`. `kept` holds up to `most` evenly spaced items, and then the latest."""

    def spacing(items: int) -> int:
        return 1 << (max(items - 2, 0) // (most - 1)).bit_length()

    if (count - 2) % spacing(count - 1):  # The latest so far lies between two that are kept.
        kept.pop()
    if spacing(count) > spacing(count - 1):
        del kept[1::2]
    kept.append(item)


def _moved(matrix: Any, points: Array) -> Array:
    """(..., 2) points after a (3, 3) motion."""
    matrix = np.asarray(matrix)
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _length(course: Array) -> float:
    corners = cv2.approxPolyDP(course.astype(np.float32), _STRAY, closed=False)
    return cv2.arcLength(corners, closed=False)
