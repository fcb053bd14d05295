"""A folder of footage, with each clip's labels, group and split."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.errors import DimspotError, some, suggest
from dimspot.io.clips import DETECT_MARKER, find_files, passed_over
from dimspot.io.labels import splits
from dimspot.io.labels.coco import Ids
from dimspot.io.labels.formats import read_scan
from dimspot.io.labels.matching import LabelledClip, Matcher
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.problems import Problems
from dimspot.io.labels.scan import Scan, scan_files

_SHOWN_CLASSES = 10


@dataclass(frozen=True)
class Footage:
    """The clips below `root`, and what was found out about their labels."""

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
            shown = (
                ", ".join(self.classes[:_SHOWN_CLASSES] + ["..."] * (len(self.classes) > _SHOWN_CLASSES))
                or "no class"
            )
            parts.append(f"{self.format.replace('masks', 'mask')} labels{masks} of {shown}")
            if unlabelled := sum(not (each.labels or each.complete) for each in self.clips):
                parts.append(f"{unlabelled:,} unlabelled")
        else:
            parts.append("no labels")
        if given := Counter(each.split for each in self.clips if each.split):
            parts.append(", ".join(f"{given[s]:,} {s}" for s in ("train", "val", "test") if given[s]))
        return "; ".join(parts + self.notes)


def read_footage(
    source: Path,
    *,
    include: str | None = None,
    labels: str | None = None,
    classes: Sequence[str] | None = None,
    sequences: bool | None = None,
    clips: str | None = None,
    exclude: Collection[Path] = (),
) -> Footage:
    """The clips below `source` and their labels. No frame is decoded.

    Args:
        source: A folder, or one video with its labels beside it.
        include: A folder within `source`, to read only that.
        labels: The label format, a key of `FORMATS`, where the files do not tell it.
        classes: The classes that are allowed. By default, any are.
        sequences: Whether each folder of images is one sequence. By default, the labels decide.
        clips: A table within `source` that gives groups and splits. By default, it is found.
        exclude: Files that are neither footage nor labels, such as a mask of what to ignore.
    """
    source = Path(source)
    scan = _scan(_inside(source, "include", include) if include else source, exclude)
    found = read_scan(scan, labels, classes)
    problems, notes = Problems(found.problems), list(found.notes)
    matcher = Matcher(scan, sequences, found.classes, problems)
    matcher.label(found.entries)
    for table in [_inside(source, "clips", clips)] if clips else _clips_tables(scan):
        with problems.at(table):
            for assignment in splits.read_clips_table(table, problems):
                matcher.assign(assignment)
    label_files = {entry.file for entry in found.entries}
    for path in scan.others:
        file, split = scan.root / path, path.lower().endswith(".txt") and splits.list_split(path)
        if split and fold(file.stem) not in scan.stems and file not in label_files:
            with problems.at(file):
                for assignment in splits.read_list(file, split):
                    matcher.assign(assignment)
    if scan.outputs:
        notes.append(f"the output of `detect` is left out ({some(scan.outputs)})")
    if scan.previews:
        notes.append(f"previews are left out ({len(scan.previews)}, such as {scan.previews[0]})")
    if unread := [
        scan.path_of(Path(each.path)) for each in passed_over(scan.root / path for path in scan.others)
    ]:
        notes.append(
            f"files that could be footage are passed over, as dimspot cannot read them: {', '.join(unread)}"
        )
    return Footage(
        scan.root, matcher.clips(), found.classes, found.format, found.has_masks, problems, notes, found.ids
    )


def _inside(source: Path, key: str, name: str) -> Path:
    relative = Path(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise DimspotError(f"`{key}: {name}` leads outside {source}. Give a path within it.")
    if source.is_dir() and not (source / relative).exists():
        choices = sorted(path.name for path in source.iterdir() if path.is_dir() == (key == "include"))
        raise DimspotError(f"{source / relative}: is not there for `{key}:`. {suggest(name, choices[:50])}")
    return source / relative


def _scan(root: Path, exclude: Collection[Path]) -> Scan:
    if not root.exists():
        raise DimspotError(f"{root}: there is no such file or folder.")
    if root.is_dir():
        files = [file for file in find_files(root) if file not in exclude]
        # A detector's own tables and masks must not be learnt as labels.
        below = {folder for file in files for folder in file.relative_to(root).parents[:-1]}
        outputs = sorted(root / folder for folder in below if (root / folder / DETECT_MARKER).is_file())
        scan = scan_files(root, [file for file in files if not any(map(file.is_relative_to, outputs))])
        scan.outputs = list(map(scan.path_of, outputs))
    else:
        beside = [file for file in sorted(root.parent.iterdir()) if footage_named(file) == root.stem]
        scan = scan_files(root.parent, dict.fromkeys([root, *beside]))
        scan.footage = [path for path in scan.footage if path == root.name]
    if not scan.footage:
        cause = "holds masks but not their images" if scan.masks else "holds no images or videos"
        if unread := [Path(each.path).name for each in passed_over(scan.root / path for path in scan.others)]:
            cause += f" that dimspot can read ({some(unread)} would have to be converted or unpacked)"
        raise DimspotError(f"{root}: {cause}. Give the folder that holds both the footage and its labels.")
    return scan


def _clips_tables(scan: Scan) -> list[Path]:
    """The tables of groups and splits in the folder, and `<folder>-clips.csv` beside it."""
    inside = [scan.root / path for path in scan.others if path.lower().endswith((".csv", ".tsv"))]
    root = scan.root.absolute()
    names = [fold(f"{root.name}-clips{suffix}") for suffix in (".csv", ".tsv")]
    beside = [file for file in sorted(root.parent.glob("*-*.?[sS][vV]")) if fold(file.name) in names]
    return [
        file for file in inside if fold(file.stem) not in scan.stems and splits.is_clips_table(file)
    ] + beside
