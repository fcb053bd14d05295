"""YOLO: one text file for each image, in the layout of Darknet or of Ultralytics."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from dimspot.io.labels.book import FAULTS, Book, Entry
from dimspot.io.labels.frames import Target
from dimspot.io.labels.names import Key, fold, folder_key, split_named
from dimspot.io.labels.outlines import Polygons
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers
from dimspot.io.text import read_lines, read_yaml

_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+\d.,eE]+){4}")
_NAME_FILES = re.compile(r".*\.names|_?classes\.txt|_darknet\.labels")
_SLACK = 0.5
"""How far past the image a share may reach. Values beyond that are pixels."""


@dataclass
class _Setup:
    """What the files that describe a data set say about the labels below them."""

    file: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    splits: dict[Key, str | None] = field(default_factory=dict)
    keypoints: bool = False


def looks_like_yolo(text: str) -> bool:
    return bool(_ROW.match(text))


def read_yolo(texts: dict[str, tuple[Path, str]], scan: Scan, book: Book) -> None:
    """`texts` holds each label file and its text, by its path from the root."""
    setups = _setups(scan, book)
    nearest: dict[str, tuple[_Setup, str | None]] = {}
    end = _track_column(text for _, text in texts.values())
    for path, (file, text) in texts.items():
        folder, _, name = path.rpartition("/")
        if folder not in nearest:
            setup, key = _nearest(setups, folder), folder_key(folder)
            splits = {split for end, split in setup.splits.items() if key[-len(end) :] == end}
            nearest[folder] = setup, splits.pop() if len(splits) == 1 else None
        setup, split = nearest[folder]
        label = book.add(Entry(name[:-4], file, split=split)).frame(0)
        label.relative = True
        for line, row in enumerate(text.split("\n"), 1):
            try:
                if cells := _cells(row):
                    label.targets.append(_target(numbers(cells[:end]), setup, book))
            except FAULTS as error:
                book.fault(file, f"line {line}", error)


def _cells(row: str) -> list[str]:
    return row.partition("#")[0].replace(",", ".").split()


def _track_column(texts: Iterable[str]) -> int | None:
    """`yolo track` adds the track's number after the box and any score, but not in a frame with no track."""
    whole: dict[int, bool] = {}
    for cells in (cells for text in texts for row in text.split("\n") if (cells := _cells(row))):
        whole[len(cells)] = whole.get(len(cells), True) and cells[-1].isdigit()
    width = max(whole, default=0)
    return width - 1 if width in (6, 7) and whole[width] and min(whole) >= width - 1 else None


def _target(values: Sequence[float], setup: _Setup, book: Book) -> Target:
    kind, *shares = values[:5] if setup.keypoints else values
    if len(shares) < 4 or kind < 0 or kind % 1:
        raise ValueError("needs a class number, and then the centre x, centre y, width and height")
    score = shares.pop() if len(shares) % 2 else None
    if min(shares) < -_SLACK or max(shares) > 1 + _SLACK:
        raise ValueError("holds pixels, but YOLO gives shares of the image's sides. Divide by the sides")
    if setup.names and kind not in setup.names:
        raise ValueError(f"has the class {kind:g}, which {setup.file} does not name")
    # Without a file of names, the `classes` of params.yaml give them in order.
    name = (setup.names or dict(enumerate(book.given))).get(int(kind)) or f"{kind:.0f}"
    if len(shares) > 4:
        outline = Polygons([shares])
        return book.box(outline.box(), name, score, outline)
    cx, cy, w, h = shares
    return book.box((cx - w / 2, cy - h / 2, w, h), name, score)


def _setups(scan: Scan, book: Book) -> dict[str, _Setup]:
    """By folder. A YAML file outranks a list of names beside it."""
    setups: dict[str, _Setup] = {}
    for path in scan.others:
        folder, _, name = fold(path).rpartition("/")
        if (listed := _NAME_FILES.fullmatch(name)) or name.endswith((".yaml", ".yml")):
            with book.at(file := scan.root / path):
                if listed:
                    setups.setdefault(folder, _Setup(file, dict(enumerate(read_lines(file)))))
                elif setup := _read_data_yaml(file):
                    setups[folder] = setup
    return setups


def _read_data_yaml(file: Path) -> _Setup | None:
    given = read_yaml(file)
    given = {fold(str(key)): value for key, value in given.items()} if isinstance(given, dict) else {}
    if not isinstance(names := given.get("names"), dict | list):
        return None
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    setup = _Setup(file, {int(at): str(name) for at, name in numbered}, keypoints="kpt_shape" in given)
    for key, places in given.items():
        if split := split_named(key):
            for place in places if isinstance(places, list) else [places]:
                # Train and val are often one folder, which then says nothing.
                if isinstance(place, str) and (end := folder_key(place.replace("\\", "/"))):
                    setup.splits[end] = split if setup.splits.get(end, split) == split else None
    return setup


def _nearest(setups: dict[str, _Setup], folder: str) -> _Setup:
    path = PurePosixPath(fold(folder))
    above = (str(each).removeprefix(".") for each in (path, *path.parents))
    alone = next(iter(setups.values())) if len(setups) == 1 else _Setup()
    return next((setups[each] for each in above if each in setups), alone)
