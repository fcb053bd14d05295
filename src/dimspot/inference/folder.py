"""An output folder during a run: it saves each part of the work, and keeps the outputs in step with them.

Results that only add to the folder are shown as they come. Those that replace others, from another model or
of a file that has changed, wait in the record until `publish`.
"""

import errno
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from dimspot.errors import DimspotError, Failure, raise_together, some
from dimspot.inference.footage import Stamp, content_digest, split_chip
from dimspot.inference.job import Job
from dimspot.inference.outputs import Outputs
from dimspot.inference.pictures import planned_pictures
from dimspot.inference.planning import Task, plan
from dimspot.inference.record import (
    BOOKMARKS,
    DIGESTS,
    LOCK,
    MODELS,
    VERDICTS,
    WORK,
    Entry,
    Model,
    Record,
    mark,
    opened,
    recorded,
    unwritable,
)
from dimspot.inference.summaries import Summaries
from dimspot.inference.tables import csv_lines, write_csv
from dimspot.inference.work import Part
from dimspot.io.clips import Clip
from dimspot.io.files import atomic

_LOCK_WAIT = 1.0
"""Seconds. A review holds the folder for a moment when it marks its verdicts on the page."""


@contextmanager
def held(out: Path, job: Job, fresh: bool, ades: Mapping[str, str]) -> Iterator["Folder"]:
    """Open `out` for one run, which holds it alone. The system frees the lock if the process dies."""
    if out.exists() and not out.is_dir():
        raise DimspotError(f"{out} is a file. Give a folder for the outputs.")
    recorded(out)  # A folder from a newer dimspot is refused before anything is written in it.
    (out / WORK).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / LOCK).acquire(timeout=_LOCK_WAIT)
    except Timeout:
        raise DimspotError(
            f"Another run of detect is using {out}. Wait until it has ended, or choose another output folder."
        ) from None
    with lock, opened(out) as record:
        try:
            record.prepare(out)
            yield Folder(out, record, job, fresh, ades)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise unwritable(out, error.strerror) from error
    if (out / VERDICTS).exists():
        from dimspot.inference.review.review import Review  # Other runs do not wait for its imports.

        # The new results stand whatever has befallen the verdicts, of which `dimspot review` will tell.
        with suppress(DimspotError, OSError):
            Review(out).export()


