"""MOTChallenge: a text file for each sequence, in which frames and pixels count from 1."""

import re
from pathlib import Path

from dimspot.io.labels.book import FAULTS, Book, Entry, frame_number
from dimspot.io.labels.names import fold
from dimspot.io.labels.outlines import numbers
from dimspot.io.labels.spreadsheet import footage_named
from dimspot.io.text import read_lines

_ROW = re.compile(r"\s*\d+(\.0*)?( *[,;] *[-+\d.eE]+){5}")
OWN_NAMES = ("gt", "det")


def looks_like_mot(text: str, file: Path) -> bool:
    return bool(_ROW.match(text)) or (fold(file.stem) in OWN_NAMES and text.lstrip()[:1] in "0123456789")


def read_mot(text: str, file: Path, book: Book, predicted: bool) -> None:
    """The seventh column is a score in predictions. In labels, 0 there marks a row that does not count."""
    folder = file.absolute().parent
    sequence = folder.parent if fold(folder.name) in OWN_NAMES else folder
    name = sequence.name if fold(file.stem) in OWN_NAMES else footage_named(file)
    entry = book.add(Entry(name, file, moving=True, complete=True, or_nearby=fold(file.stem) in OWN_NAMES))
    listed = file.with_name("labels.txt")
    names = dict(enumerate(read_lines(listed) if listed.is_file() and listed != file else book.given, 1))
    for line, row in enumerate(text.split("\n"), 1):
        try:
            if not (values := numbers(row.replace(",", " ").replace(";", " ").split())):
                continue
            if len(values) < 6:
                raise ValueError("needs the frame, track, left, top, width and height")
            frame, _, x, y, w, h, *rest = values
            if rest[:1] == [0] and not predicted:
                book.note("rows that are marked as not to be considered are left out")
                continue
            # Ten columns end in a position in the world, and have no class.
            kind = names.get(int(rest[1]), f"{rest[1]:g}") if len(rest) in (2, 3) and rest[1] >= 0 else None
            target = book.box((x - 1, y - 1, w, h), kind, rest[0] if rest and predicted else None)
            entry.frame(frame_number(frame, 1)).targets.append(target)
        except FAULTS as error:
            book.fault(file, f"line {line}", error)
