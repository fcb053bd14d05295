"""CSV of boxes or points, for a video, a sequence or many stills."""

import math
from collections.abc import Collection

import numpy as np

from dimspot.detections import Array
from dimspot.io.labels.book import FAULTS, Book, Entry
from dimspot.io.labels.names import fold, footage_named, key_of, split_named
from dimspot.io.labels.rows import Rows
from dimspot.io.labels.values import frame_number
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
_BLANK = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_STRIDE_FROM = 5
"""Labelled frames, all some step apart, from which a table is taken to skip the frames between them."""


def has_positions(columns: Collection[str]) -> bool:
    return any(all(name in columns for name in layout) for layout in _LAYOUTS)


def read_spreadsheet(table: Table, book: Book, stems: Collection[str]) -> None:
    """`stems` are those of the footage, folded."""
    path, columns = table.path, table.columns
    layout = next(layout for layout in _LAYOUTS if all(name in columns for name in layout))
    if len(layout) == 2 and (odd := [name for name in ("w", "h", "right", "bottom") if name in columns]):
        raise ValueError(
            f"has the column '{table.header[columns[odd[0]]]}' but not its pair. Add that column"
        )
    own = path.stem if fold(path.stem) in stems else footage_named(path)
    lines, cells = _cells(table, layout, book)
    source, kind = _name_columns(cells)
    boxes, relative = _boxes(cells, layout)
    centred = len(layout) == 4 and "cx" not in layout and {"cx", "cy"} <= cells.keys() and not relative
    centres = np.array([cells["cx"], cells["cy"]]) if centred else None
    classes = cells[kind].tolist() if kind else [None] * len(lines)
    rows = Rows(path, lines, boxes, classes, cells.get("score"), centres)
    names, frames, splits = (
        cells[key].tolist() if key in cells else None for key in (source, "frame", "split")
    )
    entries: dict[str, Entry] = {} if source else {own: Entry(own, path, moving="frame" in columns)}
    for row, targets in rows.runs([cells[key] for key in (source, "frame", "split") if key in cells], book):
        try:
            name, frame = names[row] if names else own, frames[row] if frames else math.nan
            if names and not name:
                raise ValueError("names no file. Fill in that cell on every row")
            if (entry := entries.get(name)) is None:
                entry = Entry(name, path, moving=not math.isnan(frame), place=f"line {lines[row]}")
                entries[name] = entry
            label = entry.frame(frame_number(frame) if entry.moving else 0)
            label.targets += targets
            label.relative = relative
            if splits:
                entry.split = entry.split or split_named(splits[row])
        except FAULTS as error:
            book.fault(path, f"line {lines[row]}", error)
    for entry in entries.values():
        first = next(iter(entry.frames), 0)
        step = math.gcd(*[number - first for number in entry.frames])
        skips = step > 1 and len(entry.frames) >= _STRIDE_FROM and "score" not in columns
        if skips:
            book.note(f"tables with rows only every {step} frames leave the frames between unlabelled")
        entry.complete = entry.moving and not skips
        if not (source or entry.moving):
            entry.frame(0)
        book.add(entry)


def _cells(table: Table, layout: tuple[str, ...], book: Book) -> tuple[Array, dict[str, Array]]:
    """The rows' line numbers, and each column. A number that a row may leave out, and does, is NaN."""
    optional = ("frame", "score", *(("cx", "cy") if len(layout) == 4 else ()))
    numeric = list(dict.fromkeys([*layout, *(name for name in optional if name in table.columns)]))
    if cells := table.at_once(numeric):
        return table.header_line + 1 + np.arange(len(cells[layout[0]])), cells
    lines, rows = [], []
    for line, row in table.rows(book.problems):
        with book.at(table.path, f"line {line}"):
            if all(row[name].lower() in _BLANK for name in layout):
                given = ["frame"] if row.get("frame") else []
            else:
                given = [name for name in numeric if row[name] or name in layout]
            values = {name: table.number(row[name]) if name in given else math.nan for name in numeric}
            rows.append(row | values)
            lines.append(line)
    kinds = {name: float if name in numeric else object for name in table.columns}
    return np.array(lines), {name: np.array([row[name] for row in rows], kinds[name]) for name in kinds}


def _name_columns(cells: dict[str, Array]) -> tuple[str, str]:
    """The columns of the footage and the class, or "" for none. One headed `name` may be either."""
    source, kind = (name if name in cells else "" for name in ("source", "class"))
    if len(cells.get("name", ())):
        if key_of(cells["name"][0])[1]:
            return source or "name", kind
        if not kind or cells[kind][0].isdigit():
            return source, "name"
    return source, kind


def _boxes(cells: dict[str, Array], layout: tuple[str, ...]) -> tuple[Array, bool]:
    """(4, N) x, y, w and h, and whether they are shares of the sides: all would lie in the first pixel."""
    x, y, *rest = (cells[name] for name in layout)
    w, h = (rest[0] - x, rest[1] - y) if "right" in layout else rest or (0 * x, 0 * y)
    left, top = (x - w / 2, y - h / 2) if "cx" in layout else (x, y)
    shares = np.array([left, top, w, h])
    if not (shares >= 1).any() and (np.nan_to_num(left % 1).any() or np.nan_to_num(w).any()):
        return shares, True
    # A centre or point is a pixel's index.
    centred = "cx" in layout or not rest
    return np.array([x + 0.5 - w / 2, y + 0.5 - h / 2, w, h]) if centred else shares, False
