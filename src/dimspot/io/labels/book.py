"""What a format's reader writes down: entries, classes and faults."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from dimspot.detections import DEFAULT_CLASS
from dimspot.errors import DimspotError, suggest
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.names import fold
from dimspot.io.labels.outlines import MAX_POSITION, Outline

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
    rate: float | None = None
    """The frames a second by which it numbers frames, where that is the labelling tool's own setting."""

    def frame(self, number: int) -> FrameLabel:
        if (label := self.frames.get(number)) is None:
            label = self.frames[number] = FrameLabel(self.file, [])
        return label

    def where(self) -> str:
        return f"{self.file}, {self.place}" if self.place else str(self.file)


class Book:
    def __init__(self, classes: Sequence[str] | None = None) -> None:
        self.given = list(classes or [])
        self.entries: list[Entry] = []
        self.problems: list[str] = []
        self.notes: dict[str, None] = {}
        self.scored = self.outlined = False
        """Whether any target has a score, and any an outline or a mask."""
        self.used: dict[str, str] = {}
        """The one spelling of each class, by its folded name."""
        self._known = {fold(name): name for name in self.given}
        self._spelt: dict[str | None, str] = {}

    def add(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        return entry

    def note(self, text: str) -> None:
        """Something that the user should know, but need not put right."""
        self.notes[text] = None

    def at(self, file: Path, place: str = "") -> "_Place":
        """A context in which a fault is written down, and reading goes on after it."""
        return _Place(self, file, place)

    def fault(self, file: Path, place: str, error: Exception) -> None:
        where = f"{file}, {place}" if place else str(file)
        if isinstance(error, DimspotError):
            self.problems.append(str(error))
        elif isinstance(error, ValueError):
            text = str(error)
            self.problems.append(f"{where}: {text}{'' if text.endswith(('.', '?')) else '.'}")
        else:
            cause = f"has no {error}" if isinstance(error, KeyError) else f"is laid out wrongly ({error})"
            self.problems.append(f"{where}: {cause}. Correct it, or export the labels again.")

    def class_of(self, written: str | None) -> str:
        """The class that a label means. None stands for a format or table without classes."""
        if written is None:
            if self.given[1:]:
                raise ValueError("gives no class, but `classes` lists several. List one, or none")
            written = self.given[0] if self.given else DEFAULT_CLASS
        if written not in self._spelt:
            key, tidy = fold(written), " ".join(written.split())
            if not 0 < len(key) <= MAX_CLASS_LENGTH:
                raise ValueError(f"a class needs a name of 1 to {MAX_CLASS_LENGTH} letters")
            if self.given and key not in self._known:
                raise ValueError(f"the class '{tidy}' is not under `classes`. {suggest(tidy, self.given)}")
            name = self._spelt[written] = self.used.setdefault(key, self._known.get(key, tidy))
            if name != tidy:
                self.note(f"the class '{tidy}' is read as '{name}'")
        return self._spelt[written]

    def box(
        self,
        box: Sequence[float],
        name: str | None,
        score: float | None = None,
        outline: Outline | None = None,
    ) -> Target:
        """A target at x, y, w, h. One with no width and no height is a point."""
        x, y, w, h = box
        if not (w > 0 and h > 0) and not w == h == 0:
            raise ValueError(f"a box is {w:g} wide and {h:g} high, and both must be above 0")
        if not abs(x) + abs(y) + w + h <= MAX_POSITION:
            raise ValueError(f"a box lies past the limit of {MAX_POSITION:,} pixels")
        if score is not None:
            self.scored = True
        if outline:
            self.outlined = True
        kind = self._spelt.get(name) or self.class_of(name)
        # Target's own constructor would double the time of this method.
        return tuple.__new__(Target, ((x, y, w, h), kind, 1.0 if score is None else score, outline, None))

    def point(self, x: float, y: float, name: str | None, score: float | None = None) -> Target:
        """A target at x, y from the image's corner."""
        return self.box((x, y, 0, 0), name, score)


FAULTS = (DimspotError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)
"""What reading a file raises when it does not have its format's layout."""


@dataclass(slots=True)
class _Place:
    book: Book
    file: Path
    place: str

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool:
        if isinstance(error, FAULTS):
            self.book.fault(self.file, self.place, error)
        return isinstance(error, FAULTS)
