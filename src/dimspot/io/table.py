"""CSV as spreadsheets save it: any separator, decimal commas, titles above the header, empty rows."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io.cells import plain_text
from dimspot.io.text import read_text

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""Lines searched for the header."""

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and its headings as `heading` writes them, best first. An unlisted name is the best."""

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")
_DIGITS = re.compile(r"[+-]?[\d.,]*\d[.,]?([eE][+-]?\d+)?")


class NoHeaderError(DimspotError):
    """The file is not the kind of table that was asked for."""


@dataclass(frozen=True)
class Table:
    """A CSV file whose header has been found."""

    path: Path
    columns: dict[str, int]
    """The position of each known column that the header has."""
    header: list[str]
    text: str
    separator: str
    header_line: int

    def rows(self, problems: list[str] | None = None) -> Iterator[tuple[int, dict[str, str]]]:
        """The line number and trimmed cells, by column name, of each row that holds anything.

        A row of the wrong length is added to `problems`, or raises DimspotError if there is no such list.
        """
        width = max(at for at, cell in enumerate(self.header, 1) if cell)
        for line, cells in self._records():
            if len(cells) > width and any(cells[len(self.header) :]):
                fault = (
                    f"{self.path}, line {line}: has {len(cells)} cells under a header of {width}. "
                    f"Put quotes around any cell that holds '{self.separator}'."
                )
                if problems is None:
                    raise DimspotError(fault)
                problems.append(fault)
                continue
            cells += [""] * (width - len(cells))
            row = {name: cells[at] for name, at in self.columns.items()}
            if any(row.values()):
                yield line, {name: plain_text(cell) for name, cell in row.items()}

    def number(self, cell: str) -> float:
        """A cell's value, with either decimal mark. Raises ValueError with the cause."""
        if not self._comma_decimals:
            with suppress(ValueError):
                if math.isfinite(value := float(cell)):
                    return value
        digits = _bare(cell)
        if not _DIGITS.fullmatch(digits):
            raise ValueError(f"'{cell}' is not a number" if cell else "a number is missing")
        mark = _decimal_mark(digits) or (min(self._marks) if len(self._marks) == 1 else None)
        if mark is None and _GROUPED.fullmatch(digits):
            raise ValueError(f"'{cell}' could be a fraction or thousands: save it with no digit grouping")
        whole, _, fraction = digits.partition(mark or "?")
        if re.search("[.,]", fraction) or (re.search("[.,]", whole) and not _GROUPED.fullmatch(whole)):
            raise ValueError(f"'{cell}' is not a number")
        value = float(re.sub("[.,]", "", whole) + (f".{fraction}" if fraction else ""))
        if not math.isfinite(value):
            raise ValueError(f"'{cell}' is too large")
        return value

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        lines = islice(io.StringIO(self.text), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        start, unpaired = self.header_line + 1, self.text.count('"') % 2
        try:
            for record in reader:
                cells = [cell.strip() for cell in record]
                if unpaired and any("\n" in cell for cell in record):
                    raise csv.Error("a quote is never closed")
                # Tables that were joined end to end repeat their header.
                if cells != self.header:
                    yield start, cells
                start = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise DimspotError(f"{self.path}, line {start}: {error}. Look for a stray quote.") from error

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks of the cells that can be read only one way."""
        places = self.columns.values()
        cells = (_bare(cells[at]) for _, cells in self._records() for at in places if at < len(cells))
        return {mark for cell in cells if _DIGITS.fullmatch(cell) and (mark := _decimal_mark(cell))}

    @cached_property
    def _comma_decimals(self) -> bool:
        possible = "," in self.text if self.separator != "," else '"' in self.text
        return possible and "," in self._marks


def heading(cell: str) -> str:
    """A header cell without its case, spaces, punctuation or unit: 'X min (px)' becomes 'xmin'."""
    return re.sub(r"[(\[].*|[\W_]+", "", cell.casefold()).removesuffix("px")


def read_table(
    path: Path, columns: Columns, enough: Callable[[Collection[str]], bool] | None = None
) -> Table:
    """The table under the first line that is a header.

    Args:
        path: A UTF-8 file.
        columns: The columns to look for.
        enough: Whether the names of the columns found make a header. By default, all are needed.
    """
    text = read_text(path)
    ranked = {name: words if name in words else (heading(name), *words) for name, words in columns.items()}
    for number, line in enumerate(text.split("\n", HEADER_WITHIN)[:HEADER_WITHIN], 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator), [])
            headings = [heading(cell) for cell in cells]
            chosen = {
                name: next((word for word in words if word in headings), None)
                for name, words in ranked.items()
            }
            found = {name: headings.index(word) for name, word in chosen.items() if word}
            if enough(found) if enough else len(found) == len(columns):
                if twice := [word for word in chosen.values() if word and headings.count(word) > 1]:
                    raise DimspotError(f"{path}, line {number}: two columns are '{twice[0]}'. Rename one.")
                return Table(path, found, [cell.strip() for cell in cells], text, separator, number)
    raise NoHeaderError(f"{path}: has no header row. It needs the columns {', '.join(columns)}.")


def _bare(cell: str) -> str:
    """Without the spaces and apostrophes that group digits, and with a plain minus sign."""
    return re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", cell).replace("\u2212", "-")


def _decimal_mark(digits: str) -> str | None:
    """None for a whole number, and for one such as 1,234 that does not tell."""
    marks = re.findall("[.,]", digits)
    if _GROUPED.fullmatch(digits):
        return {".": ",", ",": "."}[marks[0]] if marks[1:] else None
    return marks[-1] if marks else None
