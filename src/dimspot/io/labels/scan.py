"""Sorting a folder's files into footage, masks, previews and possible label files, by their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.io.clips import VIDEO_SUFFIXES
from dimspot.io.labels.names import fold, stem_and_suffix

_MASK_FOLDERS = {"masks", "mask", "segmentationclass"}
# These names can also be those of footage, so they count only where the footage lies elsewhere too.
_MAYBE_MASKS = re.compile(r"(^|[\W_])(masks?|labels?|annotations?|gt|ground[\W_]?truths?)($|[\W_])")
_MAYBE_PREVIEWS = re.compile(r"(^|[\W_])(previews?|overlays?|annotated|visuali[sz](ed|ations?))($|[\W_])")
_MASK_END = re.compile(r"[-_. ](pixels\d|masks?|labels?|gt|seg)$")
_PREVIEW_END = re.compile(r"[-_. ](preview|overlay|annotated|labell?ed|boxes)$")
_TRAINING_PLOT = re.compile(r"labels(_correlogram)?|(train|val)_batch\d+(_labels|_pred)?")


@dataclass
class Scan:
    """Files are given by their paths from the root, with forward slashes."""

    root: Path
    footage: list[str] = field(default_factory=list)
    masks: dict[str, str] = field(default_factory=dict)
    """The stem of the footage that each mask belongs to."""
    previews: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    stems: set[str] = field(default_factory=set)
    """The folded stems of the footage."""

    def place_of(self, file: Path) -> str:
        """The folder of a file, from the root."""
        return str(file)[len(str(self.root / "x")) - 1 :].replace("\\", "/").rpartition("/")[0]


def scan_files(root: Path, files: Iterable[Path]) -> Scan:
    scan, start = Scan(root), len(str(root / "x")) - 1
    folders: dict[str, list[tuple[str, str, str]]] = {}
    for file in files:
        path = file.as_posix()[start:]
        folder, _, name = path.rpartition("/")
        stem, suffix = stem_and_suffix(fold(name))
        if suffix:
            folders.setdefault(folder, []).append((path, stem, suffix))
        else:
            scan.others.append(path)
    kinds = {folder: _kind_of(folder) for folder in folders}
    plain = {stem for folder, found in folders.items() if not kinds[folder] for _, stem, _ in found}
    for folder, found in folders.items():
        kind = kinds[folder]
        if kind.startswith("maybe"):
            owners = {fold(folder.rpartition("/")[2]), *(_MASK_END.sub("", stem) for _, stem, _ in found)}
            kind = kind.removeprefix("maybe ") if owners & plain else ""
        for path, stem, suffix in found:
            owner = _MASK_END.sub("", stem)
            if kind == "previews" or _is_preview(stem, plain):
                scan.previews.append(path)
            elif kind == "masks" or (owner != stem and (owner in plain or stem.endswith("_pixels0"))):
                if suffix in VIDEO_SUFFIXES:
                    scan.previews.append(path)
                else:
                    name = path.rpartition("/")[2][: -len(suffix)]
                    scan.masks[path] = (
                        name if stem in plain and kind else name[: len(owner) - len(stem) or None]
                    )
            else:
                scan.footage.append(path)
                scan.stems.add(stem)
    return scan


def _kind_of(folder: str) -> str:
    parts = fold(folder).split("/")
    if "segmentationobject" in parts:
        return "previews"
    if _MASK_FOLDERS.intersection(parts):
        return "masks"
    if any(map(_MAYBE_PREVIEWS.search, parts)):
        return "maybe previews"
    return "maybe masks" if any(map(_MAYBE_MASKS.search, parts)) else ""


def _is_preview(stem: str, plain: set[str]) -> bool:
    ending = _PREVIEW_END.search(stem)
    return bool(ending and stem[: ending.start()] in plain) or bool(_TRAINING_PLOT.fullmatch(stem))
