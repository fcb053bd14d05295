"""Text files of labels that have one record on each line, and no header."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?\d+(\.0*)?")
_GAP = re.compile(r"(?<=[^\s,])\s+(?=[^\s,])")
# A spreadsheet's error, such as #N/A or #REF!, is a bad cell and no comment.
_COMMENT = re.compile(r"(^|\s)#(?!N/A|[A-Z/0]+[!?]).*")
_BOX_VALUES = 4


class Row(NamedTuple):
    line: int
    """From 1."""
    text: str
    cells: list[str]


def read_rows(text: str) -> Iterator[Row]:
    """The lines that hold anything, without comments and without any titles above the first record."""
    rows = (Row(line, row, _cells(row)) for line, row in enumerate(text.split("\n"), 1))
    return dropwhile(_is_title, (row for row in rows if row.cells))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def are_whole(cells: Sequence[str]) -> bool:
    return all(map(_WHOLE.fullmatch, cells))


def _cells(row: str) -> list[str]:
    """An empty cell keeps its place. Between semicolons or spaces, a comma is a decimal mark."""
    row = _COMMENT.sub("", row).replace('"', "").rstrip(",; \t")
    if ";" in row:
        cells = row.replace(",", ".").split(";")
    elif len(_GAP.findall(row)) >= row.count(","):
        cells = row.replace(",", ".").split()
    else:
        cells = row.split(",")
    return [cell.strip() for cell in cells]


def _is_title(row: Row) -> bool:
    """A record starts with a number. One whose first cell is damaged still holds a box, and is no title."""
    return not is_number(row.cells[0]) and sum(map(is_number, row.cells)) < _BOX_VALUES
