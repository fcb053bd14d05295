"""The labels that another tool's predictions are scored against, with any footage beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dimspot.detections import Array
from dimspot.errors import DimspotError, raise_together
from dimspot.io.clips import VIDEO_SUFFIXES, Clip, chip_name, find_files
from dimspot.io.images import has_suffix
from dimspot.io.labels import Entry, FrameLabel, Ids, NameIndex, read_footage, read_labels
from dimspot.io.labels.scan import scan_files


@dataclass(frozen=True, eq=False)
class TruthClip:
    """One image, video or sequence. The fields are those of `LabelledClip`."""

    name: str
    labels: Mapping[int, FrameLabel]
    complete: bool
    group: str
    split: str | None
    moving: bool
    footage: Clip | None = None
    """None where the labels came without footage."""

    def frames(self, step: int, last: int) -> Iterator[tuple[int, Array | None]]:
        """The number and pixels of every step-th labelled frame. Without footage, a video ends at `last`."""
        end = max([last, *self.labels]) + 1
        numbers = range(0, end, step) if self.complete else sorted(self.labels)[::step]
        if self.footage is None:
            yield from ((number, None) for number in numbers)
            return
        chosen, length = set(numbers), 0

        def wanted(number: int) -> bool:
            nonlocal length
            length = number + 1
            return number % step == 0 if self.complete else number in chosen

        yield from ((frame.number, frame.pixels) for frame in self.footage.frames(wanted))
        if end > length:
            raise DimspotError(
                f"{self.name}: has only frames 0 to {length - 1}, but there are "
                f"{'predictions' if last >= length else 'labels'} for frame {end - 1}. Count frames from 0."
            )


Place = tuple[TruthClip, int | None]
"""A whole clip, or the frame of a sequence that one image file holds."""


class Truth:
    """The clips that can be scored, and a way to find them by name."""

    def __init__(
        self, clips: list[TruthClip], classes: list[str], notes: list[str], root: Path, ids: Ids
    ) -> None:
        self.clips, self.classes, self.notes, self.ids = clips, classes, notes, ids
        self._places: dict[str, Place] = {clip.name: (clip, None) for clip in clips}
        for clip in clips:
            if clip.footage and clip.footage.files[1:]:
                files = enumerate(clip.footage.files)
                self._places |= {
                    chip_name(file.relative_to(root).as_posix(), clip.footage.chip): (clip, at)
                    for at, file in files
                }
        self._index = NameIndex(self._places)

    def find(self, name: str, near: str = "", split: str | None = None) -> Place | None:
        """What `name` means, in a file of the folder `near`. Raises ValueError if it can mean several."""
        found = self._index.find(name, near, split)
        if found[1:]:
            raise ValueError(
                f"'{name}' could mean {' or '.join(found[:3])}. Name it with its folder and suffix"
            )
        return self._places[found[0]] if found else None


def read_truth(path: Path, labels: str | None) -> Truth:
    """The labels in a file or folder. `labels` names their format, where the files do not tell it."""
    footage = read_footage(path, labels=labels) if _has_footage(path) else None
    # A folder of nothing but masks looks like footage without labels.
    if footage and (footage.has_masks if labels == "masks" else footage.format or footage.problems):
        raise_together(f"The labels in {path} need correcting", footage.problems)
        clips = [
            TruthClip(c.clip.name, c.labels, c.complete, c.group, c.split, c.clip.kind != "still", c.clip)
            for c in footage.clips
        ]
        return Truth(clips, footage.classes, footage.notes, footage.root, footage.ids)
    alone = read_labels(path, labels=labels)
    raise_together(f"The labels in {path} need correcting", alone.problems)
    if not alone.entries:
        raise DimspotError(f"{path}: holds no labels. Give a label file, or a folder of labels or masks.")
    clips, notes = _subjects(alone.entries, path), list(alone.notes)
    if any(clip.complete and clip.moving for clip in clips):
        notes.append("the videos are not with their labels, so each ends at its last label or prediction")
    return Truth(clips, alone.classes, notes, path, alone.ids)


def folder_of(entry: Entry, source: Path) -> str:
    """Where an entry's file lies within the file or folder `source` that it was read from."""
    root = source if source.is_dir() else source.parent
    return entry.file.relative_to(root).as_posix().rpartition("/")[0]


def _has_footage(path: Path) -> bool:
    if path.is_dir():
        return bool(scan_files(path, find_files(path)).footage)
    return has_suffix(path, VIDEO_SUFFIXES)


def _subjects(entries: Sequence[Entry], source: Path) -> list[TruthClip]:
    clips: dict[str, TruthClip] = {}
    masks, problems = [], []
    for entry in entries:
        name = f"{folder_of(entry, source)}/{entry.name}".strip("/") or source.stem
        if any(label.mask_file and not label.mask_class for label in entry.frames.values()):
            masks.append((name, entry))
        elif name in clips:
            problems.append(f"{entry.where()}: labels '{entry.name}' a second time. Give one label file.")
        else:
            clips[name] = TruthClip(name, entry.frames, entry.complete, name, entry.split, entry.moving)
    index = NameIndex(clips)
    for name, entry in masks:
        if len(found := index.find(name)) != 1:
            problems.append(f"{entry.file}: is the mask of {len(found)} labelled images, and not of one.")
            continue
        labels = dict(clips[found[0]].labels)
        for number, mask in entry.frames.items():
            labels[number] = replace(labels.get(number, mask), mask_file=mask.mask_file)
        clips[found[0]] = replace(clips[found[0]], labels=labels)
    raise_together(f"The labels in {source} need correcting", problems)
    return list(clips.values())
