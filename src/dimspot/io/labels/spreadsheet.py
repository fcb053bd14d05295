"""CSV of boxes or points, for a video, a sequence or many stills."""

import math
import re
from collections.abc import Collection
from pathlib import Path

from dimspot.io.labels.book import FAULTS, Book, Entry, frame_number
from dimspot.io.labels.frames import Target
from dimspot.io.labels.names import fold, key_of, split_named
from dimspot.io.table import Table

SOURCE = (
    *("file", "filename", "filepath", "path", "image", "imagename", "imagefile", "imagepath", "img"),
    *("video", "videoname", "videofile", "clip", "clipname", "sequence", "imageid", "videoid"),
)
COLUMNS = {
    "source": SOURCE,
    "frame": ("frameid", "frameindex", "frameidx", "framenumber", "frameno", "framenum", "framenr"),
    "x": ("xmin", "x1", "left", "xtl", "minx", "bboxx", "bbleft", "bboxleft", "column", "col"),
    "y": ("ymin", "y1", "top", "ytl", "miny", "bboxy", "bbtop", "bboxtop", "row"),
    "right": ("xmax", "x2", "xbr", "maxx"),
    "bottom": ("ymax", "y2", "ybr", "maxy"),
    "w": ("bboxwidth", "bboxw", "boxwidth", "bbwidth", "width"),
    "h": ("bboxheight", "bboxh", "boxheight", "bbheight", "height"),
    "cx": ("xc", "xcenter", "xcentre", "centerx", "centrex", "centroidx", "xcentroid"),
    "cy": ("yc", "ycenter", "ycentre", "centery", "centrey", "centroidy", "ycentroid"),
    "class": ("classname", "label", "labelname", "category", "categoryname", "type", "classid", "categoryid"),
    "name": (),
    "score": ("confidence", "conf", "probability"),
    "split": ("subset",),
}
_LAYOUTS = (
    ("x", "y", "right", "bottom"),
    ("x", "y", "w", "h"),
    ("cx", "cy", "w", "h"),
    ("cx", "cy"),
    ("x", "y"),
)
_KIND = r"(labels?|annotations?|gt|ground[-_ ]?truth|truth|boxes|points|targets|detections)"
_BLANK = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_STRIDE_FROM = 5
"""Labelled frames, all some step apart, from which a table is taken to skip the frames between them."""


def has_positions(columns: Collection[str]) -> bool:
    return any(all(name in columns for name in layout) for layout in _LAYOUTS)


def footage_named(file: Path) -> str:
    """The clip that a label file names: `a` for `a.csv` and `a_labels.csv`; none for `labels.csv`."""
    return re.sub(rf"(^|[-_. ]){_KIND}$", "", file.stem, flags=re.IGNORECASE)


def read_spreadsheet(table: Table, book: Book, stems: Collection[str]) -> None:
    """`stems` are those of the footage, folded."""
    path, columns = table.path, table.columns
    layout = next(layout for layout in _LAYOUTS if all(name in columns for name in layout))
    if len(layout) == 2 and (odd := [name for name in ("w", "h", "right", "bottom") if name in columns]):
        raise ValueError(
            f"has the column '{table.header[columns[odd[0]]]}' but not its pair. Add that column"
        )
    own = path.stem if fold(path.stem) in stems else footage_named(path)
    source, kind = _name_columns(table)
    entries: dict[str, Entry] = {} if source else {own: Entry(own, path, moving="frame" in columns)}
    for line, row in table.rows(book.problems):
        try:
            name = row[source] if source else own
            if source and not name:
                raise ValueError("names no file. Fill in that cell on every row")
            if name not in entries:
                entries[name] = Entry(name, path, moving=bool(row.get("frame")), place=f"line {line}")
            entry = entries[name]
            label = entry.frame(frame_number(table.number(row["frame"])) if entry.moving else 0)
            entry.split = entry.split or split_named(row.get("split", "")) if "split" in row else None
            if not all(row[column].lower() in _BLANK for column in layout):
                label.targets.append(_target(table, book, row, layout, row[kind] if kind else None))
        except FAULTS as error:
            book.fault(path, f"line {line}", error)
    _take_shares(list(entries.values()), layout)
    for entry in entries.values():
        step = math.gcd(*(number - next(iter(entry.frames)) for number in entry.frames))
        skips = step > 1 and len(entry.frames) >= _STRIDE_FROM and "score" not in columns
        if skips:
            book.note(f"tables with rows only every {step} frames leave the frames between unlabelled")
        entry.complete = entry.moving and not skips
        if not (source or entry.moving):
            entry.frame(0)
        book.add(entry)


def _name_columns(table: Table) -> tuple[str | None, str | None]:
    """The columns of the footage and the class. One headed `name` may be either."""
    source, kind = (name if name in table.columns else None for name in ("source", "class"))
    if "name" in table.columns and (first := next(table.rows([]), None)):
        if key_of(first[1]["name"])[1]:
            return source or "name", kind
        if not kind or first[1][kind].isdigit():
            return source, "name"
    return source, kind


def _target(
    table: Table, book: Book, row: dict[str, str], layout: tuple[str, ...], name: str | None
) -> Target:
    x, y, *rest = (table.number(row[column]) for column in layout)
    score = table.number(row["score"]) if row.get("score") else None
    if not rest:
        return book.point(x + 0.5, y + 0.5, name, score)
    w, h = (rest[0] - x, rest[1] - y) if "right" in layout else rest
    if "cx" in layout:
        return book.box((x + 0.5 - w / 2, y + 0.5 - h / 2, w, h), name, score)
    centre = (table.number(row["cx"]), table.number(row["cy"])) if row.get("cx") and row.get("cy") else None
    return book.box((x, y, w, h), name, score, centre=centre)


def _take_shares(entries: list[Entry], layout: tuple[str, ...]) -> None:
    """A table whose targets would all lie within the first pixel holds shares of the sides."""
    shift = 0.5 if "cx" in layout or len(layout) == 2 else 0
    labels = [label for entry in entries for label in entry.frames.values()]
    boxes = [target.box for label in labels for target in label.targets]
    if all(max(x, y) - shift < 1 and max(w, h) < 1 for x, y, w, h in boxes) and any(
        (x - shift) % 1 or w for x, _, w, _ in boxes
    ):
        for label in labels:
            label.relative = True
            label.targets = [
                target._replace(
                    box=(target.box[0] - shift, target.box[1] - shift, *target.box[2:]), centre=None
                )
                for target in label.targets
            ]
