"""The outputs that cover all sources: which of them a folder needs, and how each is made from its record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dimspot.inference import events
from dimspot.inference.ades import write_ades
from dimspot.inference.job import Job
from dimspot.inference.page import write_page
from dimspot.inference.record import Entry, Record
from dimspot.inference.tables import COLUMNS, GAP_COLUMNS, GAPS, OPTIONAL, TABLE, TRACKS, Row, write_coco

PAGE, ADES, COCO = "index.html", "ades.xml", "coco.json"


@dataclass(frozen=True)
class Summaries:
    """Of some entries of a record. A table can be added to, and a document must be written anew."""

    record: Record
    entries: Sequence[Entry]
    job: Job

    def tables(self) -> dict[str, Sequence[str]]:
        """The tables that are needed, each with its columns."""
        filled = {name for entry in self.entries for name in entry.progress.columns}
        if self._tracked:
            filled.add("track")
        tables: dict[str, Sequence[str]] = {TABLE: [*COLUMNS, *(name for name in OPTIONAL if name in filled)]}
        if self._tracked:
            tables[TRACKS] = events.COLUMNS
        if any(not entry.files for entry in self.entries):
            tables[GAPS] = GAP_COLUMNS
        return tables

    def documents(self) -> list[str]:
        """The other files that are needed."""
        save = self.job.save
        wanted = {PAGE: self._tracked, ADES: self._tracked and "ades" in save, COCO: "coco" in save}
        return [name for name in wanted if wanted[name]]

    def names(self) -> list[str]:
        """Of the tables and the documents."""
        return [*self.tables(), *self.documents()]

    def rows(self, table: str) -> Iterator[Row]:
        """The rows of all entries, in order."""
        return (row for entry in self.entries for row in self.record.rows(entry.id, table))

    def write_document(self, name: str, ades: Mapping[str, str], path: Path) -> None:
        """Write one of `documents` to `path`. `ades` holds the user's fields of that report."""
        if name == PAGE:
            write_page(path, [*self.rows(TRACKS), *self._in_view()])
        elif name == ADES:
            write_ades(path, (partial(self.record.rows, entry.id) for entry in self.entries), ades)
        else:
            write_coco(path, self.rows, self.job.detector.classes)

    @property
    def _tracked(self) -> bool:
        return any(entry.clip_name for entry in self.entries)

    def _in_view(self) -> Iterator[Row]:
        """The cameras' events that have not ended. A lamp's never does."""
        for entry in self.entries:
            if entry.live and (checkpoint := entry.progress.checkpoint):
                yield from (event.row() for event in events.unfinished(checkpoint["events"], entry.source))
