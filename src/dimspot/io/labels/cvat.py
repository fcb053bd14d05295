"""CVAT's own XML 1.1, for images and for video, exported from a job, a task or a project."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.keyframes import Keyframe, check_filled, fill
from dimspot.io.labels.names import key_of, split_named
from dimspot.io.labels.outlines import Polygons, Runs, box_around, corners, ellipse, turned
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, numbers

_ATTRIBUTES = {
    "box": ("xtl", "ytl", "xbr", "ybr", "rotation"),
    "ellipse": ("cx", "cy", "rx", "ry", "rotation"),
    "mask": ("left", "top", "width", "height"),
    "polygon": (),
    "points": (),
}
_VIDEO_FRAME = re.compile(r"frame_(\d+)(\.png)?", re.IGNORECASE)


class _Task:
    """One video, or folder of frames. Its entry is made when a label first needs it."""

    def __init__(self, meta: Element, name: str, offset: int, file: Path, builder: LabelBuilder) -> None:
        self.name, self.offset, self.file, self.builder = name, offset, file, builder
        self.split = split_named(meta.findtext("subset") or "")
        step = re.search(r"step\s*=\s*([1-9]\d*)", meta.findtext("frame_filter") or "")
        start, stop = (frame_number(meta.findtext(f"{end}_frame") or 0) for end in ("start", "stop"))
        self.frames = range(start, stop + 1, int(step[1]) if step else 1)
        self.size = _size(meta.findtext("original_size/height"), meta.findtext("original_size/width"))
        self._entry: Entry | None = None

    def entry(self) -> Entry:
        self._entry = self._entry or self.builder.add(
            Entry(self.name, self.file, moving=True, split=self.split, by_file_number=True, or_nearby=True)
        )
        return self._entry

    def label(self, frame: int) -> FrameLabel:
        label = self.entry().frame(frame)
        label.size = self.size
        return label


def read_cvat(root: Element, file: Path, scan: Scan, builder: LabelBuilder) -> None:
    tasks = _tasks(root, file, builder)
    first = next(iter(tasks.values()))
    for image in root.findall("image"):
        with builder.at(file, place := f"image {image.get('name')}"):
            name, subset = image.attrib["name"], image.get("subset", "")
            task = tasks.get(image.get("task_id", ""), first)
            if (
                task.size
                and (frame := _VIDEO_FRAME.fullmatch(name))
                and key_of(name)[0][-1] not in scan.stems
            ):
                label = task.label(frame_number(int(frame[1]) - task.offset))
            else:
                path = f"{subset}/{name}" if subset and "/" not in name else name
                label = builder.add(Entry(path, file, split=split_named(subset), place=place)).frame(0)
                label.size = _size(image.get("height"), image.get("width"))
            for shape in _usable(image, builder):
                label.targets += _targets(shape.tag, _values(shape), shape.get("label"), builder)
    if root.find("image") is None:
        _read_tracks(root, tasks, file, builder)


def _tasks(root: Element, file: Path, builder: LabelBuilder) -> dict[str, _Task]:
    metas = root.findall("meta/project/tasks/task") or root.findall("meta/task") or root.findall("meta/job")
    tasks, offset, subset = {}, 0, None
    for meta in metas or [Element("task")]:
        # In a project, the frames of one subset's tasks are numbered end to end.
        offset, subset = offset if meta.findtext("subset") == subset else 0, meta.findtext("subset")
        name = meta.findtext("source") or root.findtext("meta/source") or meta.findtext("name") or file.stem
        meta.extend(root.findall("meta/original_size"))
        task = tasks[meta.findtext("id") or ""] = _Task(meta, name.strip(), offset, file, builder)
        offset += task.frames.start + task.frames.step * len(task.frames)
    return tasks


def _read_tracks(root: Element, tasks: dict[str, _Task], file: Path, builder: LabelBuilder) -> None:
    tracks = []
    for track in root.findall("track"):
        with builder.at(file, place := f"track {track.get('id')}"):
            task = tasks.get(track.get("task_id", ""), next(iter(tasks.values())))
            if shapes := list(_usable(track, builder)):
                keys = [_keyframe(shape, task.offset) for shape in shapes]
                # CVAT writes a shape that is no track as one, and closes it unless its number is near the
                # task's last. In a project that number includes the frames of the tasks before.
                if not keys[1:] and keys[0].frame + task.offset + task.frames.step >= task.frames.stop - 1:
                    keys = [keys[0]._replace(goes_on=False)]
                tracks.append((place, task, shapes[0].tag, track.get("label"), keys))
    check_filled([(keys, task.frames) for _, task, _, _, keys in tracks])
    for place, task, kind, name, keys in tracks:
        with builder.at(file, place):
            for frame, values in fill(keys, task.frames):
                task.label(frame).targets += _targets(kind, values, name, builder)
    for task in tasks.values():
        # Only the task's own frames were seen by whoever labelled it.
        entry = task.entry()
        entry.frames = dict.fromkeys(task.frames, FrameLabel(file, size=task.size)) | entry.frames


def _keyframe(shape: Element, offset: int) -> Keyframe:
    frame = frame_number(float(shape.attrib["frame"]) - offset)
    # CVAT usually writes the frames between keyframes too. Those, and masks, hold for one frame.
    goes_on = shape.get("keyframe") != "0" and shape.tag != "mask"
    return Keyframe(frame, _values(shape), shape.get("outside", "0") == "0", goes_on)


def _usable(parent: Element, builder: LabelBuilder) -> Iterator[Element]:
    for shape in parent:
        if shape.tag in _ATTRIBUTES:
            yield shape
        elif shape.tag not in ("tag", "attribute"):
            builder.note(f"shapes of the kind '{shape.tag}' are left out")


def _values(shape: Element) -> list[float]:
    given = {"rotation": "0", **shape.attrib}
    values = list(map(given.get, _ATTRIBUTES[shape.tag]))
    if listed := given.get("rle") or given.get("points"):
        values += listed.replace(";", " ").replace(",", " ").split()
    return numbers(values)


def _targets(kind: str, values: Sequence[float], name: str | None, builder: LabelBuilder) -> list[Target]:
    if kind == "points":
        return [builder.point(x, y, name) for x, y in zip(values[::2], values[1::2], strict=True)]
    if kind == "box":
        left, top, right, bottom, degrees = values
        box = (left, top, right - left, bottom - top)
        if degrees:
            box = box_around(turned(corners(box), degrees, ((left + right) / 2, (top + bottom) / 2)))
        return [builder.box(box, name)]
    if kind == "mask":
        left, top, width, height = map(int, values[:4])
        runs = Runs.from_rows([int(count) for count in values[4:]], (height, width), (left, top))
        return [builder.box(runs.box(), name, outline=runs)]
    ring = turned(ellipse(*values[:4]), values[4], values[:2]) if kind == "ellipse" else values
    outline = Polygons([ring])
    return [builder.box(outline.box(), name, outline=outline)]


def _size(height: str | None, width: str | None) -> tuple[int, int] | None:
    return (int(height), int(width)) if height and width else None
