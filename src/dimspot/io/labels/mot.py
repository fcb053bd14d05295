"""MOTChallenge: a text file for each sequence, in which frames and pixels count from 1."""

import math
import re
from pathlib import Path

import numpy as np

from dimspot.detections import Array
from dimspot.io.labels.book import FAULTS, Book, Entry
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.rows import Rows
from dimspot.io.labels.values import frame_number, numbers
from dimspot.io.table import plain_rows
from dimspot.io.text import read_lines

_ROW = re.compile(r'\s*"?\d+(\.0*)?("? *[,;] *"?[-+\d.eE]+){5}')
OWN_NAMES = ("gt", "det")


def looks_like_mot(text: str, stem: str) -> bool:
    """`stem` is the file's, folded."""
    if stem in OWN_NAMES:  # A title above the rows must not hide them.
        return text.lstrip()[:1] in "0123456789" or bool(_ROW.search(text, 0, 4096))
    return bool(_ROW.match(text))


def read_mot(text: str, file: Path, book: Book, predicted: bool) -> None:
    """The seventh column is a score in predictions. In labels, 0 there marks a row that does not count."""
    folder = file.absolute().parent
    sequence = folder.parent if fold(folder.name) in OWN_NAMES else folder
    name = sequence.name if fold(file.stem) in OWN_NAMES else footage_named(file)
    entry = book.add(Entry(name, file, moving=True, complete=True, or_nearby=fold(file.stem) in OWN_NAMES))
    listed = file.with_name("labels.txt")
    names = dict(enumerate(read_lines(listed) if listed.is_file() and listed != file else book.given, 1))
    lines, values = _values(text, file, book)
    if not predicted and (ignored := values[:, 6] == 0).any():
        book.note("rows that are marked as not to be considered are left out")
        lines, values = lines[~ignored], values[~ignored]
    frames, _, x, y, w, h, scores, numbered = values.T
    kinds, places = np.unique(numbered, return_inverse=True)
    classes = np.array([names.get(int(kind), f"{kind:g}") if kind >= 0 else None for kind in kinds], object)
    rows = Rows(
        file, lines, np.array([x - 1, y - 1, w, h]), classes[places].tolist(), scores if predicted else None
    )
    written = frames.tolist()
    for row, targets in rows.runs([frames], book):
        try:
            entry.frame(frame_number(written[row], 1)).targets += targets
        except FAULTS as error:
            book.fault(file, f"line {lines[row]}", error)


def _values(text: str, file: Path, book: Book) -> tuple[Array, Array]:
    """The rows' line numbers, and their (N, 8) values up to the class. One that is not given is NaN."""
    plain = plain_rows(text, ",", float)
    if plain is not None and plain.shape[1] >= 6 and np.isfinite(plain).all():
        values, width = np.full((len(plain), 8), np.nan), _width(plain.shape[1])
        values[:, :width] = plain[:, :width]
        return np.arange(1, len(plain) + 1), values
    lines, rows = [], []
    for line, row in enumerate(text.split("\n"), 1):
        with book.at(file, f"line {line}"):
            if given := numbers(_cells(row)):
                if len(given) < 6:
                    raise ValueError("needs the frame, track, left, top, width and height")
                rows.append([*given[: _width(len(given))], math.nan, math.nan][:8])
                lines.append(line)
    return np.array(lines, int), np.reshape(rows, (-1, 8))


def _cells(row: str) -> list[str]:
    """An empty cell keeps its place. Between semicolons, a comma is a decimal mark."""
    row = row.replace('"', "").rstrip(",; \t")
    return row.replace(",", ".").split(";") if ";" in row else row.split("," if "," in row else None)


def _width(columns: int) -> int:
    """How many of a row's columns count. Ten end in a position in the world, and have no class."""
    return min(columns, 8 if columns < 10 else 7)
