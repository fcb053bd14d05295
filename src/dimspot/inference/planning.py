"""Which sources of a command are done, which carry on, and which are new or have changed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from dimspot.inference.job import Job
from dimspot.inference.names import Names, output_names, source_name
from dimspot.inference.record import Entry
from dimspot.io.clips import Clip, chip_name


@dataclass(frozen=True)
class Task:
    clip: Clip
    entry: Entry
    """It has no `id` yet if it is new."""
    grown: bool = False
    """Whether it is a sequence that has gained files, and goes back to its last checkpoint."""

    @property
    def names(self) -> Names:
        return _names(self.entry)


def plan(
    clips: Sequence[Clip], job: Job, run: int, entries: Collection[Entry], intact: Callable[[Entry], bool]
) -> list[Task]:
    """A task for each clip. One whose entry is done needs no work.

    A source is known by its full path, and also by its spelling, so that a project's folder can be moved.

    Args:
        clips: The sources.
        job: What is done to them.
        run: The run's number in the record.
        entries: The run's entries so far.
        intact: Whether all files that an entry made are still there.
    """
    known: dict[str, list[Entry]] = {}
    for entry in entries:
        for key in {entry.source, *entry.image_names, *(path for path, *_ in entry.files)}:
            known.setdefault(key, []).append(entry)
    tasks, claimed = [], set()
    for clip in clips:
        start = job.start.isoformat() if job.start and clip.kind != "still" else None
        new = Entry(run, source_name(clip), _stamps(clip), start, None, {})
        keys = {new.source, *(chip_name(file, clip.chip) for file in clip.files), *(p for p, *_ in new.files)}
        earlier = {entry.id: entry for key in keys for entry in known.get(key, ())}
        task = Task(clip, new)
        for old in (old for old in earlier.values() if old.id not in claimed and intact(old)):
            if (grown := _has_grown(old, new, job)) or _is_unchanged(old, new):
                old.files, task = new.files, Task(clip, old, grown)
                claimed.add(old.id)
                break
        task.entry.replaces = sorted(earlier.keys() - {task.entry.id})
        tasks.append(task)
    for task in tasks:
        task.entry.replaces = [key for key in task.entry.replaces if key not in claimed]
    _give_names(tasks, entries)
    return tasks


def _stamps(clip: Clip) -> list[list[Any]]:
    stamps = []
    for file in clip.files:
        try:
            status = file.stat()
            stamp = [status.st_size, status.st_mtime_ns]
        except OSError:  # Reading it will name the fault.
            stamp = []
        stamps.append([chip_name(file.resolve(), clip.chip), *stamp])
    return stamps


def _same_start(old: Entry, new: Entry) -> bool:
    """Whether the old entry's files are, unchanged, the first of the new one's."""
    stamps = [[stamp for _, *stamp in entry.files[: len(old.files)]] for entry in (old, new)]
    return stamps[0] == stamps[1] and old.start == new.start


def _is_unchanged(old: Entry, new: Entry) -> bool:
    progress = old.progress
    if not new.files:  # What is served at an address may have changed, so only a camera carries on.
        return old.live
    if len(old.files) != len(new.files) or not _same_start(old, new) or progress.failures:
        return False
    # The rows that are still to come must spell the source as the earlier ones do.
    return progress.done or old.source == new.source


def _has_grown(old: Entry, new: Entry, job: Job) -> bool:
    # An overlay's reels are gone, and --min-track judged the last frames as if nothing came after them.
    if "overlay" in job.save or job.min_track > 1 or old.progress.failures or not old.progress.checkpoint:
        return False
    return 1 < len(old.files) < len(new.files) and old.source == new.source and _same_start(old, new)


def _names(entry: Entry) -> Names:
    return Names(entry.clip_name, entry.image_names)


def _give_names(tasks: Sequence[Task], entries: Collection[Entry]) -> None:
    leaving = {key for task in tasks for key in task.entry.replaces}
    kept = {at: task.names for at, task in enumerate(tasks) if task.entry.id}
    others = (_names(entry) for entry in entries if entry.id not in leaving)
    for task, names in zip(tasks, output_names([task.clip for task in tasks], kept, others), strict=True):
        if task.grown or not task.entry.id:
            task.entry.clip_name, task.entry.image_names = names.clip, names.images
