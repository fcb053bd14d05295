"""What a format's reader produces: entries, classes, notes and faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.detections import DEFAULT_CLASS
from dimspot.errors import suggest
from dimspot.io.labels.frames import ANY_CLASS, FrameLabel, Target
from dimspot.io.labels.names import fold
from dimspot.io.labels.outlines import MAX_POSITION, Box, Outline
from dimspot.io.labels.problems import Problems

MAX_CLASS_LENGTH = 200


@dataclass(slots=True)
class Entry:
    """The labels that one file gives to one image, video or sequence."""

    name: str
    """The footage as the label file calls it: a path with or without folders and suffix."""
    file: Path
    frames: dict[int, FrameLabel] = field(default_factory=dict)
    """By frame number from 0. A still image is frame 0."""
    moving: bool = False
    """Whether it numbers frames, and so may mean a folder of images."""
    complete: bool = False
    """Whether a frame that it does not list is labelled and empty."""
    split: str | None = None
    place: str = ""
    """Where in the file it starts, such as 'line 7'."""
    by_file_number: bool = False
    """Whether frame 7 of a folder is `frame_000007.png`, if there are such files, and not its eighth."""
    or_nearby: bool = False
    """Whether it means the one clip in the label file's folder, if none has its name."""
    in_sequence: bool = False
    """Whether it labels one image whose folder is a sequence."""
    retime: Callable[[float, int | None], dict[int, FrameLabel]] | None = None
    """Gives `frames` for the video's true rate and length, where the labelling tool has a rate of its own."""

    def frame(self, number: int) -> FrameLabel:
        """The label of a frame, which is added if it is new."""
        if number not in self.frames:
            self.frames[number] = FrameLabel(self.file)
        return self.frames[number]

    def where(self) -> str:
        """The file, and what tells this entry from the file's others, for a message."""
        where = f"{self.file}, {self.place}" if self.place else str(self.file)
        return where if self.name in self.file.name or self.name in self.place else f"{where} ({self.name})"


class LabelBuilder:
    """Gathers the labels of one format. `classes` are those that the user allows, if they are limited."""

    def __init__(self, classes: Sequence[str] | None = None) -> None:
        self.given = list(classes or [])
        self.entries: list[Entry] = []
        self.problems = Problems()
        self.at = self.problems.at
        self.notes: dict[str, None] = {}
        self.scored = self.outlined = False
        """Whether any target has a score, and any an outline or a mask."""
        self.used: dict[str, str] = {}
        """The one spelling of each class, by its folded name."""
        self._allowed = {fold(name): name for name in self.given}

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        return entry

    def note(self, text: str) -> None:
        """Record something that the user should know, but need not put right."""
        self.notes[text] = None

    def class_of(self, written: str | None) -> str:
        """The class that a label means. None stands for a format or table without classes."""
        if written is None:
            if self.given[1:]:
                raise ValueError("gives no class, but `classes` lists several. List one, or none")
            written = self.given[0] if self.given else DEFAULT_CLASS
        key, tidy = fold(written), " ".join(written.split())
        if not 0 < len(key) <= MAX_CLASS_LENGTH:
            raise ValueError(f"a class needs a name of 1 to {MAX_CLASS_LENGTH} letters")
        if self.given and key not in self._allowed:
            raise ValueError(f"the class '{tidy}' is not under `classes`. {suggest(tidy, self.given)}")
        name = self.used.setdefault(key, self._allowed.get(key, tidy))
        if name != tidy:
            self.note(f"the class '{tidy}' is read as '{name}'")
        return name

    def box(
        self,
        box: Sequence[float],
        name: str | None,
        score: float | None = None,
        outline: Outline | None = None,
    ) -> Target:
        """A target at x, y, w, h from the image's corner. One with no width and no height is a point."""
        self.scored |= score is not None
        self.outlined |= outline is not None
        return Target(_checked(box), self.class_of(name), 1.0 if score is None else score, outline)

    def point(self, x: float, y: float, name: str | None, score: float | None = None) -> Target:
        """A target at x, y from the image's corner."""
        return self.box((x, y, 0, 0), name, score)

    def region(self, box: Sequence[float], name: str | None = ANY_CLASS) -> Target:
        """A box x, y, w, h for `FrameLabel.ignored`."""
        self.note("a detection in a crowd or an ignored region is neither a hit nor a false alarm")
        return Target(_checked(box), ANY_CLASS if name == ANY_CLASS else self.class_of(name))


def _checked(box: Sequence[float]) -> Box:
    x, y, w, h = box
    if not (w > 0 and h > 0) and not w == h == 0:
        raise ValueError(f"a box is {w:g} wide and {h:g} high, and both must be above 0")
    if not abs(x) + abs(y) + w + h <= MAX_POSITION:
        raise ValueError(f"a box lies past the limit of {MAX_POSITION:,} pixels")
    return x, y, w, h
