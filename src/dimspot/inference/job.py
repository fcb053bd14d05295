"""What a run does to each source."""

import hashlib
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from dimspot.detector import Detector
from dimspot.errors import DimspotError, suggest
from dimspot.inference.tracks import Tracker
from dimspot.io.files import file_hash
from dimspot.io.regions import Regions

OUTPUTS = ("masks", "maps", "overlay", "coco", "clips", "ades")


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
        """The same for two jobs only if they make the same outputs of any source."""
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
        digest = hashlib.sha256(repr(settings).encode())
        for module in sorted(Path(__file__).parents[1].rglob("*.py")):  # An upgrade may find other things.
            digest.update(module.read_bytes())
        return digest.hexdigest()


def chosen_outputs(save: str | Iterable[str]) -> frozenset[str]:
    """The words of "masks,maps" or ["masks", "maps"], checked."""
    words = (save if isinstance(save, str) else ",".join(save)).replace(",", " ").lower().split()
    for word in words:
        if word not in OUTPUTS:
            raise DimspotError(f"Cannot save '{word}'. {suggest(word, OUTPUTS)}")
    return frozenset(words)


def start_time(start: str | datetime | None) -> datetime | None:
    """A moment in UTC. As in ISO 8601, one that names no zone is in this machine's local time."""
    try:
        moment = datetime.fromisoformat(start.strip().upper()) if isinstance(start, str) else start
    except ValueError:
        raise DimspotError(
            f"Cannot read the start '{start}'. Give it as 2025-03-14T21:30:00Z or 2025-03-14T22:30:00+01:00."
        ) from None
    return moment.astimezone(UTC) if moment else None
