"""An output folder's record: what was found in each source, how far it was read, and which files are ours.

It is an SQLite database, so that a step is saved whole or not at all, whatever stops the program. The tables
that users read are made from it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dimspot.errors import DimspotError
from dimspot.io.clips import DETECT_MARKER
from dimspot.io.files import write_json

FORMAT = 2
"""It covers the checkpoints too, since a later release carries on from them."""
MARKER = DETECT_MARKER
"""It gives the folder's format. In format 1 it was the whole record."""
WORK = ".dimspot-detect"
"""The folder of the database, the lock and the outputs that are not yet in their places."""
DATABASE = f"{WORK}/record.db"
LOCK, MODELS = f"{WORK}/lock", f"{WORK}/models"
VERDICTS = "review/verdicts.db"
"""What `dimspot review` keeps. `detect` never changes it."""
FOLDER_ITSELF = 0
"""The owner of the outputs that cover all sources."""
DIGESTS = "digests"
"""The kind of row that holds the `content_digest` of a source that is done. Earlier folders have none."""
BOOKMARKS = "bookmarks"
"""The kind of row that holds each checkpoint's place in its video, from which a review reads it quickly."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT);
CREATE TABLE IF NOT EXISTS models (run INTEGER PRIMARY KEY, about TEXT);
CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY AUTOINCREMENT, about TEXT, progress TEXT);
CREATE TABLE IF NOT EXISTS rows (source INTEGER, tail INTEGER, kind TEXT, data TEXT);
CREATE TABLE IF NOT EXISTS files (source INTEGER, tail INTEGER, name TEXT, digest TEXT, placed INTEGER);
CREATE INDEX IF NOT EXISTS rows_of_source ON rows (source, kind);
CREATE INDEX IF NOT EXISTS files_of_source ON files (source, placed);
CREATE INDEX IF NOT EXISTS files_by_name ON files (name);
"""


@dataclass
class Progress:
    """The part of a source's entry that changes as the work goes on."""

    order: int = 0
    """Its place in the tables."""
    checkpoint: dict[str, Any] | None = None
    """Where to carry on. The rows and files that came after the last checkpoint are its tail."""
    done: bool = False
    shown: bool = False
    """Whether its results are in the folder's outputs. They wait while they would replace others."""
    counts: dict[str, int] = field(default_factory=dict)
    """Of frames, detections, events and dropped frames."""
    columns: list[str] = field(default_factory=list)
    """The optional columns of `detections.csv` that it fills."""
    failures: list[list[Any]] = field(default_factory=list)
    """The fields of each `Failure`."""


@dataclass(eq=False)
class Entry:
    """One still image, video, sequence or live source."""

    run: int
    """Entries of one run were made with the same model and settings."""
    source: str
    """As `names.source_name` gives it."""
    files: list[list[Any]]
    """For each: its full path with any chip, its size, and its time of change. A live source has none."""
    start: str | None
    clip_name: str | None
    image_names: dict[str, str]
    """As in `names.Names`."""
    replaces: list[int] = field(default_factory=list)
    """The entries that go once this one is shown."""
    progress: Progress = field(default_factory=Progress)
    id: int = 0

    @property
    def live(self) -> bool:
        """Whether it holds frames of a camera, which cannot be read again."""
        return bool(self.progress.checkpoint and self.progress.checkpoint.get("position"))


@dataclass(frozen=True)
class Model:
    """The detector of a run."""

    name: str
    classes: list[str]
    min_score: float
    model: str | None = None
    """What `dimspot.load` was given: a name, an address, or a file's full path. None if it was not used."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The keywords that went with it."""
    copy: str | None = None
    """The path from the folder to its copy of the model's file. A built-in detector has none."""


