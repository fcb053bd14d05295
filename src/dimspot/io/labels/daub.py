"""The lists that come with DAUB, IRDST and ITSDT.

Each line holds an image's path, and then `left,top,right,bottom,class` for each of its boxes.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dimspot.io.images import IMAGE_SUFFIXES
from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import KIND_FOLDERS, fold, key_of, split_among, split_named
from dimspot.io.labels.rows import Row
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers
from dimspot.io.text import read_lines

# The path may hold spaces, so it ends at its suffix.
_LINE = re.compile(rf'"?(.*?(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))}))"?(\s.*|)', re.IGNORECASE)
_BOX = re.compile(r"\s+([-+\d.]+,){4}\d+(\s|$)")


def fits(row: Row, file: Path, scan: Scan) -> bool:
    line = _LINE.fullmatch(row.text.strip())
    return bool(line and _BOX.match(line[2]))


def read_daub(files: Sequence[tuple[Path, str]], scan: Scan, builder: LabelBuilder, predicted: bool) -> None:
    """A line with a path alone is an empty image."""
    for file, text in files:
        listed = file.with_name("classes.txt")
        names = dict(enumerate(read_lines(listed) if listed.is_file() else builder.given))
        entries: list[Entry] = []
        for count, row in enumerate(text.split("\n"), 1):
            with builder.at(file, place := f"line {count}"):
                if line := _LINE.fullmatch(row.strip()):
                    entries.append(
                        builder.add(Entry(line[1], file, split=split_among(file.stem), place=place))
                    )
                    _read_boxes(line[2].split(), names, entries[-1], builder)
                elif _BOX.search(row) or (entries and row.strip() and not row.startswith("#")):
                    raise ValueError("does not start with the path of an image")
        _mark_sequences(entries)


def _read_boxes(boxes: Sequence[str], names: dict[int, str], entry: Entry, builder: LabelBuilder) -> None:
    label = entry.frame(0)
    for box in boxes:
        if len(values := numbers(box.split(","))) != 5:
            raise ValueError(f"'{box:.40}' is not left,top,right,bottom,class")
        left, top, right, bottom, kind = values
        name = names.get(int(kind), f"{kind:g}")
        label.targets.append(builder.box((left, top, right - left, bottom - top), name))


def _mark_sequences(entries: Sequence[Entry]) -> None:
    """Lists of unrelated photos look the same, but they lie in `images` or `train`, or are not numbered."""
    folders = defaultdict(list)
    for entry in entries:
        folders[entry.name.replace("\\", "/").rpartition("/")[0]].append(entry)
    for folder, members in folders.items():
        name = fold(folder.rpartition("/")[2])
        numbered = all(key_of(entry.name)[0][-1].isdigit() for entry in members)
        for entry in members:
            entry.in_sequence = numbered and name not in ("", *KIND_FOLDERS) and not split_named(name)
