"""From sources to a folder of outputs."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any

from dimspot.detector import Detector
from dimspot.errors import DimspotError, Failure
from dimspot.inference.ades import check
from dimspot.inference.cluster import Cluster, connected
from dimspot.inference.folder import Folder, held
from dimspot.inference.job import Job, chosen_outputs, start_time
from dimspot.inference.pictures import MAPS
from dimspot.inference.planning import Task
from dimspot.inference.playback import Playback, play, playback
from dimspot.inference.record import Entry
from dimspot.inference.sources import Found, Sources, check_sources, find_sources, listed
from dimspot.inference.summaries import ADES, PAGE
from dimspot.inference.tables import TABLE, TRACKS
from dimspot.inference.tracks import Tracker
from dimspot.inference.watching import Watcher
from dimspot.inference.work import Part, parts
from dimspot.inference.workers import Workers
from dimspot.io.addresses import is_address
from dimspot.io.clips import Clip
from dimspot.io.images import FITS_SUFFIXES, has_suffix
from dimspot.io.machine import cores
from dimspot.io.progress import bar, console
from dimspot.io.regions import Region, read_regions

SAVE_EVERY = 0.4
"""Seconds between saves."""
SEARCH_EVERY, PAGE_EVERY = 1.0, 15.0
"""The least seconds between two searches of a watched folder, and between two writings of the page."""
CHORE_SHARE = 0.05
"""The most of the time that either of those may take, as a folder grows."""
_FILES = "files"


@dataclass(frozen=True)
class Summary:
    """What the folder holds of a run's sources, whether it was found by this run or an earlier one."""

    table: Path
    """The CSV of all detections."""
    frames: int
    detections: int
    failed: list[Failure]
    """A record for each source, file or frame that could not be used."""
    events: int = 0
    page: Path | None = None
    """The page that shows the events. Still images have none."""
    skipped: int = 0
    """How many sources were already done."""
    dropped: int = 0
    """How many frames of live sources the detector was too slow for."""
    passed_over: list[Failure] = field(default_factory=list)
    """The files in the searched folders that could be footage, but are of a kind that is not read."""
    finished: bool = True
    """False if the run was stopped with files still to do."""

    @property
    def failures(self) -> list[str]:
        """Each of `failed` as a sentence."""
        return list(map(str, self.failed))


def detect_files(
    sources: Sources,
    detector: Detector,
    out: str | os.PathLike[str],
    *,
    save: str | Iterable[str] = (),
    sequence: bool = False,
    min_track: int = 1,
    tracker: Callable[[], Tracker] = Tracker,
    threads: int | None = None,
    progress: bool = True,
    ignore: Region | Iterable[Region] = (),
    start: str | datetime | None = None,
    fresh: bool = False,
    watch: bool = False,
    ades: Mapping[str, str] | None = None,
    on_event: Callable[[dict[str, Any]], object] | None = None,
    stop: Event | None = None,
    cluster: str | None = None,
) -> Summary:
    """Detect in footage and write the outputs. The same call carries on where an earlier one stopped.

    Bad files do not end the run: see `Summary.failed`.

    Args:
        sources: Files, folders, globs and the addresses of live sources.
        detector: For video, load it with `threads=1`, because several frames are worked on at once.
        out: The output folder.
        save: More outputs: any of "masks" (of video frames), "maps", "overlay", "coco", "clips" and "ades".
        sequence: Whether the images of each folder are consecutive frames, as for a temporal detector.
        min_track: Tracks that are seen in fewer frames are dropped.
        tracker: Makes each clip's tracker.
        threads: How many frames are worked on at once. The default is the number of cores, or on a cluster
            one for each source.
        progress: Whether to show a progress bar and notes on standard error.
        ignore: Mask files and X,Y,W,H rectangles, in pixels, where nothing is reported.
        start: When a video's first frame was taken, in ISO 8601. With no zone, it is local time.
        fresh: Whether to start again. All the old results are replaced, once there are new ones.
        watch: Whether to go on, and take files as they arrive in the sources.
        ades: The station, observer and so on, for the "ades" output.
        on_event: Is given each finished event's row of `tracks.csv`, once that has been saved.
        stop: Setting it ends the run in good order, which Ctrl-C does too.
        cluster: The address of a Dask scheduler whose workers share this file system. They get the files.
    """
    job = Job(
        detector,
        tracker,
        min_track,
        read_regions(ignore),
        start_time(start),
        threads or (cores() if cluster is None else 1),
        chosen_outputs(save),
    )
    out, given, sequence = Path(out).expanduser(), listed(sources), sequence or detector.temporal
    watched = [source for source in given if not is_address(source)] if watch else []
    if watched and job.start:
        raise DimspotError("--start is the time of one video's first frame, so it cannot go with --watch.")
    watcher = Watcher(watched, sequence, out) if watched else None
    found = find_sources([source for source in given if source not in watched], sequence, out)
    if not watcher:
        check_sources(found, job)
    _check_outputs(found.clips, job, ades or {})
    with (
        nullcontext() if cluster is None else connected(cluster, progress) as remote,
        held(out, job, fresh, ades or {}) as folder,
    ):
        run = _Run(folder, job, progress, on_event, remote)
        run.until_done(found, watcher, stop or Event())
    if progress and "maps" in job.save and not (out / MAPS).exists() and run.counts()["frames"]:
        console.print(f"{detector.name} finds boxes and has no score maps to save.")
    if progress and "ades" in job.save and not (out / ADES).exists():
        console.print(f"No object moved against the stars, so there is no {ADES}.")
    return run.summary(out)


