"""The work on one source, as parts of plain data that the output folder saves one after another.

It needs nothing of the folder but a place for its pictures, and nothing of any other source.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.errors import Failure
from dimspot.inference.ades import exposure_rows
from dimspot.inference.events import Event, EventLog, time_text
from dimspot.inference.names import Names, source_name
from dimspot.inference.pictures import Film, write_pictures
from dimspot.inference.playback import Playback, State
from dimspot.inference.results import FrameResult
from dimspot.inference.tables import (
    EXPOSURES,
    FRAMES,
    GAP_COLUMNS,
    GAPS,
    OPTIONAL,
    TABLE,
    TRACKS,
    Row,
    detection_rows,
)
from dimspot.io.clips import chip_name
from dimspot.io.files import file_hash


@dataclass
class Part:
    """All that came of one source from one checkpoint to the next, or to the source's end."""

    rows: dict[str, list[Row]] = field(default_factory=dict)
    """By table."""
    files: dict[str, str] = field(default_factory=dict)
    """The hash of each picture that was written, by its path from the staging folder."""
    counts: Counter[str] = field(default_factory=Counter)
    columns: set[str] = field(default_factory=set)
    """The optional columns of `detections.csv` that the source fills."""
    checkpoint: State | None = None
    """None in the last part."""
    done: bool = False
    failures: list[Failure] = field(default_factory=list)


def parts(source: Playback, names: Names, staging: Path) -> Iterator[Part]:
    """Work through a source.

    Args:
        source: At its start, or at the checkpoint of an earlier part.
        names: The stems of its outputs.
        staging: The folder that its pictures are written in.
    """
    clip, job, part = source.clip, source.job, Part()
    label, log, film = source_name(clip), None, None
    if names.clip:
        log = EventLog(
            staging,
            names.clip,
            label,
            job.detector.classes,
            "clips" in job.save,
            state=source.state.get("events"),
        )
        if "overlay" in job.save:
            film = Film(staging, names.clip, clip.fps(), source.state.get("film"))

    def add_rows(table: str, rows: list[Row]) -> None:
        if rows:
            part.rows.setdefault(table, []).extend(rows)

    def add_files(files: Iterable[str | None]) -> None:
        part.files |= {name: file_hash(staging / name) for name in files if name}

    def add_events(events: list[Event]) -> None:
        add_rows(TRACKS, [event.row() for event in events])
        add_files(name for event in events for name in (event.thumbnail, event.clip))
        part.counts["events"] += len(events)

    def add_frame(result: FrameResult) -> None:
        file = chip_name(result.source, clip.chip)
        add_rows(TABLE, rows := detection_rows(result, file))
        part.counts.update(frames=1, detections=len(rows))
        part.columns.update(name for row in rows[:1] for name in OPTIONAL if name in row)
        if result.time is not None or result.clock:
            part.columns.add("time")
        if "coco" in job.save:
            height, width = result.mask.shape
            image = {"file_name": file, "frame": result.frame, "width": width, "height": height}
            add_rows(FRAMES, [image | {"detections": len(rows)}])
        if "ades" in job.save and rows and result.header:
            add_rows(EXPOSURES, exposure_rows(result.frame, result.header, result.detections.centres[0]))
        add_files(write_pictures(staging, result, names, job.save))
        if film:
            film.write(result)
        if log:
            add_events(log.add(result))

    def finish(checkpoint: State | None) -> Part:
        nonlocal part
        while source.gaps:
            gap = source.gaps.pop(0)
            cells = label, time_text(None, gap.start), time_text(None, gap.end), gap.cause, gap.frames
            add_rows(GAPS, [dict(zip(GAP_COLUMNS, cells, strict=True))])
            part.counts["dropped"] += gap.frames or 0
        if checkpoint and log:
            part.checkpoint = checkpoint | {"events": log.state(), "film": film and film.end_reel()}
        finished, part = part, Part()
        return finished

    for stretch in source.stretches():
        result = None
        for result in stretch:
            add_frame(result)
            if checkpoint := source.checkpoint(result):
                yield finish(checkpoint)
        if log:
            add_events(log.close())
        if result and (checkpoint := source.checkpoint(result, forced=True)):
            yield finish(checkpoint)
    if film:
        add_files(film.join())
    part.done, part.failures = not source.endless, source.failures
    yield finish(None)
