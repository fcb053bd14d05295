"""Label Studio's JSON export. Positions are percentages of the image's sides."""

import math
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from dimspot.io.clips import VIDEO_SUFFIXES
from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.keyframes import Keyframe, check_filled, fill
from dimspot.io.labels.names import key_of
from dimspot.io.labels.outlines import Polygons, box_around, corners, ellipse, turned
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, number, numbers

Json = dict[str, Any]
Track = tuple[list[Keyframe], str | None]
"""Keyframes in percentages, and their class."""

_SHAPES = ("rectangle", "polygon", "ellipse", "keypoint", "videorectangle", "brush", "bitmask")
_BOX = ("x", "y", "width", "height")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
# A sound track can outlast the pictures a little. A greater difference means another video.
_LENGTH_SHARE, _LENGTH_SECONDS = 0.02, 0.5


def read_label_studio(tasks: list[Json], file: Path, scan: Scan, builder: LabelBuilder) -> None:
    for task in tasks:
        with builder.at(file, place := f"task {task.get('id')}"):
            if "annotations" not in task and "annotation_id" in task:
                raise ValueError("is in the form JSON-MIN. Export the project as JSON")
            done = [each for each in task.get("annotations") or () if not each.get("was_cancelled")]
            if not done:
                continue
            if done[1:]:
                builder.note("of a task's several annotations, the ground truth or else the first is read")
            results = next((each for each in done if each.get("ground_truth")), done[0])["result"]
            entry = builder.add(Entry(_footage(task["data"], scan.stems), file, place=place))
            # A video in which nothing was marked has no track to show that it is one.
            entry.moving = entry.complete = "video" in task["data"] or key_of(entry.name)[1] in VIDEO_SUFFIXES
            _read_results(results, entry, builder)


def _footage(data: Json, stems: Collection[str]) -> str:
    texts = [unquote(re.sub(r"^.*\?d=|\?.*", "", text)) for text in data.values() if isinstance(text, str)]
    address = next((text for text in texts if key_of(text)[1]), None) or data.get("image") or texts[0]
    folder, _, name = address.rpartition("/")
    if "/upload" in folder:
        return name if key_of(name)[0][-1] in stems else _UPLOAD_PREFIX.sub("", name)
    return address


def _read_results(results: list[Json], entry: Entry, builder: LabelBuilder) -> None:
    # A shape's class can stand in a second result that has the same id.
    names = {
        result.get("id"): value[0]
        for result in results
        for key, value in result.get("value", {}).items()
        if key.endswith("labels") and value
    }
    shapes = [(each, each["type"].removesuffix("labels")) for each in results]
    shapes = [(result, kind) for result, kind in shapes if kind in _SHAPES]
    tracks = [(result["value"], _name(result, names)) for result, kind in shapes if kind == "videorectangle"]
    if tracks:
        _read_tracks(tracks, entry, builder)
    if entry.moving:
        return
    label = entry.frame(0)
    label.relative = True
    for result, kind in shapes:
        if result.get("original_width"):
            label.size = int(result["original_height"]), int(result["original_width"])
        label.targets.append(_target(kind, result["value"], label.size, _name(result, names), builder))


def _name(result: Json, names: dict[Any, str]) -> str | None:
    own = [value[0] for key, value in result["value"].items() if key.endswith("labels") and value]
    return own[0] if own else names.get(result.get("id"))


def _target(
    kind: str, value: Json, size: tuple[int, int] | None, name: str | None, builder: LabelBuilder
) -> Target:
    def shares(*keys: str) -> list[float]:
        return [number(value[key]) / 100 for key in keys]

    def turn(points: list[float]) -> list[float]:
        """About x, y, and in pixels, since shares of unequal sides would skew the shape."""
        sides = np.array(size[::-1] if size else (1, 1))
        pixels = (np.reshape(points, (-1, 2)) * sides).ravel().tolist()
        spun = turned(pixels, value.get("rotation") or 0, (sides * shares("x", "y")).tolist())
        return (np.reshape(spun, (-1, 2)) / sides).ravel().tolist()

    if kind == "keypoint":
        x, y = shares("x", "y")
        return builder.point(x, y, name)
    if kind == "rectangle":
        box = shares(*_BOX)
        return builder.box(box_around(turn(corners(box))) if value.get("rotation") else box, name)
    if kind == "polygon":
        outline = Polygons([[number(each) / 100 for point in value["points"] for each in point]])
    elif kind == "ellipse":
        outline = Polygons([turn(ellipse(*shares("x", "y", "radiusX", "radiusY")))])
    else:
        raise ValueError("holds brush strokes. Export them as PNG, into a folder `masks`")
    return builder.box(outline.box(), name, outline=outline)


def _read_tracks(tracks: list[tuple[Json, str | None]], entry: Entry, builder: LabelBuilder) -> None:
    entry.moving = entry.complete = True
    # Positions are shares of sides that the export does not give, so a box cannot be turned back.
    if turned_at := [key["frame"] for value, _ in tracks for key in value["sequence"] if key.get("rotation")]:
        raise ValueError(f"has a turned box in frame {turned_at[0]}. Set its rotation to 0, and export again")
    keyed = [([_keyframe(key) for key in value["sequence"]], name) for value, name in tracks]
    count, seconds = frame_number(tracks[0][0].get("framesCount") or 0), tracks[0][0].get("duration")
    entry.frames = _filled(keyed, range(count), entry.file, builder)
    if count and seconds:
        entry.retime = partial(_retimed, keyed, count, number(seconds), entry.file, builder)


def _keyframe(key: Json) -> Keyframe:
    return Keyframe(frame_number(key["frame"], 1), numbers(key[name] for name in _BOX), True, key["enabled"])


def _filled(tracks: list[Track], frames: range, file: Path, builder: LabelBuilder) -> dict[int, FrameLabel]:
    check_filled([(keys, frames) for keys, _ in tracks])
    labels: dict[int, FrameLabel] = {}
    for keys, name in tracks:
        for frame, box in fill(keys, frames):
            label = labels.setdefault(frame, FrameLabel(file, relative=True))
            label.targets.append(builder.box([value / 100 for value in box], name))
    return labels


def _retimed(
    tracks: list[Track],
    count: int,
    seconds: float,
    file: Path,
    builder: LabelBuilder,
    fps: float,
    length: int | None,
) -> dict[int, FrameLabel]:
    """The tracks in the frames of a video of `length` frames at `fps`.

    Label Studio cuts `seconds` into `count` frames at a rate of its own, which is 24 unless it is set.
    """
    length = length or round(seconds * fps)
    if not math.isclose(seconds, length / fps, rel_tol=_LENGTH_SHARE, abs_tol=_LENGTH_SECONDS):
        raise ValueError(
            f"was made for a video of {seconds:.3g} s, but this one lasts {length / fps:.3g} s. "
            "Put the video that was labelled in its place"
        )
    # The count is rounded, so it gives the rate only to within one frame in all.
    rates = (rate for rate in (fps, round(count / seconds)) if abs(rate * seconds - count) < 1 + 1e-3)
    ratio = fps / (next(rates, None) or count / seconds)
    moved = []
    for keys, name in tracks:
        # Of keyframes that fall on one frame of the video, the last one holds.
        by_frame = {min(round(key.frame * ratio), length - 1): key for key in sorted(keys)}
        moved.append(([key._replace(frame=frame) for frame, key in by_frame.items()], name))
    return _filled(moved, range(length), file, builder)
