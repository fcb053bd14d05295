"""Label Studio's JSON export. Positions are percentages of the image's sides."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from dimspot.io.labels.book import Book, Entry
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.keyframes import Keyframe, check_filled, fill
from dimspot.io.labels.names import key_of
from dimspot.io.labels.outlines import Polygons, box_around, corners, ellipse, turned
from dimspot.io.labels.values import frame_number, numbers

Json = dict[str, Any]

_SHAPES = ("rectangle", "polygon", "ellipse", "keypoint", "videorectangle", "brush", "bitmask")
_BOX = ("x", "y", "width", "height")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def read_label_studio(tasks: list[Json], file: Path, book: Book, stems: Collection[str]) -> None:
    for task in tasks:
        with book.at(file, place := f"task {task.get('id')}"):
            if "annotations" not in task and "annotation_id" in task:
                raise ValueError("is in the form JSON-MIN. Export the project as JSON")
            done = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
            if not done:
                continue
            if done[1:]:
                book.note("of a task's several annotations, the ground truth or else the first is read")
            results = next((each for each in done if each.get("ground_truth")), done[0])["result"]
            entry = book.add(Entry(_footage(task["data"], stems), file, place=place))
            _read_results(results, entry, book)


def _footage(data: Json, stems: Collection[str]) -> str:
    texts = [unquote(re.sub(r"^.*\?d=|\?.*", "", text)) for text in data.values() if isinstance(text, str)]
    address = next((text for text in texts if key_of(text)[1]), None) or data.get("image") or texts[0]
    folder, _, name = address.rpartition("/")
    if "/upload" in folder:
        return name if key_of(name)[0][-1] in stems else _UPLOAD_PREFIX.sub("", name)
    return address


def _read_results(results: list[Json], entry: Entry, book: Book) -> None:
    # A shape's class can stand in a second result that has the same id.
    names = {
        result.get("id"): value[0]
        for result in results
        for key, value in result.get("value", {}).items()
        if key.endswith("labels") and value
    }
    shapes = [(each, each["type"].removesuffix("labels")) for each in results]
    shapes = [(result, kind) for result, kind in shapes if kind in _SHAPES]
    if any(kind == "videorectangle" for _, kind in shapes):
        _read_tracks([(result["value"], _name(result, names)) for result, _ in shapes], entry, book)
        return
    label = entry.frame(0)
    label.relative = True
    for result, kind in shapes:
        if result.get("original_width"):
            label.size = int(result["original_height"]), int(result["original_width"])
        label.targets.append(_target(kind, result["value"], label.size, _name(result, names), book))


def _name(result: Json, names: dict[Any, str]) -> str | None:
    own = [value[0] for key, value in result["value"].items() if key.endswith("labels") and value]
    return own[0] if own else names.get(result.get("id"))


def _target(kind: str, value: Json, size: tuple[int, int] | None, name: str | None, book: Book) -> Target:
    def shares(*keys: str) -> list[float]:
        return [number / 100 for number in numbers([value[key] for key in keys])]

    def turn(points: list[float]) -> list[float]:
        """About x, y, and in pixels, since shares of unequal sides would skew the shape."""
        sides = np.array(size[::-1] if size else (1, 1))
        pixels = (np.reshape(points, (-1, 2)) * sides).ravel().tolist()
        spun = turned(pixels, value.get("rotation") or 0, (sides * shares("x", "y")).tolist())
        return (np.reshape(spun, (-1, 2)) / sides).ravel().tolist()

    if kind == "keypoint":
        x, y = shares("x", "y")
        return book.point(x, y, name)
    if kind == "rectangle":
        box = shares(*_BOX)
        return book.box(box_around(turn(corners(box))) if value.get("rotation") else box, name)
    if kind == "polygon":
        outline = Polygons([[number / 100 for point in value["points"] for number in numbers(point)]])
    elif kind == "ellipse":
        outline = Polygons([turn(ellipse(*shares("x", "y", "radiusX", "radiusY")))])
    else:
        raise ValueError("holds brush strokes. Export them as PNG, into a folder `masks`")
    return book.box(outline.box(), name, outline=outline)


def _read_tracks(tracks: list[tuple[Json, str | None]], entry: Entry, book: Book) -> None:
    entry.moving = entry.complete = True
    # Positions are shares of sides that the export does not give, so a box cannot be turned back.
    if turned_at := [key["frame"] for value, _ in tracks for key in value["sequence"] if key.get("rotation")]:
        raise ValueError(f"has a turned box in frame {turned_at[0]}. Set its rotation to 0, and export again")
    first = tracks[0][0]
    frames = range(frame_number(first.get("framesCount") or 0))
    entry.rate = len(frames) / first["duration"] if frames and first.get("duration") else None
    keyed = [
        [
            Keyframe(frame_number(key["frame"], 1), numbers([key[at] for at in _BOX]), True, key["enabled"])
            for key in value["sequence"]
        ]
        for value, _ in tracks
    ]
    check_filled([(keys, frames) for keys in keyed])
    for keys, (_, name) in zip(keyed, tracks, strict=True):
        for frame, box in fill(keys, frames):
            label = entry.frames.setdefault(frame, FrameLabel(entry.file, relative=True))
            label.targets.append(book.box([value / 100 for value in box], name))
