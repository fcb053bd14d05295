"""Groups and splits that the user gives: in lists such as train.txt, or in a table of clips."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dimspot.errors import DimspotError
from dimspot.io.labels.names import fold, split_among, split_named
from dimspot.io.labels.problems import Problems
from dimspot.io.labels.spreadsheet import SOURCE
from dimspot.io.table import heading, read_table
from dimspot.io.text import read_text

COLUMNS = {
    "clip": ("source", *SOURCE, "name"),
    "group": ("groups", "groupid", "groupname", "scene", "scenes", "sceneid", "scenename"),
    "split": ("splits", "splitname", "subset", "subsets", "set", "partition"),
}
_LIKENESS = 0.72
"""difflib's ratio from which a heading is taken for a slip: `gruop` and `grp` pass it, but not `crop`."""


class Assignment(NamedTuple):
    """The split or the group that one line of a file gives to the footage `name`."""

    name: str
    file: Path
    line: int
    split: str | None
    group: str | None = None


def is_clips_table(path: Path) -> bool:
    """Whether a table is meant to give groups or splits, by its name or by its header."""
    if re.search(r"[-_]clips$|^(groups|splits)$", fold(path.stem)):
        return True
    try:
        table = read_table(path, COLUMNS, lambda columns: "clip" in columns or "group" in columns)
    except DimspotError:
        return False
    if "clip" not in table.columns:  # In one clip's labels, a `group` is a group of targets.
        return not any(heading(cell) in ("frame", "x", "cx", "xmin") for cell in table.header)
    return len(table.columns) > 1 or any(map(_meant_for, table.header))


def _meant_for(cell: str) -> str | None:
    """The column that a heading is nearly that of."""
    word = heading(cell)
    close = difflib.get_close_matches(word, ("group", "split"), cutoff=_LIKENESS)
    return next((name for name in ("group", "split") if name in close or name in word), None)


def read_clips_table(path: Path, problems: Problems) -> Iterator[Assignment]:
    """The rows of a table with the columns `clip`, and `group`, `split` or both."""
    table = read_table(path, COLUMNS, lambda columns: "clip" in columns)
    for cell in table.header:
        if (name := _meant_for(cell)) and name not in table.columns:
            raise DimspotError(
                f"{path}: has a column '{cell}'. Head it '{name}' if it is that, or remove it."
            )
    if len(table.columns) == 1:
        raise DimspotError(f"{path}: has no column 'group' or 'split'. Give a column one of these headings.")
    for line, row in table.rows(problems):
        with problems.at(path, f"line {line}"):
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
    """The footage that a text file names, one on each line."""
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if (name := text.strip().strip('"')) and not name.startswith("#"):
            yield Assignment(name, path, line, split)
