"""Giving each entry of the labels to its image, video or folder of frames."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dimspot.io.clips import Clip, chip_name, clips_of
from dimspot.io.labels.builder import Entry
from dimspot.io.labels.frames import FrameLabel
from dimspot.io.labels.names import NameIndex, fold, folder_key, folder_split
from dimspot.io.labels.problems import Problems
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.splits import Assignment

_GAP = 8
"""Up to so many frames, or an eighth of a stretch, are left out, so that no two splits have adjacent ones."""


@dataclass(frozen=True)
class LabelledClip:
    """A clip with its labels, and with the group and the split that the user's files give it."""

    clip: Clip
    labels: Mapping[int, FrameLabel]
    """By frame number from 0."""
    complete: bool
    """True: a frame with no entry is labelled and empty. False: nobody labelled it."""
    group: str
    split: str | None
    label_file: Path | None
    stretch: int | None = None
    """If given, every so many frames are a clip and a group of their own."""

    @property
    def reviewed(self) -> bool:
        """Whether its labels are verdicts."""
        return any(label.judgement for label in self.labels.values())

    def stretch_of(self, number: int) -> str | None:
        """What a frame's stretch adds to the clip's name, or None for a frame in the gap before a stretch."""
        if self.stretch is None:
            return ""
        offset = number % self.stretch
        return f"#frame{number - offset}" if offset >= min(self.stretch // 8, _GAP) else None


@dataclass(slots=True)
class _Matched:
    """What has been said about one file, or one folder of frames."""

    labels: dict[int, FrameLabel] = field(default_factory=dict)
    entry: Entry | None = None
    complete: bool = False
    split: Assignment | None = None
    group: Assignment | None = None


class Matcher:
    """Gathers the labels, splits and groups of a scan's footage.

    A file goes by its path from the root, and a folder of frames by its path with a final slash.
    """

    def __init__(
        self, scan: Scan, sequences: bool | None, classes: Sequence[str], problems: Problems
    ) -> None:
        self.scan, self.sequences, self.classes, self.problems = scan, sequences, classes, problems
        self.files = {clip.name: clip for path in scan.footage for clip in clips_of(path, scan.root / path)}
        self.folders: dict[str, list[str]] = {}
        self.videos: dict[tuple[str, ...], list[str]] = {}
        for path, clip in self.files.items():
            if clip.kind == "still":
                self.folders.setdefault(_folder_of(clip), []).append(path)
            else:
                self.videos.setdefault(folder_key(path.rpartition("/")[0]), []).append(path)
        self.file_index, self.folder_index = NameIndex(self.files), NameIndex(self.folders)
        self.chips = {scan.path_of(clip.files[0]): path for path, clip in self.files.items() if clip.chip}
        self.chip_index = NameIndex(self.chips)
        self.joined = set(self.folders) if sequences else set()
        self.matched: dict[str, _Matched] = {}

    def label(self, entries: Sequence[Entry]) -> None:
        """Give each entry to the footage that it names."""
        for entry in entries:
            with self.problems.at(entry.where()):
                path = self._find(entry.name, entry.file, entry.split, entry.moving, entry.or_nearby)
                if entry.split:
                    self._set(path, Assignment(entry.name, entry.file, 0, entry.split))
                if path in self.folders:
                    self._label_folder(path, entry)
                else:
                    self._label_file(path, entry, entry.frames)
                    if entry.in_sequence and self.sequences is None:
                        self.joined.add(_folder_of(self.files[path]))

    def assign(self, given: Assignment) -> None:
        """Give a split or a group to the footage that it names."""
        with self.problems.at(given.file, f"line {given.line}"):
            self._set(self._find(given.name, given.file, given.split, folders=True), given)

    def clips(self) -> list[LabelledClip]:
        """All footage, with what has been matched to it."""
        clips, done = [], set()
        spellings: dict[str, str] = {}
        tables = {known.group.file for known in self.matched.values() if known.group}
        for path, clip in self.files.items():
            folder = _folder_of(clip)
            known = self.matched.get(path) or _Matched()
            if clip.kind == "still" and folder in self.joined:
                if folder in done:
                    continue
                done.add(folder)
                clip, known = self._join(folder)
            group = clip.name
            if known.group:
                # Two tables that both count their groups from 0 do not mean the same groups.
                table = f"{known.group.file.stem}/" if len(tables) > 1 else ""
                group = f"{table}{known.group.group}"
                group = spellings.setdefault(fold(group), group)
            split = known.split.split if known.split else folder_split(path.rpartition("/")[0])
            file = known.entry.file if known.entry else None
            clips.append(LabelledClip(clip, known.labels, known.complete, group, split, file))
        return clips

    def _find(self, name: str, file: Path, split: str | None, folders: bool, nearby: bool = False) -> str:
        near = self.scan.place_of(file)
        found = self.file_index.find(name, near, split) if name else []
        if not found and folders and name:
            found = self.folder_index.find(f"{name}/", near, split)
            if not found and "/" in self.folders and fold(name) == fold(self.scan.root.resolve().name):
                found = ["/"]
        if not found and (nearby or not name):
            found = self._nearby(near)
        if len(found) > 1:
            raise ValueError(
                f"'{name or file.name}' could mean {' or '.join(found[:3])}. "
                "Name the footage with its folder and suffix, or rename one of them"
            )
        if not found:
            if chips := self.chip_index.find(name, near):
                raise ValueError(f"'{name}' holds several images. Name one, as in '{self.chips[chips[0]]}'")
            raise ValueError(
                f"there is no footage '{name}' in {self.scan.root}. Add it, or correct the name"
                if name
                else "does not say which footage it labels. Give it the name of its video or folder"
            )
        return found[0]

    def _nearby(self, near: str) -> list[str]:
        """The footage in a label file's own folder, or in the folder that has its name."""
        return (
            self.videos.get(folder_key(near))
            or self.file_index.find("", near)
            or self.folder_index.find("", near)
            or (
                list(self.folders) if len(self.folders) == 1 and not (folder_key(near) or self.videos) else []
            )
        )

    def _label_folder(self, folder: str, entry: Entry) -> None:
        paths = dict(enumerate(self.folders[folder]))
        if not entry.moving and len(paths) > 1:
            raise ValueError("has no column for the frame or the file. Add one")
        numbers = [re.search(r"(?:^|/)frame_(\d+)\.\w+$", path) for path in paths.values()]
        if entry.by_file_number and all(numbers):
            paths = {
                int(number[1]): path for number, path in zip(numbers, paths.values(), strict=True) if number
            }
        if self.sequences is None and entry.moving:
            self.joined.add(folder)
        for number, path in paths.items():
            if entry.complete or number in entry.frames:
                self._label_file(path, entry, {0: entry.frames.get(number) or FrameLabel(entry.file)})
        if beyond := [n for n, label in entry.frames.items() if n not in paths and label.targets]:
            raise ValueError(
                f"labels {len(beyond)} frames that are not among the {len(paths)} images in "
                f"{self.scan.root / folder.strip('/')}, from frame {min(beyond)} on (counting from 0)"
            )

    def _label_file(self, path: str, entry: Entry, frames: Mapping[int, FrameLabel]) -> None:
        known, clip = self.matched.setdefault(path, _Matched()), self.files[path]
        if clip.kind == "still" and any(frames):
            if len(frames) > 1 or not entry.place:
                raise ValueError(f"labels frame {max(frames)}, but {path} is one image: frame 0")
            # A table may give each image's place in its sequence as well as its name.
            frames = {0: frames[max(frames)]}
        if clip.kind != "still" and not entry.moving:
            raise ValueError(f"labels one image, but {path} has many frames. Give each label's frame number")
        if entry.retime and (fps := clip.fps()):
            frames = entry.retime(fps, clip.length_hint())
        for number, label in frames.items():
            known.labels[number] = self._merged(known, number, label, path)
        if known.entry and known.complete and entry.complete and clip.kind != "still":
            raise ValueError(f"labels {path}, and so does {known.entry.where()}. Keep one")
        known.entry, known.complete = known.entry or entry, known.complete or entry.complete

    def _merged(self, known: _Matched, number: int, label: FrameLabel, path: str) -> FrameLabel:
        earlier = known.labels.get(number)
        if label.mask_file and not (earlier and earlier.mask_file):
            if earlier:
                return replace(earlier, mask_file=label.mask_file)
            if label.mask_class is None and not known.complete:
                if len(self.classes) != 1:
                    raise ValueError(f"is a mask for {path}, which has no boxes to give its class. Label it")
                return replace(label, mask_class=self.classes[0])
        if not earlier:
            return label
        if earlier.file == label.file and (earlier.relative, earlier.size) == (label.relative, label.size):
            return replace(
                earlier, targets=earlier.targets + label.targets, ignored=earlier.ignored + label.ignored
            )
        raise ValueError(f"labels {path}, and so does {earlier.file}. Keep one")

    def _set(self, path: str, given: Assignment) -> None:
        for each in self.folders.get(path, [path]):
            known = self.matched.setdefault(each, _Matched())
            for what in ("split", "group"):
                earlier, value = getattr(known, what), getattr(given, what)
                if earlier and value and fold(getattr(earlier, what)) != fold(value):
                    raise ValueError(
                        f"puts {each} in the {what} '{value}', but {earlier.file} "
                        f"puts it in '{getattr(earlier, what)}'. Keep one"
                    )
                if value:
                    setattr(known, what, given)

    def _join(self, folder: str) -> tuple[Clip, _Matched]:
        paths, whole = self.folders[folder], _Matched(complete=True)
        for number, path in enumerate(paths):
            known = self.matched.get(path) or _Matched()
            if 0 in known.labels:
                whole.labels[number] = known.labels[0]
            whole.entry, whole.complete = whole.entry or known.entry, whole.complete and known.complete
            whole.split, whole.group = whole.split or known.split, whole.group or known.group
        given = {each.split.split for path in paths if (each := self.matched.get(path)) and each.split}
        if len(given) > 1:
            self.problems.append(
                f"{self.scan.root / folder.strip('/')}: is one sequence, but its frames are listed in "
                "more than one split. List whole sequences, or set `sequences: false`."
            )
        name = folder.strip("/")
        first = self.files[paths[0]]
        if "/" not in first.name:
            name = self.scan.root.resolve().name + name
            name = "." if name in self.files or f"{name}/" in self.folders else name
        return Clip(name, tuple(self.files[path].files[0] for path in paths), "sequence", first.chip), whole


def _folder_of(clip: Clip) -> str:
    """The sequence that a still may be part of. Each chip of a mosaic camera has its own."""
    return f"{chip_name(clip.name.rpartition('/')[0], clip.chip)}/"