def _check_outputs(clips: Sequence[Clip], job: Job, ades: Mapping[str, str]) -> None:
    if "overlay" in job.save and any(not clip.files for clip in clips):
        raise DimspotError(
            "A live source has no end, and so no overlay. For each event's video, use --save clips."
        )
    if "ades" in job.save and clips:
        fits = next((clip for clip in clips if clip.files and has_suffix(clip.files[0], FITS_SUFFIXES)), None)
        check(next(fits.frames()).header if fits else None, ades)


class _Run:
    """Starts the work, and saves what comes of it."""

    def __init__(
        self,
        folder: Folder,
        job: Job,
        progress: bool,
        on_event: Callable[[dict[str, Any]], object] | None,
        cluster: Cluster | None,
    ) -> None:
        self._cluster = cluster
        self._folder, self._job, self._on_event, self._notes = folder, job, on_event, progress
        self._workers: Workers[tuple[Entry, Part]] = Workers(job.stop)
        self._entries: dict[int, Entry] = {}
        self._found, self._skipped = Found(), 0
        self._bar = bar(shown=progress)
        self._frames_bar = self._bar.add_task("Detecting", total=None)
        self._total: int | None = 0
        self._due: dict[str, float] = {}
        self._page_is_stale = False

    def until_done(self, found: Found, watcher: Watcher | None, stop: Event) -> None:
        interrupt = None
        try:
            with self._bar:
                self._start(found)
                endless = bool(watcher) or any(not clip.files for clip in found.clips)
                self._total = None if endless else self._total
                working = endless or self._skipped < len(found.clips)
                self._bar.update(self._frames_bar, total=self._total or None, visible=working)
                while True:
                    busy = self._workers.busy  # Before the parts are collected, so that none is missed.
                    self._save(self._workers.collect(), endless)
                    if not busy and (not watcher or self._job.stop.is_set()):
                        break
                    if endless and not self._job.stop.is_set():
                        self._do_chores(watcher, idle=_FILES not in busy)
                    try:
                        self._workers.wait(SAVE_EVERY)
                    except KeyboardInterrupt as error:
                        if interrupt:
                            raise
                        interrupt = error
                    if interrupt or stop.is_set():
                        self._job.stop.set()
        finally:
            self._job.stop.set()
            self._workers.join()
        if self._workers.error:
            raise self._workers.error
        if self._finished():
            self._folder.refuse_loss(self._found.failures)
        self._folder.publish(replace=self._finished())
        self._folder.tidy()
        if interrupt and not (endless and self._finished()):
            raise interrupt

    def _start(self, found: Found) -> None:
        self._found.failures.extend(found.failures)
        self._found.passed_over.extend(found.passed_over)
        for note in found.passed_over if self._notes else ():
            console.print(f"Note: {note}")
        if not found.clips:
            return
        tasks = self._folder.plan(found.clips)
        due = [task for task in tasks if not task.entry.progress.done]
        self._skipped += sum(
            task.entry.progress.done and task.entry.id not in self._entries for task in tasks
        )
        # A file that changes under --watch counts once.
        self._entries = {key: e for key, e in self._entries.items() if self._folder.holds(e)}
        for task in tasks:
            self._entries[task.entry.id] = task.entry
            for key in task.entry.replaces:
                self._entries.pop(key, None)
        files = [task for task in due if task.clip.files]
        if self._notes and self._total is not None:
            self._total += sum(
                (t.clip.length_hint() or 0) - t.entry.progress.counts.get("frames", 0) for t in files
            )
        if files and self._cluster:
            self._workers.start(_FILES, self._cluster.work(files, self._job, self._folder.staging))
        elif files:
            self._workers.start(_FILES, self._work(files))
        for task in (task for task in due if not task.clip.files):
            self._workers.start(task.clip.name, self._work([task]))

    def _work(self, tasks: Sequence[Task]) -> Iterator[tuple[Entry, Part]]:
        by_clip = {task.clip: task for task in tasks}

        def use(source: Playback) -> Iterator[tuple[Entry, Part]]:
            task = by_clip[source.clip]
            return ((task.entry, part) for part in parts(source, task.names, self._folder.staging))

        sources = (playback(task.clip, self._job, task.entry.progress.checkpoint) for task in tasks)
        with closing(play(sources, use, self._job.threads)) as made:
            yield from made

    def _save(self, made: list[tuple[Entry, Part]], endless: bool) -> None:
        if made:
            self._folder.save(made)
            self._page_is_stale = True
        for _, part in made:
            self._bar.advance(self._frames_bar, part.counts["frames"])
            for failure in part.failures if endless and self._notes else ():
                console.print(str(failure))  # The list at the end may be hours away.
            if self._on_event:
                for event in part.rows.get(TRACKS, ()):
                    self._on_event(event)

    def _do_chores(self, watcher: Watcher | None, idle: bool) -> None:
        """What a run with no end does now and then."""
        if idle and self._folder.waiting:
            self._folder.publish()
        if idle and watcher:
            self._now_and_then("search", SEARCH_EVERY, lambda: self._start(watcher.arrivals()))
        if self._page_is_stale and self._now_and_then("page", PAGE_EVERY, self._folder.summarise):
            self._page_is_stale = False

    def _now_and_then(self, name: str, period: float, chore: Callable[[], None]) -> bool:
        """Do the chore if it is due, and say whether it was."""
        if (began := time.monotonic()) < self._due.get(name, 0):
            return False
        chore()
        self._due[name] = began + max(period, min((time.monotonic() - began) / CHORE_SHARE, 10 * period))
        return True

    def _finished(self) -> bool:
        return all(e.progress.done or e.live or e.progress.failures for e in self._entries.values())

    def counts(self) -> Counter[str]:
        return sum((Counter(entry.progress.counts) for entry in self._entries.values()), Counter())

    def summary(self, out: Path) -> Summary:
        counts, entries = self.counts(), self._entries.values()
        failed = [Failure(*fields) for entry in entries for fields in entry.progress.failures]
        return Summary(
            out / TABLE,
            counts["frames"],
            counts["detections"],
            self._found.failures + failed,
            counts["events"],
            out / PAGE if any(entry.clip_name and entry.progress.shown for entry in entries) else None,
            self._skipped,
            counts["dropped"],
            self._found.passed_over,
            self._finished(),
        )
