"""The labels that another tool's predictions are scored against, with any footage beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dimspot.detections import Array
from dimspot.errors import DimspotError, raise_together
from dimspot.io.clips import VIDEO_SUFFIXES, Clip, find_files
from dimspot.io.images import has_suffix
from dimspot.io.labels import Entry, FrameLabel, Ids, NameIndex, read_footage, read_labels
from dimspot.io.labels.scan import scan_files


@dataclass(frozen=True, eq=False)
class Subject:
    """One image, video or sequence. The fields are those of `LabelledClip`."""

    name: str
    labels: Mapping[int, FrameLabel]
    complete: bool
    group: str
    split: str | None
    moving: bool
    clip: Clip | None = None
    """None where the labels came without footage."""

    def frames(self, step: int, last: int) -> Iterator[tuple[int, Array | None]]:
        """The number and pixels of every step-th labelled frame. Without footage, a video ends at `last`."""
        end = max([last, *self.labels]) + 1
        numbers = range(0, end, step) if self.complete else sorted(self.labels)[::step]
        if self.clip is None:
            yield from ((number, None) for number in numbers)
            return
        chosen, length = set(numbers), 0

        def wanted(number: int) -> bool:
            nonlocal length
            length = number + 1
            return number % step == 0 if self.complete else number in chosen

        yield from ((frame.number, frame.pixels) for frame in self.clip.frames(wanted))
        if end > length:
            raise DimspotError(
                f"{self.name}: has only frames 0 to {length - 1}, but there are "
                f"{'predictions' if last >= length else 'labels'} for frame {end - 1}. Count frames from 0."
            )


Place = tuple[Subject, int | None]
"""A whole subject, or the frame of a sequence that one image file holds."""


class Truth:
    def __init__(
        self, subjects: list[Subject], classes: list[str], notes: list[str], root: Path, ids: Ids
    ) -> None:
        self.subjects, self.classes, self.notes, self.ids = subjects, classes, notes, ids
        self._places: dict[str, Place] = {subject.name: (subject, None) for subject in subjects}
        for subject in subjects:
            if subject.clip and subject.clip.files[1:]:
                files = enumerate(subject.clip.files)
                self._places |= {file.relative_to(root).as_posix(): (subject, at) for at, file in files}
        self._index = NameIndex(self._places)

    def find(self, name: str, near: str = "") -> Place | None:
        """What `name` means, in a file of the folder `near`. Raises ValueError if it can mean several."""
        found = self._index.find(name, near)
        if found[1:]:
            raise ValueError(
                f"'{name}' could mean {' or '.join(found[:3])}. Name it with its folder and suffix"
            )
        return self._places[found[0]] if found else None


def read_truth(path: Path, labels: str | None) -> Truth:
    """`labels` names the format, where the files do not tell it."""
    if _has_footage(path) and (footage := read_footage(path, labels=labels)).format:
        raise_together(f"The labels in {path} need correcting", footage.problems)
        subjects = [
            Subject(c.clip.name, c.labels, c.complete, c.group, c.split, c.clip.kind != "still", c.clip)
            for c in footage.clips
        ]
        return Truth(subjects, footage.classes, footage.notes, footage.root, footage.ids)
    alone = read_labels(path, labels=labels)
    raise_together(f"The labels in {path} need correcting", alone.problems)
    if not alone.entries:
        raise DimspotError(f"{path}: holds no labels. Give a label file, or a folder of labels or masks.")
    subjects, notes = _subjects(alone.entries, path), list(alone.notes)
    if any(subject.complete and subject.moving for subject in subjects):
        notes.append("the videos are not with their labels, so each ends at its last label or prediction")
    return Truth(subjects, alone.classes, notes, path, alone.ids)


def folder_of(entry: Entry, source: Path) -> str:
    """Where an entry's file lies within the file or folder `source` that it was read from."""
    root = source if source.is_dir() else source.parent
    return entry.file.relative_to(root).as_posix().rpartition("/")[0]


def _has_footage(path: Path) -> bool:
    if path.is_dir():
        return bool(scan_files(path, find_files(path)).footage)
    return has_suffix(path, VIDEO_SUFFIXES)


def _subjects(entries: Sequence[Entry], source: Path) -> list[Subject]:
    subjects: dict[str, Subject] = {}
    masks, problems = [], []
    for entry in entries:
        name = f"{folder_of(entry, source)}/{entry.name}".strip("/") or source.stem
        if any(label.mask_file and not label.mask_class for label in entry.frames.values()):
            masks.append((name, entry))
        elif name in subjects:
            problems.append(f"{entry.where()}: labels '{entry.name}' a second time. Give one label file.")
        else:
            subjects[name] = Subject(name, entry.frames, entry.complete, name, entry.split, entry.moving)
    index = NameIndex(subjects)
    for name, entry in masks:
        if len(found := index.find(name)) != 1:
            problems.append(f"{entry.file}: is the mask of {len(found)} labelled images, and not of one.")
            continue
        labels = dict(subjects[found[0]].labels)
        for number, mask in entry.frames.items():
            labels[number] = replace(labels.get(number, mask), mask_file=mask.mask_file)
        subjects[found[0]] = replace(subjects[found[0]], labels=labels)
    raise_together(f"The labels in {source} need correcting", problems)
    return list(subjects.values())
