"""CSV of boxes or points, for a video, a sequence or many stills."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import Target
from dimspot.io.labels.names import fold, footage_named, key_of, split_named
from dimspot.io.labels.outlines import Box
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number
from dimspot.io.table import Table

SOURCE = (
    *("file", "filename", "filepath", "path", "image", "imagename", "imagefile", "imagepath", "img"),
    *("video", "videoname", "videofile", "clip", "clipname", "sequence", "imageid", "videoid"),
    *("files", "filenames", "images", "videos", "clips", "sequences", "clipid"),
)
COLUMNS = {
    "source": SOURCE,
    "frame": ("frameid", "frameindex", "frameidx", "framenumber", "frameno", "framenum", "framenr", "frames"),
    # Beside MOT's `bb_left` and `bb_top`, `x` and `y` are a position in the world.
    "x": ("bbleft", "x", "xmin", "x1", "left", "xtl", "minx", "bboxx", "bboxleft", "column", "col"),
    "y": ("bbtop", "y", "ymin", "y1", "top", "ytl", "miny", "bboxy", "bboxtop", "row"),
    "right": ("xmax", "x2", "xbr", "maxx"),
    "bottom": ("ymax", "y2", "ybr", "maxy"),
    "w": ("bboxwidth", "bboxw", "boxwidth", "bbwidth", "width"),
    "h": ("bboxheight", "bboxh", "boxheight", "bbheight", "height"),
    "cx": ("xc", "xcenter", "xcentre", "centerx", "centrex", "centroidx", "xcentroid"),
    "cy": ("yc", "ycenter", "ycentre", "centery", "centrey", "centroidy", "ycentroid"),
    "class": (
        *("classname", "label", "labelname", "category", "categoryname", "type", "classid", "categoryid"),
        *("classes", "labels", "categories"),
    ),
    "name": (),
    "score": ("confidence", "conf", "probability", "scores"),
    "z": (),
    "split": ("subset", "splits"),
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


class _Record(NamedTuple):
    line: int
    cells: dict[str, str]
    values: dict[str, float]
    """The numbers among the cells. A row that marks an empty frame has no positions."""


def has_positions(columns: Collection[str]) -> bool:
    """Whether a header is that of labels. Bare columns x, y and z are the log of a motion sensor."""
    if "z" in columns and not {"source", "name", "frame", "class"}.intersection(columns):
        return False
    return any(all(name in columns for name in layout) for layout in _LAYOUTS)


def read_spreadsheet(table: Table, scan: Scan, builder: LabelBuilder) -> None:
    """A table without a column for the footage is for the clip that it is named after."""
    path, columns = table.path, table.columns
    layout = next(layout for layout in _LAYOUTS if all(name in columns for name in layout))
    if len(layout) == 2 and (odd := [name for name in ("w", "h", "right", "bottom") if name in columns]):
        raise ValueError(
            f"has the column '{table.header[columns[odd[0]]]}' but not its pair. Add that column"
        )
    own = path.stem if fold(path.stem) in scan.stems else footage_named(path)
    records = _records(table, layout, builder)
    source, kind = _name_columns(columns, records[0].cells if records else {})
    relative = _are_shares([_box(each.values, layout) for each in records if layout[0] in each.values])
    entries: dict[str, Entry] = {} if source else {own: Entry(own, path, moving="frame" in columns)}
    for line, cells, values in records:
        with builder.at(path, place := f"line {line}"):
            if not (name := cells.get(source, own)) and source:
                raise ValueError("names no file. Fill in that cell on every row")
            if name not in entries:
                entries[name] = Entry(name, path, moving="frame" in values, place=place)
            entry = entries[name]
            entry.split = entry.split or split_named(cells.get("split", ""))
            label = entry.frame(frame_number(values.get("frame")) if entry.moving else 0)
            label.relative = relative
            if layout[0] in values:
                label.targets.append(_target(values, layout, relative, cells.get(kind), builder))
    for entry in entries.values():
        first = next(iter(entry.frames), 0)
        step = math.gcd(*[number - first for number in entry.frames])
        skips = step > 1 and len(entry.frames) >= _STRIDE_FROM and "score" not in columns
        if skips:
            builder.note(f"tables with rows only every {step} frames leave the frames between unlabelled")
        entry.complete = entry.moving and not skips
        if not (source or entry.moving):
            entry.frame(0)
        builder.add(entry)


def _records(table: Table, layout: tuple[str, ...], builder: LabelBuilder) -> list[_Record]:
    optional = ("frame", "score", *(("cx", "cy") if len(layout) == 4 else ()))
    records = []
    for line, cells in table.rows(builder.problems):
        with builder.at(table.path, f"line {line}"):
            if all(cells[name].lower() in _BLANK for name in layout):
                given = ["frame"] if cells.get("frame") else []
            else:
                given = [*layout, *filter(cells.get, optional)]
            records.append(_Record(line, cells, {name: table.number(cells[name]) for name in given}))
    return records


def _name_columns(columns: Collection[str], first: Mapping[str, str]) -> tuple[str, str]:
    """The columns of the footage and the class, or "" for none. One headed `name` may be either."""
    source, kind = (name if name in columns else "" for name in ("source", "class"))
    if "name" in first:
        if key_of(first["name"])[1]:
            return source or "name", kind
        if not kind or first[kind].isdigit():
            return source, "name"
    return source, kind


def _box(values: Mapping[str, float], layout: tuple[str, ...]) -> Box:
    x, y, *rest = (values[name] for name in layout)
    w, h = (rest[0] - x, rest[1] - y) if "right" in layout else rest or (0, 0)
    return (x - w / 2, y - h / 2, w, h) if "cx" in layout else (x, y, w, h)


def _are_shares(boxes: Sequence[Box]) -> bool:
    """Whether boxes are shares of the frame's sides. As pixels, all would lie in the first one."""
    return all(max(box) < 1 for box in boxes) and any(x % 1 or w for x, _, w, _ in boxes)


def _target(
    values: Mapping[str, float],
    layout: tuple[str, ...],
    relative: bool,
    name: str | None,
    builder: LabelBuilder,
) -> Target:
    x, y, w, h = _box(values, layout)
    if relative:
        return builder.box((x, y, w, h), name, values.get("score"))
    if "cx" in layout or len(layout) == 2:  # A centre or a point is a pixel's index.
        return builder.box((x + 0.5, y + 0.5, w, h), name, values.get("score"))
    centre = (values["cx"], values["cy"]) if {"cx", "cy"} <= values.keys() else None
    return builder.box((x, y, w, h), name, values.get("score"))._replace(centre=centre)
