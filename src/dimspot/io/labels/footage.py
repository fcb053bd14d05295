"""A folder of footage, with each clip's labels, group and split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.errors import DimspotError, suggest
from dimspot.io.clips import find_files
from dimspot.io.labels import splits
from dimspot.io.labels.book import Book
from dimspot.io.labels.coco import Ids
from dimspot.io.labels.formats import read_scan
from dimspot.io.labels.matching import LabelledClip, Matcher
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.scan import Scan, scan_files
from dimspot.io.machine import collector_paused


@dataclass(frozen=True)
class Footage:
    root: Path
    clips: list[LabelledClip]
    classes: list[str]
    format: str | None
    has_masks: bool
    problems: list[str]
    """Every fault in the labels, to be reported together with those of the pixels."""
    notes: list[str] = field(default_factory=list)
    """What was merged or left out, and is no fault."""
    ids: Ids = field(default_factory=Ids)

    def describe(self) -> str:
        """One line: what was found."""
        kinds = Counter({"still": "image"}.get(each.clip.kind, each.clip.kind) for each in self.clips)
        parts = [" and ".join(f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in kinds.items())]
        if self.format:
            masks = " with masks" if self.has_masks and self.format != "masks" else ""
            shown = ", ".join(self.classes[:10] + ["..."] * (len(self.classes) > 10)) or "no class"
            parts.append(f"{self.format.replace('masks', 'mask')} labels{masks} of {shown}")
            if unlabelled := sum(not (each.labels or each.complete) for each in self.clips):
                parts.append(f"{unlabelled:,} unlabelled")
        else:
            parts.append("no labels")
        if given := Counter(each.split for each in self.clips if each.split):
            parts.append(", ".join(f"{given[s]:,} {s}" for s in ("train", "val", "test") if given[s]))
        return "; ".join(parts + self.notes)


@collector_paused()
def read_footage(
    source: Path,
    *,
    include: str | None = None,
    labels: str | None = None,
    classes: Sequence[str] | None = None,
    sequences: bool | None = None,
    clips: str | None = None,
) -> Footage:
    """The clips below `source` and their labels. No frame is decoded. Keywords are as in `datasets:`."""
    source = Path(source)
    scan = _scan(_inside(source, "include", include) if include else source)
    found = read_scan(scan, labels, classes)
    book = Book()
    matcher = Matcher(scan, sequences, found.classes, book)
    matcher.label(found.entries)
    for table in [_inside(source, "clips", clips)] if clips else _clips_tables(scan):
        _assign(table, matcher, book, bool(clips))
    for path in scan.others:
        stem = fold(path.rpartition("/")[2]).removesuffix(".txt")
        if path.lower().endswith(".txt") and stem not in scan.stems and (split := splits.list_split(path)):
            with book.at(scan.root / path):
                for assignment in splits.read_list(scan.root / path, split):
                    matcher.assign(assignment)
    if scan.previews:
        book.note(f"previews are left out ({len(scan.previews)}, such as {scan.previews[0]})")
    return Footage(
        scan.root,
        matcher.clips(),
        found.classes,
        found.format,
        found.has_masks,
        found.problems + book.problems,
        found.notes + list(book.notes),
        found.ids,
    )


def _inside(source: Path, key: str, name: str) -> Path:
    relative = Path(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise DimspotError(f"`{key}: {name}` leads outside {source}. Give a path within it.")
    if source.is_dir() and not (source / relative).exists():
        choices = sorted(path.name for path in source.iterdir() if path.is_dir() == (key == "include"))
        raise DimspotError(f"{source / relative}: is not there for `{key}:`. {suggest(name, choices[:50])}")
    return source / relative


def _scan(root: Path) -> Scan:
    if not root.exists():
        raise DimspotError(f"{root}: there is no such file or folder.")
    if root.is_dir():
        scan = scan_files(root, find_files(root))
    else:
        beside = [file for file in sorted(root.parent.iterdir()) if footage_named(file) == root.stem]
        scan = scan_files(root.parent, dict.fromkeys([root, *beside]))
        scan.footage = [path for path in scan.footage if path == root.name]
    if not scan.footage:
        cause = "holds masks but not their images" if scan.masks else "holds no images or videos"
        raise DimspotError(f"{root}: {cause}. Give the folder that holds both the footage and its labels.")
    return scan


def _clips_tables(scan: Scan) -> list[Path]:
    """Tables that may give groups: those not named after a clip, and `<folder>-clips.csv` beside it."""
    inside = [scan.root / path for path in scan.others if path.lower().endswith((".csv", ".tsv"))]
    beside = scan.root.parent / f"{scan.root.name}-clips.csv"
    return [file for file in inside if fold(file.stem) not in scan.stems] + [beside] * beside.is_file()


def _assign(table: Path, matcher: Matcher, book: Book, required: bool) -> None:
    try:
        for assignment in splits.read_clips_table(table, book):
            matcher.assign(assignment)
    except DimspotError as error:
        # Where it was not asked for, it has been read as labels, and any fault reported.
        if required:
            book.problems.append(str(error))