class Record:
    """The open database. Changes are saved when a `with record.step():` block ends well."""

    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(folder / DATABASE, timeout=30)

    def detach(self) -> None:
        """Go on with a temporary copy, so that reading neither holds up a run nor sees it half done."""
        with closing(self._db) as original:
            self._db = sqlite3.connect("")
            original.backup(self._db)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def step(self) -> sqlite3.Connection:
        return self._db

    def prepare(self, folder: Path) -> None:
        """Make the tables, and take over a record of format 1."""
        self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
        marker = _marker(folder)
        if marker.get("format") == 1 and not self.entries():
            # Run 0 matches no settings, so these results stay until there are new ones.
            entry = Entry(0, "", [], None, None, {}, progress=Progress(done=True, shown=True))
            with self.step():
                self.add(entry)
                for name, digest in marker["files"].items():
                    self.add_files(entry.id if "/" in name else FOLDER_ITSELF, {name: digest}, placed=True)

    def runs(self, fingerprint: str) -> set[int]:
        return {
            run for (run,) in self._db.execute("SELECT id FROM runs WHERE fingerprint = ?", [fingerprint])
        }

    def add_run(self, fingerprint: str) -> int:
        with self.step():
            return self._db.execute("INSERT INTO runs VALUES (NULL, ?)", [fingerprint]).lastrowid or 0

    def set_model(self, run: int, model: Model) -> None:
        with self.step():
            self._db.execute("REPLACE INTO models VALUES (?, ?)", (run, json.dumps(vars(model), default=str)))

    def model(self, run: int) -> Model | None:
        row = self._db.execute("SELECT about FROM models WHERE run = ?", [run]).fetchone()
        model = row and Model(**json.loads(row[0]))
        return replace(model, copy=None) if model and not _inside([model.copy or ""]) else model

    def entries(self) -> dict[int, Entry]:
        return {
            key: Entry(**json.loads(about), progress=Progress(**json.loads(progress)), id=key)
            for key, about, progress in self._db.execute("SELECT * FROM sources")
        }

    def add(self, entry: Entry) -> None:
        """Save a new entry, which gets its `id`, or all of a changed one."""
        about = {key: value for key, value in vars(entry).items() if key not in ("progress", "id")}
        values = entry.id or None, json.dumps(about), json.dumps(vars(entry.progress))
        entry.id = self._db.execute("REPLACE INTO sources VALUES (?, ?, ?)", values).lastrowid or 0

    def save_progress(self, entries: Iterable[Entry]) -> None:
        values = ((json.dumps(vars(entry.progress)), entry.id) for entry in entries)
        self._db.executemany("UPDATE sources SET progress = ? WHERE id = ?", values)

    def remove(self, entry: Entry, tail_only: bool = False) -> None:
        """Forget an entry's results. Those of its files that are in their places become orphans."""
        where = "WHERE source = ? AND tail >= ?", (entry.id, tail_only)
        self._db.execute(f"DELETE FROM rows {where[0]}", where[1])
        if not entry.progress.shown:  # A file of the same name and content in the folder is another's.
            self._db.execute(f"DELETE FROM files {where[0]}", where[1])
        self._db.execute(f"UPDATE files SET source = NULL {where[0]}", where[1])
        if not tail_only:
            self._db.execute("DELETE FROM sources WHERE id = ?", [entry.id])

    def add_rows(self, source: int, kind: str, rows: list[Any], tail: bool) -> None:
        self._db.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (source, tail, kind, json.dumps(rows)))

    def rows(self, source: int, kind: str) -> Iterator[Any]:
        query = "SELECT data FROM rows WHERE source = ? AND kind = ? ORDER BY rowid"
        return (row for (data,) in self._db.execute(query, (source, kind)) for row in json.loads(data))

    def add_files(
        self, source: int, digests: Mapping[str, str], tail: bool = False, placed: bool = False
    ) -> None:
        """Claim files, by their paths from the output folder. This comes before they are put there."""
        values = ((source, tail, json.dumps(name), digest, placed) for name, digest in digests.items())
        self._db.executemany("INSERT INTO files VALUES (?, ?, ?, ?, ?)", values)

    def files(self, source: int | None, placed: bool | None = None) -> list[str]:
        """The names of a source's files, or with None those of the orphans."""
        query = "SELECT DISTINCT name FROM files WHERE source IS ? AND placed = coalesce(?, placed)"
        return _inside(json.loads(name) for (name,) in self._db.execute(query, (source, placed)))

    def all_files(self) -> list[str]:
        return _inside(json.loads(name) for (name,) in self._db.execute("SELECT DISTINCT name FROM files"))

    def digests(self, name: str, orphans: bool = False) -> set[str]:
        """The contents with which a file is ours."""
        query = "SELECT digest FROM files WHERE name = ? AND (source IS NULL OR NOT ?)"
        return {digest for (digest,) in self._db.execute(query, (json.dumps(name), orphans))}

    def mark_placed(self, source: int) -> None:
        self._db.execute("UPDATE files SET placed = 1 WHERE source = ? AND placed = 0", [source])

    def claim(self, name: str, digests: Iterable[str]) -> None:
        """Set the contents that one of the folder's own files may have."""
        self._db.execute("DELETE FROM files WHERE source = ? AND name = ?", (FOLDER_ITSELF, json.dumps(name)))
        for digest in digests:
            self.add_files(FOLDER_ITSELF, {name: digest}, placed=True)

    def forget_orphans(self) -> None:
        self._db.execute("DELETE FROM files WHERE source IS NULL")