class Folder:
    """See `held`. All its methods are for one thread."""

    def __init__(self, out: Path, record: Record, job: Job, fresh: bool, ades: Mapping[str, str]) -> None:
        self._out, self._record, self._job, self._ades = out, record, job, ades
        self._outputs, self._entries = Outputs(out, record), record.entries()
        self._headers: dict[str, Sequence[str]] = {}
        self._fresh = fresh
        fingerprint = job.fingerprint()
        same = record.runs(fingerprint) & {entry.run for entry in self._entries.values()}
        self._run = max(same) if same and not fresh else record.add_run(fingerprint)
        self.staging = out / WORK / f"run-{self._run}"
        """Where the sources' pictures are written."""
        if not fresh and (live := [entry.source for entry in self._other_runs() if entry.live]):
            raise DimspotError(
                f"{out} holds results from {live[0]}, made with another model or other settings. "
                "They cannot be made again. Choose another output folder, or add --fresh to delete them."
            )
        self._save_model()

    def _save_model(self) -> None:
        """Note what makes the events. Its file is copied, since files are retrained and aliases move."""
        detector = self._job.detector
        origin = dict(detector.loaded_from or {})
        if file := origin.pop("file", None):
            suffix, content = file
            origin["copy"] = f"{MODELS}/{self._run}{suffix}"
            with atomic(self._out / origin["copy"]) as draft:
                draft.write_bytes(content)
        model = Model(detector.name, [*detector.classes], float(detector.min_score), **origin)
        self._record.set_model(self._run, model)

    def _other_runs(self) -> list[Entry]:
        """The entries that are shown, and were made with other settings."""
        return [entry for entry in self._entries.values() if entry.run != self._run and entry.progress.shown]

    def _own(self) -> list[Entry]:
        own = (entry for entry in self._entries.values() if entry.run == self._run)
        return sorted(own, key=lambda entry: entry.progress.order)

    def _shown(self) -> list[Entry]:
        return [entry for entry in self._own() if entry.progress.shown]

    def holds(self, entry: Entry) -> bool:
        """Whether the entry is still in the record."""
        return entry.id in self._entries

    def plan(self, clips: Sequence[Clip]) -> list[Task]:
        """Enter these sources in the record, after all others, and say what is left to do for each."""
        own = self._own()
        tasks = plan(clips, self._job, self._run, own, self._is_intact)
        self._refuse(tasks)
        last, replacing = own[-1].progress.order if own else 0, bool(self._other_runs())
        with self._record.step():
            for order, task in enumerate(tasks, last + 1):
                entry, progress = task.entry, task.entry.progress
                progress.order, progress.failures = order, []
                for old in (self._entries[key] for key in entry.replaces if key in self._entries):
                    if not (old.progress.shown and old.progress.counts.get("frames")):
                        self._remove(old)
                entry.replaces = [key for key in entry.replaces if key in self._entries]
                progress.shown = progress.shown or not (replacing or entry.replaces)
                if task.grown and progress.checkpoint:
                    self._record.remove(entry, tail_only=True)
                    progress.done, progress.counts = False, progress.checkpoint["counts"]
                self._record.add(entry)
                self._entries[entry.id] = entry
        if not replacing and (not self._headers or any(task.grown for task in tasks)):
            self._refresh()  # This also mends whatever a kill left half done.
        return tasks

    def _is_intact(self, entry: Entry) -> bool:
        if entry.live:  # A camera's pictures cannot be made again, and users may delete them.
            return True
        placed = self._record.files(entry.id, placed=True)
        waiting = self._record.files(entry.id, placed=False)
        return all((self._out / name).exists() for name in placed) and all(
            (self.staging / name).exists() or (self._out / name).exists() for name in waiting
        )

    def _refuse(self, tasks: Sequence[Task]) -> None:
        """Raise before any work if it would end in the loss of a file."""
        inside, written = self._out.resolve(), set(self._record.all_files())
        files = ((file, file.resolve()) for task in tasks for file in task.clip.files) if written else ()
        raise_together(
            f"These sources are outputs in {self._out}, which may be replaced. Choose another output folder",
            [
                str(file)
                for file, real in files
                if real.is_relative_to(inside) and real.relative_to(inside).as_posix() in written
            ],
        )
        due = [task for task in tasks if task.grown or not task.entry.progress.done]
        pictures = (name for task in due for name in planned_pictures(task.names, self._job.save))
        self._outputs.refuse_clashes([*self._summaries([task.entry for task in tasks]).names(), *pictures])

    def _remove(self, entry: Entry) -> None:
        self._record.remove(entry)
        del self._entries[entry.id]

    def save(self, parts: Sequence[tuple[Entry, Part]]) -> None:
        """Save these parts in one step, and add them to the outputs if their sources are shown."""
        touched = {entry.id: entry for entry, _ in parts}.values()
        with self._record.step():
            for entry, part in parts:
                progress, tail = entry.progress, part.checkpoint is None
                for table, rows in part.rows.items():
                    self._record.add_rows(entry.id, table, rows, tail)
                self._record.add_files(entry.id, part.files, tail)
                progress.counts = dict(Counter(progress.counts) + part.counts)
                progress.columns = sorted(part.columns.union(progress.columns))
                progress.done = part.done
                if part.done:
                    self._save_digest(entry)
                progress.failures = [[str(each.path), *astuple(each)[1:]] for each in part.failures]
                if part.checkpoint:
                    progress.checkpoint = part.checkpoint | {"counts": progress.counts}
                    if bookmark := part.checkpoint.get("bookmark"):
                        self._record.add_rows(entry.id, BOOKMARKS, [bookmark], tail=False)
            self._record.save_progress(touched)
        if shown := [(entry, part) for entry, part in parts if entry.progress.shown]:
            self._outputs.place({entry.id for entry, part in shown if part.files}, self.staging)
            self._extend_tables(shown)
        if any(entry.live and self._is_ready(entry) for entry in touched):
            self.publish()  # A camera has no end to wait for.

    def _save_digest(self, entry: Entry) -> None:
        """A review knows the footage by it. A file that has changed since it was read gets none."""
        files = [Path(split_chip(path)[0]) for path, *_ in entry.files]
        with suppress(OSError):
            if files and [list(Stamp.of(file)[1:]) for file in files] == [stamp for _, *stamp in entry.files]:
                self._record.add_rows(entry.id, DIGESTS, [content_digest(files)], tail=True)

    def _extend_tables(self, parts: Sequence[tuple[Entry, Part]]) -> None:
        needed = self._summaries([entry for entry, _ in parts]).tables()
        for table, columns in needed.items():
            header = self._headers.get(table, ())
            rows = (row for _, part in parts for row in part.rows.get(table, ()))
            if set(columns) <= set(header):
                data = b"".join(csv_lines(rows, header))
                if not data or self._outputs.append(table, data):
                    continue
            self._write_table(table, self._summaries(self._shown()).tables()[table])

    @staticmethod
    def _is_ready(entry: Entry) -> bool:
        """Whether it has results that wait to replace others."""
        progress = entry.progress
        return (progress.done or entry.live) and not progress.shown and bool(progress.counts.get("frames"))

    @property
    def waiting(self) -> bool:
        """Whether `publish` would replace any results."""
        return any(map(self._is_ready, self._own()))

    def refuse_loss(self, unread: Sequence[Failure]) -> None:
        """Raise if `publish` would drop the whole results of a source that has failed this time.

        Args:
            unread: The sources of this run that could not even be opened.
        """
        failed = {entry.source for entry in self._own() if entry.progress.failures}
        failed |= {str(each.path) for each in unread}
        whole = {entry.source for entry in self._other_runs() if not entry.progress.failures}
        if self.waiting and not self._fresh and (lost := sorted(failed & whole)):
            causes = [*unread, *(Failure(*each) for own in self._own() for each in own.progress.failures)]
            raise_together(
                f"{self._out} keeps its earlier results, because those of {some(lost)} could not be made "
                "again. Put this right and run the command once more, or add --fresh to give them up",
                causes,
            )

    def publish(self, replace: bool = True) -> None:
        """Bring all outputs up to date.

        Args:
            replace: Whether the results that wait take the place of the earlier ones now.
        """
        if replace and (ready := list(filter(self._is_ready, self._own()))):
            self._refuse_to_place(ready)
            leaving = {key for entry in ready for key in entry.replaces}
            with self._record.step():
                for entry in [e for e in self._entries.values() if e.run != self._run or e.id in leaving]:
                    self._remove(entry)
                for entry in self._own():
                    entry.progress.shown = (
                        self._entries.keys().isdisjoint(entry.replaces) or entry.progress.shown
                    )
                self._record.save_progress(self._own())
        if not self._other_runs():
            self._refresh()
            self.summarise()

    def _refuse_to_place(self, entries: Sequence[Entry]) -> None:
        """A user may have put a file in the way since the run began. The old results must then stay."""
        names = [name for entry in entries for name in self._record.files(entry.id, placed=False)]
        self._outputs.refuse_clashes([*self._summaries(entries).names(), *names])

    def _refresh(self) -> None:
        mark(self._out)
        shown = self._summaries(self._shown())
        for table, columns in shown.tables().items():
            self._write_table(table, columns)
        self._outputs.remove_orphans()
        self._outputs.place((entry.id for entry in shown.entries), self.staging)
        self._outputs.keep_only(shown.names())

    def summarise(self) -> None:
        """Write the outputs that cannot be added to, such as the page of events."""
        shown = self._summaries(self._shown())
        for name in () if self._other_runs() else shown.documents():
            self._outputs.write(name, partial(shown.write_document, name, self._ades))

    def tidy(self) -> None:
        """Delete the staging folders and copies of models that nothing needs. No source may be at work."""
        unfinished = (e for e in self._entries.values() if not (e.progress.done and e.progress.shown))
        needed = {f"run-{entry.run}" for entry in unfinished}
        for staging in (self._out / WORK).glob("run-*"):
            if staging.name not in needed:
                shutil.rmtree(staging)
        runs = {str(entry.run) for entry in self._entries.values()}
        for copy in (self._out / MODELS).glob("[0-9]*"):
            if copy.stem not in runs:
                copy.unlink()

    def _write_table(self, table: str, columns: Sequence[str]) -> None:
        rows = self._summaries(self._shown()).rows(table)
        self._outputs.write(table, partial(write_csv, rows=rows, columns=columns))
        self._headers[table] = columns

    def _summaries(self, entries: Sequence[Entry]) -> Summaries:
        return Summaries(self._record, entries, self._job)
