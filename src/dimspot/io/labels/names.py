"""Finding the footage that a label file names. Names are only compared: no path in a label file is opened."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from dimspot.io.clips import VIDEO_SUFFIXES
from dimspot.io.images import CUBE_SUFFIXES, IMAGE_SUFFIXES

FOOTAGE_SUFFIXES = IMAGE_SUFFIXES + VIDEO_SUFFIXES + CUBE_SUFFIXES

# Folders that say what kind of file they hold, and so differ between footage and its labels.
KIND_FOLDERS = frozenset(
    "images image imgs img img1 jpegimages pngimages frames videos video "  # noqa: SIM905
    "labels label annotations annotation masks mask gt det groundtruth segmentationclass".split()
)
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)
_LABEL_WORD = r"(labels?|annotations?|gt|ground[-_ ]?truth|truth|boxes|points|targets|detections)"
_MAX_NAMESAKES = 32
"""Namesakes past this number are not told apart one by one, which would take quadratic time."""
_MAX_DEPTH = 16
"""Folders of a label's path that are compared, from its end."""

Key = tuple[str, ...]


def fold(name: str) -> str:
    """Equal for names that differ only in letter case, spacing, or how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@lru_cache(maxsize=1024)
def split_named(word: str) -> str | None:
    """'train', 'val' or 'test' for any usual spelling, such as 'Validation' or 'train2017'."""
    return _SPLITS.get(re.sub(r"20\d\d$", "", fold(word)))


def split_among(text: str) -> str | None:
    """The one split that is a word of a name such as 'instances_val2017' or 'obj_train_data'."""
    found = {split for word in re.split(r"[\W_]+", text) if (split := split_named(word))}
    return found.pop() if len(found) == 1 else None


@lru_cache(maxsize=1024)
def folder_split(folder: str) -> str | None:
    """The split that a path's folders are named after."""
    return next(filter(None, map(split_named, reversed(folder.split("/")))), None)


@lru_cache(maxsize=1024)
def folder_key(folder: str) -> Key:
    """A folder's path without the parts, such as `images` and `labels`, that only say what it holds."""
    parts = (fold(part) for part in folder.split("/"))
    return tuple(part for part in parts if part not in KIND_FOLDERS and part not in ("", ".", ".."))


def stem_and_suffix(name: str) -> tuple[str, str]:
    """Of a folded file name. Only footage has suffixes: 'scan.1' is all stem."""
    if name.endswith(".fits.gz"):
        return name[:-8], name[-8:]
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix) if dot + suffix in FOOTAGE_SUFFIXES else (name, "")


def footage_named(file: Path) -> str:
    """The clip that a label file names: `a` for `a.csv` and `a_labels.csv`; none for `labels.csv`."""
    return re.sub(rf"(^|[-_. ]){_LABEL_WORD}$", "", file.stem, flags=re.IGNORECASE)


def key_of(path: str) -> tuple[Key, str]:
    """The folders and stem that tell a path from others, and its suffix. A folder's path ends in a slash."""
    folder, _, name = path.replace("\\", "/").rpartition("/")
    stem, suffix = stem_and_suffix(fold(name))
    return folder_key(folder) + ((stem,) if stem else ()), suffix


class NameIndex:
    """Paths, found by any name that ends as they do: with or without folders or suffix, in any case."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._whole: dict[Key, list[str]] = {}
        self._ends: dict[Key, list[str]] = {}
        self._below: dict[tuple[str, Key], list[str]] = {}
        self._folders: set[str] = set()
        for path in paths:
            key, _ = key_of(path)
            self._whole.setdefault(key, []).append(path)
            self._folders.update(key[:-1])
            for start in range(len(key)):
                self._ends.setdefault(key[start:], []).append(path)
                if start > 1:
                    self._below.setdefault((key[start - 2], key[start:]), []).append(path)

    def find(self, name: str, near: str = "", split: str | None = None) -> list[str]:
        """The paths that fit `name` best, from a label file in the folder `near`. One, if all is well."""
        own, suffix = key_of(name)
        key = folder_key(near) + own
        found = self._whole.get(key) or (self._whole.get(own) if own[1:] else None) or self._by_end(key)
        if not 1 < len(found) <= _MAX_NAMESAKES:
            return found
        written = name.replace("\\", "/")
        for fits in (
            lambda path: path == f"{near}/{written}".removeprefix("/"),
            lambda path: f"/{written}".endswith(f"/{path}") or f"/{path}".endswith(f"/{written}"),
            lambda path: key_of(path)[1] == suffix != "",
            lambda path: split and split_among(path.rpartition("/")[0]) == split,
            lambda path: set(key_of(path)[0]) <= set(key),
        ):
            found = [path for path in found if fits(path)] or found
        return found

    def _by_end(self, key: Key) -> list[str]:
        for start in range(max(len(key) - _MAX_DEPTH, 0), len(key)):
            if found := self._ends.get(key[start:]):
                if not start or key[start - 1] not in self._folders:
                    return found
                # With footage in a folder `day1`, `day1/5.jpg` may be `day1/ir/5.jpg` but not `day2/5.jpg`.
                return self._below.get((key[start - 1], key[start:]), [])
        return []
