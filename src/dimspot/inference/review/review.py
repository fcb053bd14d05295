"""A `detect` folder under review, with no browser in it."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock, Timeout

from dimspot.errors import DimspotError
from dimspot.inference.footage import Source, Stamp
from dimspot.inference.record import DATABASE, LOCK, opened
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.review.exports import mark_page, write_table
from dimspot.inference.review.looks import look
from dimspot.inference.review.matching import Matches
from dimspot.inference.review.order import Order
from dimspot.inference.review.reading import Event, extent, gathered, read_folder
from dimspot.inference.review.store import Log, Verdict, transaction

_LONGEST_NAME = 60


class Review:
    """The events of a folder as they were when it was opened, and the verdicts on them.

    Each verdict is on disk when its method returns. That method gives the number of its step, for `undo`.

    Args:
        folder: An output folder of `dimspot detect`.
        footage: The folder that holds the footage now, if it has moved and not along with `folder`.
    """

    def __init__(self, folder: str | os.PathLike[str], footage: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder).expanduser()
        given = [Path(footage).expanduser().absolute()] if footage else []
        self._roots = [*given, self.folder.resolve(), *self.folder.resolve().parents, Path.cwd()]
        self._record_stamp = self._stamp_record()
        results = read_folder(self.folder, self._roots)
        found, self._extent, self._latest_extent = results.found, results.extent, results.extent
        self.model = results.model
        """What made the events, or None in a folder from before that was recorded."""
        self.events = [event for each in found for event in each.events]
        """All that the model found, source by source."""
        self._matches = {each.source: Matches(each) for each in found}
        self.detected = frozenset(self._matches)
        """The sources of the folder's results. Any other of `sources` is known only from its verdicts."""
        self._lookup: dict[object, list[Source]] = {}
        for source in self._matches:
            self._index(source)
        self._stored: dict[int, Source] = {}  # Each source of the log, as the folder has it now.
        self._first_names: dict[Source, str] = {}
        self._steps: dict[int, set[Source]] = {}  # Those that stand, with the sources that they judge.
        self._undone: set[int] = set()
        self._last_step = self._last_verdict = 0
        self.refresh()

    @property
    def sources(self) -> list[Source]:
        """Those of the folder's results, and then those that were judged but are no longer among them."""
        return list(self._matches)

    @property
    def classes(self) -> list[str]:
        """The model's classes, and then those that reviewers have given, in the order of their first use."""
        known = self.model.classes if self.model else sorted(self._detected_classes)
        given = sorted((v for each in self._matches.values() for v in each.standing), key=lambda v: v.id)
        return list(dict.fromkeys([*known, *(each.class_name for each in given if each.class_name)]))

    @cached_property
    def _detected_classes(self) -> set[str]:
        return {event.class_name for event in self.events}

    @cached_property
    def _order(self) -> Order:
        return Order(self.events, partial(look, self.folder))

    def queue(self, skip: Collection[Event] = ()) -> Iterator[list[Event]]:
        """The unjudged events in groups of look-alikes, the most doubtful first.

        Each group is made when it is asked for, so verdicts may be given along the way.

        Args:
            skip: Events to leave out.
        """
        return self._order.groups(lambda event: event not in skip and not self.verdict(event))

    def verdict(self, event: Event) -> Verdict | None:
        """What was said of the event, or in an earlier run of the object at its place and time."""
        return self._matches[event.source].verdicts.get(event)

    def verdicts(self) -> dict[Event, Verdict]:
        """Each judged event. Added targets, and objects that only an earlier run found, have no `score`."""
        return {event: v for each in self._matches.values() for event, v in each.verdicts.items()}

    def matches(self, source: Source) -> Matches:
        """A source's detections and verdicts, as tables."""
        return self._matches[source]

    def first_name(self, source: Source) -> str:
        """The name that a source had at its first verdict. A later `detect` may have been given another."""
        return self._first_names.get(source, source.name)

    def confirm(self, events: Iterable[Event], name: str | None = None) -> int:
        """Say that the events are real targets.

        Args:
            events: One or more, such as a group from `queue`.
            name: Their class, which may be a new one. By default, each keeps the class that the model gave.
        """
        name = None if name is None else self._class_name(name)
        return self._save(
            (e.source, Verdict("added", name or e.class_name, None, e.boxes))
            if e.added
            else (e.source, Verdict("confirmed", name or e.class_name, e.class_name, e.boxes))
            for e in events
        )

    def reject(self, events: Iterable[Event]) -> int:
        """Say that the events are no targets. An added target is only removed."""
        return self._save(
            (e.source, Verdict("removed" if e.added else "rejected", None, e.class_name, e.boxes))
            for e in events
        )

    def add(self, source: Source, boxes: Mapping[int, Sequence[float]], name: str) -> int:
        """Add a target that the model missed.

        Args:
            source: One of `sources`.
            boxes: Its x, y, w, h in pixels, by the frame's number.
            name: Its class.
        """
        own = Boxes.of([[frame, *box] for frame, box in sorted(boxes.items())])
        if not (len(own) and np.isfinite(own.table).all() and (own.table[:, 3:] > 0).all()):
            raise DimspotError(
                "A target needs a box in at least one frame, with a width and a height above 0."
            )
        if not 0 <= min(boxes) <= max(boxes) < source.length:
            raise DimspotError(f"{source.name} has only the frames 0 to {source.length - 1}.")
        return self._save([(source, Verdict("added", self._class_name(name), None, own))])

    def undo(self, step: int | None = None) -> int | None:
        """Take back a step, by default the latest that stands. Gives its number, or None if there is none."""
        with transaction(self.folder, write=True) as log:
            self._read(log)
            step = max(self._steps, default=None) if step is None else step
            if step not in self._steps:
                return None
            log.add_step(self.model, undoes=step)
        self.refresh()
        return step

    def refresh(self) -> None:
        """Take in the verdicts that other programs have given since."""
        with transaction(self.folder) as log:
            self._read(log)

    def change(self) -> Literal["added", "replaced"] | None:
        """Whether `detect` has added results since the folder was opened, or has replaced any."""
        if (stamp := self._stamp_record()) and stamp != self._record_stamp:
            with opened(self.folder) as record:
                self._record_stamp, self._latest_extent = stamp, extent(record)
        if self._latest_extent == self._extent:
            return None
        return "added" if self._extent and self._extent.keys() <= self._latest_extent.keys() else "replaced"

    def _stamp_record(self) -> Stamp | None:
        return Stamp.of(file) if (file := self.folder / DATABASE).is_file() else None

    def export(self) -> None:
        """Write `review/verdicts.csv`, and mark the verdicts in `index.html` unless `detect` is at work."""
        write_table(self.folder, verdicts := self.verdicts())
        if self._extent:
            with (
                suppress(Timeout),
                FileLock(self.folder / LOCK, blocking=False),
                opened(self.folder) as record,
            ):
                if self.change() != "replaced":
                    mark_page(self.folder, record, verdicts)

    def _class_name(self, text: str) -> str:
        """As it is already spelt, so that "Bird" makes no second class beside "bird"."""
        name = " ".join(text.split())
        if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
            raise DimspotError(f"A class needs a name of 1 to {_LONGEST_NAME} printable characters.")
        return next((known for known in self.classes if known.casefold() == name.casefold()), name)

    def _save(self, verdicts: Iterable[tuple[Source, Verdict]]) -> int:
        by_source: dict[Source, list[Verdict]] = {}
        for source, verdict in verdicts:
            by_source.setdefault(source, []).append(verdict)
        if not by_source:
            raise DimspotError("A verdict needs at least one event.")
        with transaction(self.folder, write=True) as log:
            self._read(log)
            step = log.add_step(self.model)
            for source, own in by_source.items():
                key = log.add_source(source)
                for verdict in self._matches[source].with_replaced(own):
                    log.add_verdict(step, key, verdict)
        self.refresh()
        return step

    def _read(self, log: Log) -> None:
        changed: dict[Source, list[Verdict]] = {}
        for key, verdict in log.verdicts(after=self._last_verdict):
            if key not in self._stored:
                self._stored[key] = self._current(stored := log.source(key, self._roots))
                self._first_names.setdefault(self._stored[key], stored.name)
            changed.setdefault(self._stored[key], []).append(verdict)
            self._steps.setdefault(verdict.step, set()).add(self._stored[key])
            self._last_verdict = verdict.id
        for step, undone in log.steps(after=self._last_step):
            self._last_step = step
            if undone:
                self._undone.add(undone)
                changed = {source: [] for source in self._steps.pop(undone, ())} | changed
        for source, new in changed.items():
            self._matches[source].update(new, self._undone)

    def _current(self, stored: Source) -> Source:
        """The folder's source with the same footage. If there is none, `stored` joins the sources."""
        candidates = chain.from_iterable(
            self._lookup.get(key, ()) for key in _lookup_keys(stored, by_size=True)
        )
        if same := next((source for source in candidates if source.continues(stored)), None):
            return same
        self._matches[stored] = Matches(gathered(stored, (), ()))
        self._index(stored)
        return stored

    def _index(self, source: Source) -> None:
        # Thousands of stills can share a size, so it is used only where no digest can be looked up.
        for key in _lookup_keys(source, by_size=not source.digest or source.kind == "sequence"):
            self._lookup.setdefault(key, []).append(source)


def _lookup_keys(source: Source, by_size: bool) -> list[object]:
    """What a source may share with its later self. The path is first, or a copy could take its verdicts."""
    first = source.stamps[0] if source.stamps else None
    keys = first and first.path, source.name, source.digest, by_size and first and first.size
    return [(at, key) for at, key in enumerate(keys) if key]
