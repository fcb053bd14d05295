"""Telling the label format from the files, and reading them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dimspot.errors import DimspotError, suggest
from dimspot.io.clips import find_files, natural_key
from dimspot.io.labels import splits, spreadsheet
from dimspot.io.labels.book import Book, Entry
from dimspot.io.labels.masks import read_masks
from dimspot.io.labels.names import fold
from dimspot.io.labels.scan import Scan, scan_files
from dimspot.io.table import NoHeaderError, read_table

FORMATS = {
    "coco": (".json",),
    "yolo": (".txt",),
    "voc": (".xml",),
    "cvat": (".xml",),
    "mot": (".txt",),
    "label-studio": (".json",),
    "matlab": (".mat",),
    "csv": (".csv", ".tsv"),
    "masks": (),
    "none": (),
}
"""The values of `labels:`, and the suffixes of each one's files."""


@dataclass(frozen=True)
class Labels:
    entries: list[Entry]
    """Footage can have two: one for its boxes, then one for its mask files."""
    classes: list[str]
    format: str | None
    has_masks: bool
    scored: bool
    """Whether the targets have scores, as a detector's do."""
    problems: list[str]
    notes: list[str]


def read_labels(path: Path, *, labels: str | None = None, classes: Sequence[str] | None = None) -> Labels:
    """The labels in a file or below a folder, whether or not their footage is there.

    Images are taken for masks where there are no other labels. `NameIndex` pairs the entries' names.
    """
    path = Path(path)
    if not path.exists():
        raise DimspotError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in (".yaml", ".yml", ".data") and path.is_file():
        path = path.parent
    scan = scan_files(path, find_files(path)) if path.is_dir() else scan_files(path.parent, [path])
    found = read_scan(scan, labels, classes)
    if found.format in (None, "masks") and not scan.masks and scan.footage and labels in (None, "masks"):
        masks = {file: Path(file).stem for file in scan.footage}
        return read_scan(Scan(scan.root, masks=masks), "masks", classes)
    return found


def read_scan(scan: Scan, wanted: str | None, classes: Sequence[str] | None) -> Labels:
    wanted = wanted and fold(wanted).replace("_", "-").replace(" ", "-")
    if wanted and wanted not in FORMATS:
        raise DimspotError(f"There is no label format '{wanted}'. {suggest(wanted, FORMATS)}")
    if len({fold(name) for name in classes or ()}) < len(classes or ()):
        raise DimspotError(f"`classes` lists a class twice: {', '.join(classes or ())}. Keep one spelling.")
    reader = _Reader(scan, classes)
    suffixes = FORMATS[wanted] if wanted else tuple(suffix for each in FORMATS.values() for suffix in each)
    for path in scan.others:
        if path.lower().endswith(suffixes):
            reader.read(path)
    name = wanted or reader.only_format() or ("masks" if scan.masks else None)
    book = reader.books[name or "none"]
    if name not in (None, "none"):
        read_masks(scan, book, alone=name == "masks")
    problems = reader.unread.problems + book.problems
    if wanted not in (None, "none") and not book.entries and not problems:
        problems.append(f"{scan.root}: holds no {wanted} labels. Correct `labels:`, or leave it out.")
    if not book.entries:
        problems += reader.headless
    elif reader.headless:
        book.note(f"tables without positions are left out ({len(reader.headless)})")
    return Labels(
        book.entries,
        book.given or sorted(book.used.values(), key=lambda name: natural_key(name.replace("/", " "))),
        None if name == "none" else name,
        any(label.has_mask for entry in book.entries for label in entry.frames.values()),
        book.scored,
        problems,
        list(book.notes),
    )


class _Reader:
    """Reads each file once, into the book of the format that its content shows."""

    def __init__(self, scan: Scan, classes: Sequence[str] | None) -> None:
        self.scan = scan
        self.books: dict[str, Book] = defaultdict(partial(Book, classes))
        self.unread = Book()
        """Faults of files whose format cannot be told."""
        self.headless: list[str] = []
        """Tables that would be at fault if they were meant as labels."""

    def read(self, path: str) -> None:
        file = self.scan.root / path
        with self.unread.at(file):
            if path.lower().endswith(FORMATS["csv"]):
                self._table(file)

    def only_format(self) -> str | None:
        found = {name: book for name, book in self.books.items() if book.entries or book.problems}
        # A stray empty file does not make a second format.
        found = {name: book for name, book in found.items() if book.used or book.problems} or found
        if len(found) > 1:
            examples = (
                f"{name} ({book.entries[0].file if book.entries else book.problems[0]})"
                for name, book in found.items()
            )
            raise DimspotError(
                f"{self.scan.root}: holds labels in more than one format: {' and '.join(examples)}. "
                f"Say which to read, as in `labels: {next(iter(found))}`."
            )
        return next(iter(found), None)

    def _table(self, file: Path) -> None:
        try:
            table = read_table(file, spreadsheet.COLUMNS, spreadsheet.has_positions)
        except NoHeaderError:
            try:
                read_table(file, splits.COLUMNS, splits.has_assignments)
            except NoHeaderError:
                fault = f"{file}: has no header row with positions. Add one, such as frame,x,y,w,h,class."
                clip = spreadsheet.footage_named(file)
                meant = not clip or fold(clip) in self.scan.stems
                (self.books["csv"].problems if meant else self.headless).append(fault)
        else:
            with self.books["csv"].at(file):
                spreadsheet.read_spreadsheet(table, self.books["csv"], self.scan.stems)
