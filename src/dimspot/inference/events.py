"""From tracked frames to events: one record for each object that passed."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import cache, partial
from heapq import nlargest
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.event_pictures import overview, write_clip
from dimspot.inference.open_event import OpenEvent
from dimspot.inference.results import FrameResult
from dimspot.io.files import atomic

FOLDER = "events"
"""Where in the output folder the thumbnails and clips go."""
UNSURE = "unsure"
_SURE_ODDS = 1.25
"""The likeliest class must be this many times as likely as the next, or the class is `UNSURE`. On validation
scenes, a wider margin withholds about as many more right names as wrong ones."""
_SLOWEST_CLIP = 5
"""Frames a second. Telescope exposures and time lapses play no slower than this."""
_MOST_UNFINISHED = 200
"""Their pictures lie in the page itself, and a field of stars has thousands."""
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
    class_probabilities: str
    """JSON: each class's probability over the whole track, the likeliest first."""

    def row(self) -> dict[str, Any]:
        """The event's row of `tracks.csv`, by the names in `COLUMNS`."""
        return dict(zip(COLUMNS, vars(self).values(), strict=True))


COLUMNS = tuple(each.name.removesuffix("_name") for each in fields(Event))


def time_text(time: float | None, clock: datetime | None) -> str | None:
    """A frame's time as tables give it: ISO 8601 where the clock is known, or else seconds into the video."""
    if clock is not None:
        return clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return None if time is None else f"{time:.3f}"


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
        self._open = {each["track"]: OpenEvent(**each) for each in (state["open"] if state else [])}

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
            event = self._open.get(track) or self._open.setdefault(track, OpenEvent(track, moment, moment))
            event.hits, event.age_when_hit, event.last = event.hits + 1, event.age, moment
            event.add_sighting(result.image, result.detections, at, self._clips)
            event.add_votes(result.detections, at, self._classes, result.track_classes is not None)
            event.keep_if_best(result.image, result.detections, at, scene)
        weak = result.step.weak
        for at, track in enumerate([] if weak.tracks is None else weak.tracks.tolist()):
            if track in self._open:
                self._open[track].last = moment
                self._open[track].add_sighting(result.image, weak, at, self._clips)
        return self._end([track for track in self._open if track not in alive])

    def close(self) -> list[Event]:
        """End the events that are still open, because the clip has ended."""
        return self._end(list(self._open))

    def _end(self, tracks: list[int]) -> list[Event]:
        ended = [self._open.pop(track) for track in tracks]
        return [self._finish(event) for event in ended if not event.is_flicker()]

    def _finish(self, event: OpenEvent) -> Event:
        stem = f"{FOLDER}/{self._name}/{event.track}"
        thumbnail, clip = f"{stem}.jpg", f"{stem}.mp4" if self._clips else None
        with atomic(self._out / thumbnail) as draft:
            draft.write_bytes(event.thumbnail())
        if clip:
            # A long event has been thinned, and so plays as a time lapse.
            fps = (event.sightings - 1) / seconds if (seconds := event.seconds()) else 0
            write_clip(self._out / clip, event.close_ups, max(round(fps), _SLOWEST_CLIP))
        return _described(event, self._source, thumbnail, clip)


def unfinished(state: dict[str, Any], source: str) -> list[Event]:
    """The events in an `EventLog.state`, as far as they have come. Their thumbnails are `data:` addresses."""
    lasting = [event for each in state["open"] if not (event := OpenEvent(**each)).is_flicker()]
    return [
        _described(event, source, f"data:image/jpeg;base64,{b64encode(event.thumbnail()).decode()}", None)
        for event in nlargest(_MOST_UNFINISHED, lasting, key=lambda event: event.sightings)
    ]


def _described(event: OpenEvent, source: str, thumbnail: str, clip: str | None) -> Event:
    assert event.picture is not None
    (first, _, start_text), (last, _, end_text), seconds = event.first, event.last, event.seconds()
    seen, course = np.hsplit(np.array(event.points), 2)
    speed = _length(course) / (seconds or last - first) if last > first else event.trail
    probabilities, (width, height) = event.class_probabilities(), event.picture["frame_size"]
    return Event(
        source,
        event.track,
        _decide_class(probabilities),
        first,
        last,
        start_text,
        end_text,
        _compact(seen.round(1).tolist()),
        float(f"{speed:.4g}"),
        "px/s" if seconds else "px/frame",
        float(f"{event.best_score:.9g}"),
        thumbnail,
        clip,
        event.sightings,
        round(event.size, 1),
        width,
        height,
        _compact({name: round(share, 3) for name, share in probabilities.items()}),
    )


def _decide_class(ranked: dict[str, float]) -> str:
    first, second, *_ = *ranked.values(), 0
    return next(iter(ranked)) if first >= _SURE_ODDS * second else UNSURE


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _length(course: Array) -> float:
    corners = cv2.approxPolyDP(course.astype(np.float32), _STRAY, closed=False)
    return cv2.arcLength(corners, closed=False)
