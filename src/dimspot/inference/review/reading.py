"""Reading the sources, detections and events of a `detect` folder, of any format."""

import csv
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.inference.events import UNSURE
from dimspot.inference.footage import Source, Stamp, split_chip
from dimspot.inference.record import (
    BOOKMARKS,
    DATABASE,
    DIGESTS,
    MARKER,
    Entry,
    Model,
    Record,
    detected_sources,
    opened,
)
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.tables import TABLE, TRACKS, Row
from dimspot.inference.tracks import CONFIRMED
from dimspot.io.cells import plain_text
from dimspot.io.clips import VIDEO_SUFFIXES, natural_key
from dimspot.io.images import has_suffix


@dataclass(frozen=True, eq=False)
class Event:
    """One thing to judge: an event of `tracks.csv`, a detection in a still image, or an added target."""

    source: Source
    boxes: Boxes
    """In the order of their frames."""
    class_name: str
    """The model's likeliest, also where `tracks.csv` says "unsure"."""
    score: float | None = None
    """The best of its detections. None if the model did not find it."""
    class_probability: float = 1.0
    best_frame: int | None = None
    """The frame with that score."""
    row: Mapping[str, Any] = field(default_factory=dict)
    """Its row of `tracks.csv`, if it has one."""
    added: bool = False
    """Whether a reviewer pointed it out."""

    @cached_property
    def key(self) -> str:
        """Names it for as long as its source and its boxes stay the same."""
        about = self.source.key, self.class_name, self.score
        return hashlib.sha256(ascii(about).encode() + self.boxes.table.tobytes()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Found:
    """All N detections of one source, and its events."""

    source: Source
    boxes: Boxes
    scores: Array
    classes: Array
    owners: Array
    """(N,) the index of each one's event, or -1 for a flicker."""
    events: list[Event]


@dataclass(frozen=True)
class Results:
    """All that a folder showed at one moment."""

    found: list[Found]
    model: Model | None = None
    extent: dict[int, int] = field(default_factory=dict)
    """As `extent` gives it."""


def read_folder(folder: Path, roots: Sequence[Path]) -> Results:
    """The results that `folder` shows. `roots` are the folders in which to look for moved footage."""
    if not (folder / MARKER).is_file():
        raise DimspotError(
            f"{folder} holds no results of `dimspot detect`. Give the folder that followed its --out."
        )
    sources = detected_sources(folder)  # It also refuses a folder from a newer dimspot.
    if (folder / DATABASE).is_file():
        with opened(folder) as record:
            record.detach()
            if entries := _shown(record):
                found = [_from_record(record, entry, roots) for entry in entries]
                return Results(found, record.model(entries[0].run), extent(record))
    return Results(list(_from_table(folder / TABLE, sources, roots)))


def extent(record: Record) -> dict[int, int]:
    """The number of detections that each shown entry has, by its id."""
    return {entry.id: entry.progress.counts.get("detections", 0) for entry in _shown(record)}


def _shown(record: Record) -> list[Entry]:
    """The entries whose results are in the folder's tables, in order."""
    shown = (entry for entry in record.entries().values() if entry.run and entry.progress.shown)
    return sorted(shown, key=lambda entry: entry.progress.order)


def _from_record(record: Record, entry: Entry, roots: Sequence[Path]) -> Found:
    frames = entry.progress.counts.get("frames", 0)
    if entry.files:
        paths, chips = zip(*(split_chip(path) for path, *_ in entry.files), strict=True)
        given = tuple(split_chip(name)[0] for name in entry.image_names or [entry.source])
        # A link into a cache, such as DVC's, leads to a file whose name does not say its format.
        paths = paths if Path(paths[0]).suffix == Path(given[0]).suffix else given
        stamps = [Stamp(path, *rest) for path, (_, *rest) in zip(paths, entry.files, strict=True)]
        digest = next(record.rows(entry.id, DIGESTS), None)
        source = Source(
            entry.source,
            _kind(stamps, bool(entry.clip_name)),
            chips[0],
            stamps,
            digest,
            frames,
            roots,
            [*record.rows(entry.id, BOOKMARKS)],
        )
    else:
        # A camera's frames count from 0 again in a new run, which its first detection tells apart.
        first = next(record.rows(entry.id, TABLE), None)
        source = Source(
            entry.source, "live", None, (), hashlib.sha256(ascii(first).encode()).hexdigest(), frames
        )
    return gathered(source, record.rows(entry.id, TABLE), record.rows(entry.id, TRACKS))


def _kind(stamps: Sequence[Stamp], tracked: bool) -> Literal["still", "video", "sequence"]:
    return "video" if has_suffix(Path(stamps[0].path), VIDEO_SUFFIXES) else "sequence" if tracked else "still"


def _from_table(table: Path, read: Iterable[str], roots: Sequence[Path]) -> Iterator[Found]:
    """The first release kept only `detections.csv` and the names of the files."""
    rows: dict[str, list[Row]] = {name: [] for name in read}
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                numbers = {name: float(row[name]) for name in ("frame", "x", "y", "w", "h", "score")}
                own = numbers | {"class": plain_text(row["class"]), "track": int(row.get("track") or 0)}
                rows.setdefault(plain_text(row["source"]), []).append(own)
    except FileNotFoundError:
        return
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise DimspotError(
            f"{table} is not as `dimspot detect` wrote it ({error!r}). Run that again."
        ) from error
    for name, files in _clips(rows).items():
        own_rows = sorted((row for file in files for row in rows[file]), key=lambda row: row["frame"])
        stamps = list(map(Stamp, files))
        kind = _kind(stamps, any(row["track"] for row in own_rows))
        frames = max([len(files), *(int(row["frame"]) + 1 for row in own_rows)])
        yield gathered(Source(name, kind, None, stamps, None, frames, roots), own_rows, None)


def _clips(rows: Mapping[str, list[Row]]) -> dict[str, list[str]]:
    """The files of each source. A folder's images were a sequence if their rows have tracks."""
    clips, folders = {}, dict[str, list[str]]()
    for name in rows:
        if has_suffix(Path(name), VIDEO_SUFFIXES) or len({row["frame"] for row in rows[name]}) > 1:
            clips[name] = [name]
        else:
            folders.setdefault(str(Path(name).parent), []).append(name)
    for folder, names in folders.items():
        names.sort(key=natural_key)
        numbered = [(at, row) for at, name in enumerate(names) for row in rows[name]]
        if names[1:] and numbered and all(row["track"] and row["frame"] == at for at, row in numbered):
            clips[folder] = names
            continue
        for name in names:
            clips[name] = [name]
            if len({row["frame"] for _, row in numbered}) > 1 and not has_suffix(
                Path(name), (".tif", ".tiff")
            ):
                # An unreadable file has left a hole in the sequence, so its images are judged one by one.
                rows[name][:] = [row | {"frame": 0, "track": 0} for row in rows[name]]
    return clips


def gathered(source: Source, detections: Iterable[Row], tracks: Iterable[Row] | None) -> Found:
    """A source's events, from its rows of the two tables. Without `tracks`, each track that lasts is one."""
    names: list[str] = []

    def numbers() -> Iterator[tuple[Any, ...]]:
        for row in detections:
            names.append(row["class"])
            yield row["frame"], row["x"], row["y"], row["w"], row["h"], row["score"], row.get("track") or 0

    table = np.fromiter(numbers(), np.dtype((np.float64, 7)))
    boxes, scores, classes = Boxes(table[:, :5]), table[:, 5], np.array(names, np.str_)
    ids = np.arange(len(table)) if source.kind == "still" else table[:, 6].astype(int)
    order = ids.argsort(kind="stable")
    keys, starts = np.unique(ids[order], return_index=True)
    members = dict(zip(keys.tolist(), np.split(order, starts[1:]), strict=False))
    if source.kind == "still":
        listed: dict[int, Row] = {key: {} for key in members}
    elif tracks is None:
        listed = {key: {"track": key} for key in members if len(members[key]) >= CONFIRMED}
    else:
        listed = {row["track"]: row for row in tracks if row["track"] in members}
    owners, events = np.full(len(table), -1), list[Event]()
    for key, row in listed.items():
        own = members[key]
        owners[own], best, votes = len(events), own[scores[own].argmax()], classes[own].tolist()
        shares = {name: votes.count(name) / len(votes) for name in sorted(set(votes))}
        shares = json.loads(row.get("class_probabilities") or "{}") or shares
        name = row["class"] if row.get("class", UNSURE) != UNSURE else max(shares, key=shares.__getitem__)
        probability = shares.get(name, 0.0)
        events.append(
            Event(source, boxes[own], name, float(scores[best]), probability, int(table[best, 0]), row)
        )
    return Found(source, boxes, scores, classes, owners, events)
