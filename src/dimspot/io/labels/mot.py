"""MOTChallenge: a text file for each sequence, in which frames and pixels count from 1."""

from collections.abc import Sequence
from pathlib import Path

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.rows import Row, are_whole, is_number, read_rows
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, numbers
from dimspot.io.text import read_lines

OWN_NAMES = ("gt", "det")
_FULL_ROW = 9
"""Columns of a row as MOTChallenge writes it. One more ends in a position in the world, and has no class."""


def fits(row: Row, file: Path, scan: Scan) -> bool:
    """Shorter rows with spaces between them could as well be a frame, a box and a class."""
    cells = row.cells
    if len(cells) < 6 or not (are_whole(cells[:2]) and all(map(is_number, cells[2:6]))):
        return False
    distinct = len(cells) >= _FULL_ROW or "," in row.text or ";" in row.text
    return fold(file.stem) in OWN_NAMES or (
        distinct and max(numbers(cells[2:6])) > 1 and not scan.names_image(file)
    )


def read_mot(files: Sequence[tuple[Path, str]], scan: Scan, builder: LabelBuilder, predicted: bool) -> None:
    """The seventh column is a score in predictions. In labels, 0 there marks a box that does not count."""
    for file, text in files:
        folder, own = file.absolute().parent, fold(file.stem) in OWN_NAMES
        sequence = folder.parent if fold(folder.name) in OWN_NAMES else folder
        name = sequence.name if own else footage_named(file)
        entry = builder.add(Entry(name, file, moving=True, complete=True, or_nearby=own))
        listed = file.with_name("labels.txt")
        names = read_lines(listed) if listed.is_file() and listed != file else builder.given
        for row in read_rows(text):
            with builder.at(file, f"line {row.line}"):
                _read_row(numbers(row.cells), names, entry, builder, predicted)


def _read_row(
    values: Sequence[float], names: Sequence[str], entry: Entry, builder: LabelBuilder, predicted: bool
) -> None:
    if len(values) < 6:
        raise ValueError("needs the frame, track, left, top, width and height")
    frame, _, x, y, w, h, *rest = values
    label, box = entry.frame(frame_number(frame, 1)), (x - 1, y - 1, w, h)
    score = rest[0] if rest else None
    if score == 0 and not predicted:
        label.ignored.append(builder.region(box))
        return
    kind = int(rest[1]) if rest[1:] and len(values) <= _FULL_ROW else -1
    name = None if kind < 0 else names[kind - 1] if 0 < kind <= len(names) else str(kind)
    label.targets.append(builder.box(box, name, score if predicted else None))
