"""`review/verdicts.db`: a log of all that was said in review, to which rows are only ever added.

It is an SQLite database, so a step is on disk whole or not at all, and several programs can write to it.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from dimspot.errors import DimspotError
from dimspot.inference.footage import Source, Stamp
from dimspot.inference.record import VERDICTS, Model
from dimspot.inference.review.boxes import Boxes

FORMAT = 1

Kind = Literal["confirmed", "rejected", "added", "removed"]
"""To remove an added target says nothing of its boxes, whereas to reject them makes them negatives."""

_TABLES = (
    "sources (id INTEGER PRIMARY KEY, about TEXT UNIQUE)",
    "steps (id INTEGER PRIMARY KEY, time TEXT, model TEXT, undoes INTEGER)",
    "verdicts (id INTEGER PRIMARY KEY, step INTEGER, source INTEGER,"
    " kind TEXT, class TEXT, predicted TEXT, boxes TEXT, replaces TEXT)",
)


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a person said of some boxes. It holds no track id, since those change from run to run."""

    kind: Kind
    class_name: str | None
    """None if it was rejected or removed."""
    predicted: str | None
    """The class that the model gave. None for an added target."""
    boxes: Boxes
    replaces: dict[int, list[int]] = field(default_factory=dict)
    """By the id of each earlier verdict on the same object, the frames in which this one replaces it."""
    id: int = 0
    step: int = 0
    """Verdicts that were given together share it, and are undone together."""


class Log:
    """The database, within one transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def steps(self, after: int) -> list[tuple[int, int | None]]:
        """The id of each later step, with that of the step which it undoes, if any."""
        return self._db.execute("SELECT id, undoes FROM steps WHERE id > ? ORDER BY id", [after]).fetchall()

    def verdicts(self, after: int) -> Iterator[tuple[int, Verdict]]:
        """The verdicts whose ids are above `after`, each behind the id of its source."""
        for key, step, source, kind, name, predicted, boxes, replaces in self._db.execute(
            "SELECT * FROM verdicts WHERE id > ? ORDER BY id", [after]
        ):
            earlier = dict(json.loads(replaces))
            yield source, Verdict(kind, name, predicted, Boxes.of(json.loads(boxes)), earlier, key, step)

    def source(self, key: int, roots: Sequence[Path]) -> Source:
        """A source as it was when it was judged."""
        about = json.loads(self._db.execute("SELECT about FROM sources WHERE id = ?", [key]).fetchone()[0])
        return Source(**about | {"stamps": [Stamp(*each) for each in about["stamps"]]}, roots=roots)

    def add_source(self, source: Source) -> int:
        """Save what the source is known by, unless that is there already, and give its id."""
        stamps = source.stamps
        if source.clip and not source.digest:  # The first release did not even record the files' sizes.
            with suppress(OSError):
                stamps = list(map(Stamp.of, source.clip.files))
        about = {"name": source.name, "kind": source.kind, "chip": source.chip, "frames": source.frames}
        text = json.dumps(about | {"stamps": stamps, "digest": source.content})
        self._db.execute("INSERT OR IGNORE INTO sources VALUES (NULL, ?)", [text])
        return self._db.execute("SELECT id FROM sources WHERE about = ?", [text]).fetchone()[0]

    def add_step(self, model: Model | None, undoes: int | None = None) -> int:
        """Begin a step, and give its id."""
        values = datetime.now(UTC).isoformat(timespec="seconds"), json.dumps(model and vars(model)), undoes
        return self._db.execute("INSERT INTO steps VALUES (NULL, ?, ?, ?)", values).lastrowid or 0

    def add_verdict(self, step: int, source: int, verdict: Verdict) -> None:
        """Add a verdict to a step."""
        lists = map(json.dumps, (verdict.boxes.table.tolist(), list(verdict.replaces.items())))
        values = step, source, verdict.kind, verdict.class_name, verdict.predicted, *lists
        self._db.execute("INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values)


@contextmanager
def transaction(folder: Path, write: bool = False) -> Iterator[Log]:
    """The folder's log. What is added is saved when the block ends well. Reading changes no file."""
    path = folder / VERDICTS
    try:
        if write:
            path.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path if write or path.exists() else ":memory:", timeout=30)) as db, db:
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise DimspotError(f"{path} has format {version}, from a newer dimspot. Upgrade dimspot.")
            if not version:
                # SQLite lets no reader wait for a writer's lock, so a reader's empty tables are its own.
                for table in _TABLES:
                    db.execute(f"CREATE {'' if write else 'TEMP'} TABLE {table}")
                if write:
                    db.execute(f"PRAGMA user_version = {FORMAT}")
            yield Log(db)
    except (sqlite3.OperationalError, OSError) as error:
        raise DimspotError(
            f"{path} cannot be used ({error}). Check that the disk has room, and that you may write there."
        ) from error
    except sqlite3.DatabaseError as error:
        raise DimspotError(f"{path} is damaged ({error}). Put back a copy of it, or move it away.") from error
