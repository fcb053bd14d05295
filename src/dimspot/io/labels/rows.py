"""Targets from the columns of a table, all rows at once: a video's table can have a million."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, pairwise, repeat
from pathlib import Path

import numpy as np

from dimspot.detections import Array
from dimspot.io.labels.book import Book
from dimspot.io.labels.frames import Target
from dimspot.io.labels.outlines import MAX_POSITION


@dataclass(frozen=True)
class Rows:
    """NaN stands for what a row does not give."""

    file: Path
    lines: Array
    boxes: Array
    """(4, N) x, y, w and h, as for `Book.box`."""
    classes: Sequence[str | None]
    scores: Array | None = None
    centres: Array | None = None
    """(2, N)"""

    def runs(self, keys: Sequence[Array], book: Book) -> Iterator[tuple[int, list[Target]]]:
        """The first row and the targets of each run of rows that agree in every column of `keys`."""
        starts = np.arange(len(self.lines)) == 0
        for key in keys:
            starts[1:] |= key[1:] != key[:-1]
        kept, names = self._checked(book)
        targets, firsts = self._targets(kept, names, book), np.flatnonzero(starts)
        bounds = np.append(0, kept.cumsum())[np.append(firsts, len(kept))].tolist()
        return zip(firsts.tolist(), [targets[start:stop] for start, stop in pairwise(bounds)], strict=True)

    def _checked(self, book: Book) -> tuple[Array, dict[str | None, str]]:
        """Which rows hold a sound target, and each class's name. `Book.box` words the others' faults."""
        given, (w, h) = ~np.isnan(self.boxes[0]), self.boxes[2:]
        written, names = dict.fromkeys(compress(self.classes, given.tolist())), {}
        for name in written:
            with suppress(ValueError):
                names[name] = book.class_of(name)
        sound = ((w > 0) & (h > 0) | (w == 0) & (h == 0)) & (np.abs(self.boxes).sum(axis=0) <= MAX_POSITION)
        if len(names) < len(written):
            sound &= [name in names for name in self.classes]
        for row in np.flatnonzero(given & ~sound).tolist():
            with book.at(self.file, f"line {self.lines[row]}"):
                book.box(self.boxes[:, row].tolist(), self.classes[row])
        return sound, names

    def _targets(self, kept: Array, names: dict[str | None, str], book: Book) -> list[Target]:
        scores: Iterator[float] = repeat(1.0)
        centres: Iterator[tuple[float, float] | None] = repeat(None)
        if self.scores is not None:
            book.scored |= not np.isnan(self.scores[kept]).all()
            scores = iter(np.nan_to_num(self.scores[kept], nan=1).tolist())
        if self.centres is not None:
            pairs = zip(*self.centres[:, kept].tolist(), strict=True)
            centres = ((x, y) if x == x and y == y else None for x, y in pairs)
        boxes = zip(*self.boxes[:, kept].tolist(), strict=True)
        classes = map(names.__getitem__, compress(self.classes, kept.tolist()))
        # As `Target._make` does, without a call to Python for each.
        return list(map(tuple.__new__, repeat(Target), zip(boxes, classes, scores, repeat(None), centres)))
