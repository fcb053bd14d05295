"""Telling the label format from the files, and reading them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dimspot.errors import DimspotError, some, suggest
from dimspot.io.clips import find_files, natural_key
from dimspot.io.labels.builder import Entry
from dimspot.io.labels.coco import Ids
from dimspot.io.labels.masks import read_masks
from dimspot.io.labels.names import fold
from dimspot.io.labels.reader import Reader
from dimspot.io.labels.scan import Scan, scan_files
from dimspot.io.labels.unknown import Likeness

FORMATS = {
    "coco": (".json",),
    "yolo": (".txt",),
    "voc": (".xml",),
    "cvat": (".xml",),
    "mot": (".txt",),
    "label-studio": (".json",),
    "labelme": (".json",),
    "anti-uav": (".json",),
    "daub": (".txt",),
    "drone-vs-bird": (".txt",),
    "visdrone": (".txt",),
    "spotgeo": (".json",),
    "matlab": (".mat",),
    "csv": (".csv", ".tsv"),
    "masks": (),
    "none": (),
}
"""The values of `labels:`, and the suffixes of each one's files."""


@dataclass(frozen=True)
class Labels:
    """The labels of one format, before they are matched to footage."""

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

    Args:
        path: A label file, or a folder. Images are taken for masks where there are no other labels.
        labels: The format, a key of `FORMATS`, where the files do not tell it.
        classes: The classes that are allowed. By default, any are.
        truth_ids: Those of the labels that these files will be scored against. With them, the files are read
            as predictions.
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


def read_scan(
    scan: Scan, wanted: str | None, classes: Sequence[str] | None, truth_ids: Ids | None = None
) -> Labels:
    """The labels among a scan's files, in the format `wanted` or else in the one that they show."""
    wanted = wanted and fold(wanted).replace("_", "-").replace(" ", "-")
    if wanted and wanted not in FORMATS:
        raise DimspotError(f"There is no label format '{wanted}'. {suggest(wanted, FORMATS)}")
    if len({fold(name) for name in classes or ()}) < len(classes or ()):
        raise DimspotError(f"`classes` lists a class twice: {', '.join(classes or ())}. Keep one spelling.")
    reader = Reader(scan, wanted, classes, truth_ids)
    reader.read(FORMATS[wanted] if wanted else None)
    name = wanted or reader.only_format() or ("masks" if scan.masks else None)
    builder = reader.builders[name or "none"]
    if name not in (None, "none"):
        read_masks(scan, builder, alone=name == "masks")
    problems = reader.problems + builder.problems
    doubtful = [file for file, likeness in reader.unknown.items() if likeness]
    # A user who names the format has said what the other files are not, unless the readers found nothing.
    if not builder.entries or (not (wanted or truth_ids) and Likeness.STRONG in reader.unknown.values()):
        doubtful.sort(key=reader.unknown.__getitem__, reverse=True)
        problems += _unreadable(doubtful, name if builder.entries else None)
    elif doubtful:
        builder.note(
            f"files in no known label format are left out: {some(list(map(scan.path_of, doubtful)))}"
        )
    if wanted not in (None, "none") and not builder.entries and not problems:
        problems.append(f"{scan.root}: holds no {wanted} labels. Correct `labels:`, or leave it out.")
    return Labels(
        builder.entries,
        builder.given or sorted(builder.used.values(), key=lambda name: natural_key(name.replace("/", " "))),
        None if name == "none" else name,
        builder.outlined,
        builder.scored,
        problems,
        list(builder.notes),
        reader.ids,
    )


def _unreadable(files: Sequence[Path], found: str | None) -> list[str]:
    """One message for all files that look like labels. `found` is the format of any labels that were read."""
    if not files:
        return []
    others = f" The same goes for {some([file.name for file in files[1:]])}." if files[1:] else ""
    return [
        f"{files[0]}: looks like labels, but is damaged or in a format that dimspot cannot read.{others} "
        "Convert the labels to a format in docs/labels.md, such as CSV under the header row "
        f"file,frame,x,y,w,h,class. If they are not needed, say so with `--labels {found or 'none'}`, "
        "or with the key `labels` in params.yaml."
    ]