@contextmanager
def opened(folder: Path) -> Iterator[Record]:
    """The folder's record, whose errors become ones that a user can act on."""
    try:
        with closing(Record(folder)) as record:
            yield record
    except sqlite3.OperationalError as error:
        raise unwritable(folder, error) from error
    except sqlite3.DatabaseError as error:
        raise DimspotError(
            f"{folder / DATABASE} is damaged ({error}). Choose another output folder."
        ) from error


def unwritable(folder: Path, cause: object) -> DimspotError:
    return DimspotError(
        f"{folder}: the results cannot be saved ({cause}). If the disk is full, make room. "
        "The finished work is kept, and the same command carries on from there."
    )


def mark(folder: Path) -> None:
    """Say which format the folder has, so that an older dimspot leaves it alone."""
    if _marker(folder).get("format") != FORMAT:
        write_json(folder / MARKER, {"format": FORMAT})


def recorded(folder: Path) -> set[Path]:
    """The files that `detect` has written in `folder`."""
    marker = _marker(folder)
    if marker.get("format") != FORMAT or not (folder / DATABASE).is_file():
        return {folder / name for name in _inside(marker.get("files", ()))}
    with opened(folder) as record:
        return {folder / name for name in record.all_files()}


def detected_sources(folder: Path) -> dict[str, str]:
    """Each file that was read in full, as the table spells it, with its mask or folder of masks."""
    marker = _marker(folder)
    sources = marker.get("sources", {})
    if marker.get("format") == FORMAT and (folder / DATABASE).is_file():
        with opened(folder) as record:
            entries = sorted(record.entries().values(), key=lambda entry: entry.progress.order)
        for entry in (
            entry for entry in entries if entry.run and entry.progress.shown and entry.progress.done
        ):
            masks = {source: f"{stem}.png" for source, stem in entry.image_names.items()}
            failed = {path for path, *_ in entry.progress.failures}
            # A reader names the file, and not its chip.
            own = (masks or {entry.source: str(entry.clip_name)}).items()
            sources |= {
                name: mask for name, mask in own if failed.isdisjoint((name, name.rpartition("[")[0]))
            }
    return {
        source.encode(errors="backslashreplace").decode(): name
        for source, name in sources.items()
        if _inside([name])
    }


def _inside(names: Iterable[str]) -> list[str]:
    """A record may come from anywhere, and must reach nothing outside its folder."""
    return [name for name in names if not Path(name).anchor and ".." not in Path(name).parts]


def _marker(folder: Path) -> dict[str, Any]:
    path = folder / MARKER
    if not path.is_file():
        return {}
    try:
        marker = json.loads(path.read_bytes())
        if (version := marker["format"]) > FORMAT:
            raise DimspotError(f"{path} has format {version}, from a newer dimspot. Upgrade dimspot.")
        lists = ("files", "sources") if version == 1 else ()
        return {"format": version} | {key: {k: str(v) for k, v in marker[key].items()} for key in lists}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DimspotError(f"{path}, the record of an earlier run, is damaged. Delete it.") from error
