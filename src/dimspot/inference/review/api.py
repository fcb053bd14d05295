"""What the page may ask for. Each public method of `Api` is one address, and its arguments are checked."""

import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import RLock
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt, validate_call

from dimspot.errors import DimspotError
from dimspot.inference.footage import Source
from dimspot.inference.record import VERDICTS
from dimspot.inference.review import pictures
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.review.following import follow
from dimspot.inference.review.frames import Frames
from dimspot.inference.review.looks import close_up, stored_file
from dimspot.inference.review.matching import Matches
from dimspot.inference.review.reading import Event
from dimspot.inference.review.review import Review
from dimspot.io.clips import Clip

Json = dict[str, Any]
Pixels = Annotated[float, Field(gt=-1e6, lt=1e6)]
Number = Annotated[int, Field(ge=0, lt=2**31)]
Box = tuple[Pixels, Pixels, Pixels, Pixels]

_GROUPS_AHEAD = 2
"""The page loads the next group's pictures while a person looks at this one."""
_LISTED = 100
_PATH_POINTS = 64
_TILE_SIDE = 160
_RELOAD_SHARE = 0.1
"""The most of the time that may go into reading a folder again, while `detect` keeps adding to it."""


class Api:
    """One folder's review, for any number of tabs. Events and sources are named by their keys."""

    def __init__(self, folder: Path, footage: Path | None = None) -> None:
        self._folder, self._footage, self._lock = folder, footage, RLock()
        self._load()

    def _load(self) -> None:
        began = time.monotonic()
        self._review = review = Review(self._folder, self._footage)
        self._events = {event.key: event for event in review.events}
        self._sources = {source.key: source for source in review.sources}
        self._frames = lru_cache(maxsize=2)(self._open)
        self._reload_after = time.monotonic() + (time.monotonic() - began) / _RELOAD_SHARE

    def _refresh(self) -> None:
        change = self._review.change()
        if change == "replaced" or (change and time.monotonic() > self._reload_after):
            self._load()
        self._review.refresh()

    def _event(self, key: str) -> Event:
        with self._lock:
            undetected = (
                (each for each in self._review.verdicts() if each.score is None)
                if key not in self._events
                else ()
            )
            if event := self._events.get(key) or next((each for each in undetected if each.key == key), None):
                return event
        raise DimspotError("That event has been replaced since the page showed it. Nothing was saved.")

    def _source(self, key: str) -> Source:
        with self._lock:
            if source := self._sources.get(key) or next(
                (s for s in self._review.sources if s.key == key), None
            ):
                return source
        raise DimspotError("That source has been replaced since the page showed it. Choose it again.")

    def _open(self, source: Source) -> Frames:
        if source.clip is None:
            raise DimspotError(_absence(source))
        return Frames(source.clip, source.bookmarks)

    def _state(self) -> Json:
        verdicts = self._review.verdicts()
        kinds = [verdict.kind for event, verdict in verdicts.items() if event.score is not None]
        return {
            "folder": str(self._folder),
            "classes": self._review.classes,
            "events": len(self._review.events),
            "confirmed": len(kinds) - kinds.count("rejected"),
            "rejected": kinds.count("rejected"),
            "added": sum(event.added for event in verdicts),
        }

    def _described(self, events: Sequence[Event]) -> list[Json]:
        return [
            {
                "key": event.key,
                "source": event.source.key,
                "sourceName": event.source.name,
                "name": event.class_name,
                "probability": event.class_probability,
                "score": event.score,
                "added": event.added,
                "track": event.row.get("track"),
                "time": event.row.get("start_time"),
                "first": int(event.boxes.table[0, 0]),
                "last": int(event.boxes.table[-1, 0]),
                "verdict": (verdict := self._review.verdict(event)) and [verdict.kind, verdict.class_name],
            }
            for event in events
        ]

    def export(self) -> None:
        """Bring the table of verdicts and the page of events up to date. It has no address."""
        with self._lock:
            self._refresh()
            if (self._folder / VERDICTS).exists():
                self._review.export()

    @validate_call
    def queue(self, skip: list[str]) -> Json:
        """The progress, and the next groups to judge, less the events that this tab has skipped."""
        with self._lock:
            self._refresh()
            skipped = {self._events[key] for key in skip if key in self._events}
            groups = islice(self._review.queue(skipped), _GROUPS_AHEAD)
            return {"state": self._state(), "groups": list(map(self._described, groups))}

    @validate_call
    def confirm(self, events: list[str], name: str | None = None) -> Json:
        """Confirm events, or with `name` rename them."""
        with self._lock:
            return {"step": self._review.confirm([self._event(key) for key in events], name)}

    @validate_call
    def reject(self, events: list[str]) -> Json:
        """Reject events."""
        with self._lock:
            return {"step": self._review.reject([self._event(key) for key in events])}

    @validate_call
    def add(self, source: str, boxes: dict[Number, Box], name: str) -> Json:
        """Add a missed target."""
        with self._lock:
            return {"step": self._review.add(self._source(source), boxes, name)}

    @validate_call
    def undo(self, step: Number | None = None) -> Json:
        """Take back a step, and give the detected events that it had judged."""
        with self._lock:
            self._refresh()
            before = self._review.verdicts()
            step = self._review.undo(step)
            freed = [
                event for event, verdict in before.items() if verdict.step == step and event.score is not None
            ]
            return {"state": self._state(), "step": step, "group": self._described(freed)}

    @validate_call
    def judged(self, start: NonNegativeInt = 0) -> Json:
        """Some of the judged events, the latest first."""
        with self._lock:
            self._refresh()
            verdicts = self._review.verdicts()
            latest = sorted(verdicts, key=lambda event: -verdicts[event].id)
            listed = self._described(latest[start : start + _LISTED])
            return {"state": self._state(), "events": listed, "total": len(latest)}

    @validate_call
    def sources(self, search: str = "", near: str | None = None) -> Json:
        """Of the sources whose names hold `search`, the first, or those on both sides of `near`."""
        with self._lock:
            self._refresh()
            chosen = [each for each in self._review.sources if search.casefold() in each.name.casefold()]
            start = max(next((at for at, each in enumerate(chosen) if each.key == near), 0) - _LISTED // 2, 0)
            listed = [
                {"key": each.key, "name": each.name, "events": len(self._review.matches(each).found.events)}
                for each in chosen[start : start + _LISTED]
            ]
            return {"state": self._state(), "sources": listed, "total": len(chosen)}

    @validate_call
    def loop(self, event: str) -> Json:
        """An event's `pictures.loop` and path. Without its footage, what the folder has stored of it."""
        own = self._event(event)
        source, boxes = own.source, own.boxes
        middle = boxes.frames[len(boxes) // 2] if own.best_frame is None else own.best_frame
        if source.clip and (shown := pictures.loop(self._frames(source), boxes, middle)):
            path = boxes.centres[:: -(-len(boxes) // _PATH_POINTS)]
            return shown | {"path": path.round(1).tolist(), "fps": source.clip.fps()}
        file = stored_file(self._folder, own, "clip")
        stored = file and pictures.stored_loop(Frames(Clip(file.name, (file,), "video")))
        has_thumbnail = bool(stored_file(self._folder, own, "thumbnail"))
        return (stored or {"frames": []}) | {"absence": _absence(source), "thumbnail": has_thumbnail}

    @validate_call
    def thumbnail(self, event: str) -> bytes | None:
        """An event's stored JPEG."""
        file = stored_file(self._folder, self._event(event), "thumbnail")
        return file.read_bytes() if file else None

    @validate_call
    def tile(self, event: str) -> bytes | None:
        """An event's close-up, as a JPEG."""
        square = close_up(self._folder, self._event(event))
        return None if square is None else pictures.encoded(square, _TILE_SIDE, ".jpg")

    @validate_call
    def frame(self, source: str, number: Number) -> Json:
        """A `pictures.whole_frame` with its boxes, and the `length` of its source."""
        own = self._source(source)
        pixels = self._frames(own).get(number)
        if pixels is None:
            return {"length": own.length, "absence": f"Frame {number} cannot be read."}
        with self._lock:
            boxes = _boxes_in(self._review.matches(own), number)
        return pictures.whole_frame(pixels) | {"length": own.length, "boxes": boxes}

    @validate_call
    def follow(
        self,
        source: str,
        number: Number,
        place: tuple[Pixels, Pixels] | Box,
        slack: Annotated[float, Field(ge=1, le=100)],
    ) -> Json:
        """The boxes of a target that was pointed out, and a `pictures.strip` of them. Nothing is saved."""
        frames = self._frames(self._source(source))
        boxes = follow(frames, number, place, slack)
        return {
            "boxes": boxes,
            "strip": pictures.strip(frames, Boxes.of([[at, *box] for at, box in boxes.items()])),
        }


def _boxes_in(matches: Matches, number: int) -> list[Json]:
    found = matches.found
    rows = np.flatnonzero((found.boxes.table[:, 0] == number) & matches.unjudged)
    boxes = [
        {"box": found.boxes.table[at, 1:].tolist(), "kind": "unjudged", "name": found.classes[at]}
        for at in rows
    ]
    for verdict in matches.standing:
        if verdict.boxes.table[0, 0] <= number <= verdict.boxes.table[-1, 0]:
            own = verdict.boxes.table[verdict.boxes.table[:, 0] == number, 1:].tolist()
            boxes += [{"box": box, "kind": verdict.kind, "name": verdict.class_name} for box in own]
    return boxes


def _absence(source: Source) -> str:
    if source.kind == "live":
        return "This came from a live stream, whose frames were not kept."
    return (
        f"The footage at {source.stamps[0].path} has moved or changed, or cannot be read. "
        "If it has moved, run dimspot review with --footage and the folder that holds it now."
    )
