"""What a run does to each source."""

import hashlib
import re
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event

from dimspot.detector import Detector
from dimspot.errors import DimspotError, suggest
from dimspot.inference.tracks import Tracker
from dimspot.io.files import file_hash
from dimspot.io.regions import Regions

OUTPUTS = ("masks", "maps", "overlay", "coco", "clips", "ades")
# Python alone would take a bare date for midnight, and 21.30 for 0.3 seconds past 21:00.
_HAS_MINUTES = re.compile(r"\d{4}-?\d\d-?\d\d\D\d\d:?\d\d")


class Stopped(Exception):
    """Ends the work on a file, once its job has been told to stop."""


@dataclass(frozen=True, eq=False)
class Job:
    """See `detect_files` for the meaning of each field."""

    detector: Detector
    tracker: Callable[[], Tracker]
    min_track: int
    ignore: Regions
    start: datetime | None
    threads: int
    save: frozenset[str] = frozenset()
    stop: Event = field(default_factory=Event)

    def fingerprint(self) -> str:
        """A digest of the model and the settings. Results with another digest are replaced.

        dimspot's own version is left out, or an upgrade would delete results whose footage is gone.
        """
        detector, tracker = self.detector, self.tracker()
        settings = (
            # Nothing tells whether a detector of the caller's own making has changed.
            detector.identity or uuid.uuid4(),
            detector.min_score,
            detector.classes,
            type(tracker).__qualname__,
            vars(tracker),
            self.min_track,
            sorted(self.ignore.rectangles),
            sorted(map(file_hash, self.ignore.masks)),
            sorted(self.save),
        )
        return hashlib.sha256(repr(settings).encode()).hexdigest()


def chosen_outputs(save: str | Iterable[str]) -> frozenset[str]:
    """The words of "masks,maps" or ["masks", "maps"], checked."""
    words = (save if isinstance(save, str) else ",".join(save)).replace(",", " ").lower().split()
    for word in words:
        if word not in OUTPUTS:
            raise DimspotError(f"Cannot save '{word}'. {suggest(word, OUTPUTS)}")
    return frozenset(words)


def start_time(start: str | datetime | None) -> datetime | None:
    """A moment in UTC. As in ISO 8601, one that names no zone is in this machine's local time."""
    if not isinstance(start, str):
        return start and start.astimezone(UTC)
    text = re.sub(r"\s*(UTC?|GMT)$", "Z", start.strip().upper())
    if _HAS_MINUTES.match(text):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(text).astimezone(UTC)
    raise DimspotError(
        f"Cannot read the start '{start}'. Give it as a date and a time, "
        "such as 2025-03-14T21:30:00Z or 2025-03-14T22:30:00+01:00."
    )
