"""Sorting a folder's files into footage, masks, previews and possible label files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io.arrays import matlab_images
from dimspot.io.clips import VIDEO_SUFFIXES, is_footage
from dimspot.io.labels.names import fold, footage_named, stem_and_suffix
from dimspot.io.limits import reading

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
    outputs: list[str] = field(default_factory=list)
    """The folders that `detect` wrote, whose files are left out."""
    stems: set[str] = field(default_factory=set)
    """The folded stems of the footage."""
    clips: set[str] = field(default_factory=set)
    """The folded stems of the videos, and the folded names of the folders that hold several images."""

    def path_of(self, file: Path) -> str:
        """The path of a file from the root."""
        return file.relative_to(self.root).as_posix()

    def place_of(self, file: Path) -> str:
        """The folder of a file, from the root. A file outside the root counts as lying in it."""
        return self.path_of(file).rpartition("/")[0] if file.is_relative_to(self.root) else ""

    def names_footage(self, file: Path) -> bool:
        """Whether a file is named after an image, a video or a folder of frames."""
        names = {fold(file.stem), fold(footage_named(file)), stem_and_suffix(fold(file.stem))[0]}
        return bool(names & self.stems or names & self.clips)

    def names_image(self, file: Path) -> bool:
        """Whether a file is named after an image, and after no video or folder of frames."""
        return fold(file.stem) in self.stems and fold(file.stem) not in self.clips

    def image_of(self, file: Path, stated: str | None) -> str:
        """The image of a label file. The name that it states goes stale, so the file's own comes first."""
        return file.stem if fold(file.stem) in self.stems or not self.stems else stated or file.stem


def scan_files(root: Path, files: Iterable[Path]) -> Scan:
    """Sort `files`, which lie below `root`."""
    scan = Scan(root)
    folders: dict[str, list[tuple[str, str, str]]] = {}
    for file in files:
        path = scan.path_of(file)
        folder, _, name = path.rpartition("/")
        stem, suffix = stem_and_suffix(fold(name))
        if _holds_image(file) if suffix == ".mat" else is_footage(file):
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
                    name = path.rpartition("/")[2][: -len(suffix) or None]
                    scan.masks[path] = (
                        name if stem in plain and kind else name[: len(owner) - len(stem) or None]
                    )
            else:
                scan.footage.append(path)
                scan.stems.add(stem)
                if suffix in VIDEO_SUFFIXES:
                    scan.clips.add(stem)
                elif found[1:]:
                    scan.clips.add(fold(folder.rpartition("/")[2] or root.absolute().name))
    return scan


def _holds_image(file: Path) -> bool:
    """A damaged MATLAB file may be labels. It goes to their reader, which names the fault before any work."""
    with suppress(DimspotError), reading(file, "a MATLAB file"):
        return bool(matlab_images(file))
    return False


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
