"""YOLO: one text file for each image, in the layout of Darknet or of Ultralytics."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePosixPath

from dimspot.io.clips import VIDEO_SUFFIXES
from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import Target
from dimspot.io.labels.names import Key, fold, folder_key, key_of, split_among, split_named
from dimspot.io.labels.outlines import Polygons
from dimspot.io.labels.rows import Row, are_whole, is_number, read_rows
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers
from dimspot.io.text import read_bytes, read_lines, read_yaml

_NAME_FILES = re.compile(r".*\.names|_?classes\.txt|_darknet\.labels")
_SLACK = 0.5
"""How far past the image a share may reach. Values beyond that are pixels."""


@dataclass
class _Config:
    """What the files that describe a data set say about the labels below them."""

    file: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    splits: dict[Key, str | None] = field(default_factory=dict)
    keypoints: bool = False


def fits(row: Row, file: Path, scan: Scan) -> bool:
    """Where a file is named after an image, a box in pixels is taken for YOLO's with a mistake."""
    if len(row.cells) < 5 or not (are_whole(row.cells[:1]) and all(map(is_number, row.cells[1:5]))):
        return False
    shares = numbers(row.cells[1:5])
    if min(shares) >= -_SLACK and max(shares) <= 1 + _SLACK:
        return scan.names_image(file) or min(shares[2:]) > 0
    return scan.names_image(file) and len(row.cells) == 5 and "," not in row.text


def read_yolo(files: Sequence[tuple[Path, str]], scan: Scan, builder: LabelBuilder, predicted: bool) -> None:
    """Each line holds a class number, and then a box by its centre or a polygon, as shares of the sides."""
    configs = _configs(scan, builder)
    rows = {file: list(read_rows(text)) for file, text in files}
    end = _track_column(row.cells for each in rows.values() for row in each)
    rows |= {file: [] for file in _backgrounds(list(rows), scan)}
    nearest = cache(partial(_nearest, configs))
    for file in rows:
        config, split = nearest(scan.place_of(file))
        label = builder.add(Entry(file.stem, file, split=split)).frame(0)
        label.relative = True
        for row in rows[file]:
            with builder.at(file, f"line {row.line}"):
                label.targets.append(_target(numbers(row.cells[:end]), config, builder))


def _backgrounds(files: Sequence[Path], scan: Scan) -> Iterator[Path]:
    """The empty label files that Ultralytics' layout, with `images` beside `labels`, lets users leave out.

    A split that has no label file at all is not labelled, as is usual for `test`.
    """
    paths = [scan.path_of(file) for file in files]
    splits = {_split_folder(path, "labels") for path in paths} - {None}
    given = {key_of(path[: -len(".txt")])[0] for path in paths}
    for path in scan.footage:
        key, suffix = key_of(path)
        if key not in given and suffix not in VIDEO_SUFFIXES and _split_folder(path, "images") in splits:
            given.add(key)
            mirrored = re.sub(r"(?i)^(.*/|)images/", r"\1labels/", path)
            yield (scan.root / mirrored).with_suffix(".txt")


def _split_folder(path: str, kind: str) -> tuple[str, str | None] | None:
    """The folder above a path's last folder named `kind`, and any split that is named below that."""
    above, found, below = f"/{fold(path)}".rpartition(f"/{kind}/")
    return (above, split_among(below.rpartition("/")[0])) if found else None


def _track_column(rows: Iterable[list[str]]) -> int | None:
    """`yolo track` adds the track's number after the box and any score, but not in a frame with no track."""
    whole: dict[int, bool] = {}
    for cells in rows:
        whole[len(cells)] = whole.get(len(cells), True) and cells[-1].isdigit()
    width = max(whole, default=0)
    return width - 1 if width in (6, 7) and whole[width] and min(whole) >= width - 1 else None


def _target(values: Sequence[float], config: _Config, builder: LabelBuilder) -> Target:
    kind, *shares = values[:5] if config.keypoints else values
    if len(shares) < 4 or kind < 0 or kind % 1:
        raise ValueError("needs a class number, and then the centre x, centre y, width and height")
    score = shares.pop() if len(shares) % 2 else None
    if min(shares) < -_SLACK or max(shares) > 1 + _SLACK:
        raise ValueError("holds pixels, but YOLO gives shares of the image's sides. Divide by the sides")
    if config.names and kind not in config.names:
        raise ValueError(f"has the class {kind:g}, which {config.file} does not name")
    # Without a file of names, the `classes` of params.yaml give them in order.
    name = (config.names or dict(enumerate(builder.given))).get(int(kind)) or f"{kind:.0f}"
    if len(shares) > 4:
        outline = Polygons([shares])
        return builder.box(outline.box(), name, score, outline)
    cx, cy, w, h = shares
    return builder.box((cx - w / 2, cy - h / 2, w, h), name, score)


def _configs(scan: Scan, builder: LabelBuilder) -> dict[str, _Config]:
    """By folder. A YAML file outranks a list of names beside it."""
    configs: dict[str, _Config] = {}
    for path in scan.others:
        folder, _, name = fold(path).rpartition("/")
        if (listed := _NAME_FILES.fullmatch(name)) or name.endswith((".yaml", ".yml")):
            with builder.at(file := scan.root / path):
                if listed:
                    configs.setdefault(folder, _Config(file, dict(enumerate(read_lines(file)))))
                elif b"names" in read_bytes(file).lower() and (config := _read_data_yaml(file)):
                    configs[folder] = config
    return configs


def _read_data_yaml(file: Path) -> _Config | None:
    given = read_yaml(file)
    given = {fold(str(key)): value for key, value in given.items()} if isinstance(given, dict) else {}
    if not isinstance(names := given.get("names"), dict | list):
        return None
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    config = _Config(file, {int(at): str(name) for at, name in numbered}, keypoints="kpt_shape" in given)
    for key, places in given.items():
        if split := split_named(key):
            for place in places if isinstance(places, list) else [places]:
                # Train and val are often one folder, which then says nothing.
                if isinstance(place, str) and (end := folder_key(place.replace("\\", "/"))):
                    config.splits[end] = split if config.splits.get(end, split) == split else None
    return config


def _nearest(configs: dict[str, _Config], folder: str) -> tuple[_Config, str | None]:
    """What describes the labels in a folder, and the split that it gives them."""
    path, key = PurePosixPath(fold(folder)), folder_key(folder)
    above = (str(each).removeprefix(".") for each in (path, *path.parents))
    alone = next(iter(configs.values())) if len(configs) == 1 else _Config()
    config = next((configs[each] for each in above if each in configs), alone)
    splits = {split for end, split in config.splits.items() if key[-len(end) :] == end}
    return config, splits.pop() if len(splits) == 1 else None
