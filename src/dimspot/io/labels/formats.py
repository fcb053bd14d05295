"""Telling the label format from the files, and reading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dimspot.errors import DimspotError, suggest
from dimspot.io.clips import find_files, natural_key
from dimspot.io.labels.book import Entry
from dimspot.io.labels.coco import Ids
from dimspot.io.labels.masks import read_masks
from dimspot.io.labels.names import fold
from dimspot.io.labels.reader import Reader
from dimspot.io.labels.scan import Scan, scan_files
from dimspot.io.machine import collector_paused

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
    ids: Ids


def read_labels(
    path: Path,
    *,
    labels: str | None = None,
    classes: Sequence[str] | None = None,
    truth_ids: Ids | None = None,
) -> Labels:
    """The labels in a file or below a folder, whether or not their footage is there.

    Images are taken for masks where there are no other labels. `NameIndex` pairs the entries' names.
    With `truth_ids`, those of the labels that they will be scored against, the files are read as predictions.
    """
    path = Path(path)
    if not path.exists():
        raise DimspotError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in (".yaml", ".yml", ".data") and path.is_file():
        path = path.parent
    scan = scan_files(path, find_files(path)) if path.is_dir() else scan_files(path.parent, [path])
    found = read_scan(scan, labels, classes, truth_ids)
    if found.format in (None, "masks") and not scan.masks and scan.footage and labels in (None, "masks"):
        masks = {file: Path(file).stem for file in scan.footage}
        return read_scan(Scan(scan.root, masks=masks), "masks", classes)
    return found


@collector_paused()
def read_scan(
    scan: Scan, wanted: str | None, classes: Sequence[str] | None, truth_ids: Ids | None = None
) -> Labels:
    wanted = wanted and fold(wanted).replace("_", "-").replace(" ", "-")
    if wanted and wanted not in FORMATS:
        raise DimspotError(f"There is no label format '{wanted}'. {suggest(wanted, FORMATS)}")
    if len({fold(name) for name in classes or ()}) < len(classes or ()):
        raise DimspotError(f"`classes` lists a class twice: {', '.join(classes or ())}. Keep one spelling.")
    reader = Reader(scan, classes, truth_ids)
    reader.read(FORMATS[wanted] if wanted else [suffix for each in FORMATS.values() for suffix in each])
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
        book.outlined,
        book.scored,
        problems,
        [*book.notes, *(() if book.entries else reader.unread.notes)],
        reader.ids,
    )
