"""Groups and splits that the user gives: in lists such as train.txt, or in a table of clips."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from dimspot.io.labels.book import Book
from dimspot.io.labels.names import fold, split_among, split_named
from dimspot.io.labels.spreadsheet import SOURCE
from dimspot.io.table import read_table
from dimspot.io.text import read_text

COLUMNS = {"clip": ("source", *SOURCE, "name"), "group": ("scene",), "split": ("subset", "set")}


class Assignment(NamedTuple):
    name: str
    file: Path
    line: int
    split: str | None
    group: str | None = None


def has_assignments(columns: Collection[str]) -> bool:
    return "clip" in columns and ("group" in columns or "split" in columns)


def read_clips_table(path: Path, book: Book) -> Iterator[Assignment]:
    for line, row in read_table(path, COLUMNS, has_assignments).rows(book.problems):
        with book.at(path, f"line {line}"):
            split = split_named(row.get("split", ""))
            if row.get("split") and not split:
                raise ValueError(f"the split '{row['split']}' is none of train, val and test")
            if not row["clip"]:
                raise ValueError("names no clip")
            yield Assignment(row["clip"], path, line, split, row.get("group") or None)


def list_split(path: str) -> str | None:
    """The split that a text file lists, by its name: `val.txt`, or `train_SIRST.txt` in `img_idx`."""
    *folders, name = fold(path).removesuffix(".txt").split("/")
    # Pascal VOC has lists for its other tasks too, and one for each class.
    if "imagesets" in folders and folders[-1] in ("action", "layout"):
        return None
    return split_among(name.partition("_")[0]) if folders[-1:] == ["img_idx"] else split_named(name)


def read_list(path: Path, split: str) -> Iterator[Assignment]:
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if (name := text.strip().strip('"')) and not name.startswith("#"):
            yield Assignment(name, path, line, split)
