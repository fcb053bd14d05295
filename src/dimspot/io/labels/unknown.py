"""Whether a file that no reader knows holds labels, or is a README, a licence or a camera's sidecar.

Footage whose labels are passed over is taken for background, which teaches a network to miss its targets.
So a doubtful file stops the run, and the user says what it is with `labels:`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from dimspot.io.labels.names import FOOTAGE_SUFFIXES, fold
from dimspot.io.labels.rows import is_number
from dimspot.io.labels.scan import Scan
from dimspot.io.table import heading

SAMPLE_ROWS = 50
"""Lines that are looked at to tell what a text file is."""

_LABEL_SUFFIXES = (".tfrecord", ".vbb", ".xgtf", ".kw18", ".reg", ".roi")
_DATA_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".feather", ".pkl", ".pickle", ".mat", ".h5", ".hdf5"),
    *(".db", ".sqlite", ".shp", ".gpkg", ".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"),
)
_LABEL_NAMES = re.compile(r"labels?|anno(ts?|tations?)?|gt|(ground)?truths?|b?boxes|targets")
_SIDECAR_WORDS = re.compile(
    r"readme|licen[cs]e|notes?|changelog|citation|meta(data)?|settings?|config|logs?|telemetry|info|classes|"
    r"names|map|calib(ration)?|intrinsics?|k|camera|imu|gps|gyro\w*|accel\w*|poses?|times?|timestamps?|pts|"
    r"date|utc|lat(itude)?|lon(gitude)?|alt(itude)?|yaw|pitch|roll|pan|tilt|zoom|exposure|shutter|gain|iso|"
    r"temp(erature)?|fps|azimuth|elevation"
)
# A sidecar has these words, but so do labels: they say when and by which camera, and not what.
_SHARED_WORDS = re.compile(
    r"times?|timestamps?|pts|dts|date|datetime|utc|t|sec(ond)?s?|[mun]s|duration|frames?|index|camera"
)
_SHAPE_KEY = re.compile(
    r"(gt|target|object|bounding|region)?(b?box(es)?|bndbox|box2d|bb|rect(angle)?s?|polygons?|segmentation|"
    r"keypoints|points|annotations?|shapes|shapeattributes|regions|objects|targets|detections|labels|tracks|"
    r"instances|features|encodedpixels)"
)
_POSITION_KEY = re.compile(
    r"(object|target|pixel)?(position|pos|cent(re|er)|centroid|coord(inate)?s?|point|xy)"
)
_X_KEY = re.compile(
    r"(bbox|box|cent(re|er)|centroid|pos|pixel|c)?x(min|max|[012]|tl|c|cent(re|er)|pos)?|left|col"
)
_Y_KEY = re.compile(
    r"(bbox|box|cent(re|er)|centroid|pos|pixel|c)?y(min|max|[012]|tl|c|cent(re|er)|pos)?|top|row"
)
_CELL = re.compile(r"[^\s,;|:=()\[\]{}\"]+")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Likeness(IntEnum):
    """How much a file looks like labels."""

    NONE = 0
    WEAK = 1
    """It could be labels. That counts where no others are found."""
    STRONG = 2


def judge_name(file: Path, scan: Scan) -> Likeness:
    """Of a file that is not opened."""
    suffix = file.suffix.lower()
    if suffix in _LABEL_SUFFIXES:
        return Likeness.STRONG
    spreadsheet = suffix in (".xlsx", ".xls", ".ods", ".mat", ".pkl") and scan.names_footage(file)
    likely = suffix in _DATA_SUFFIXES and (spreadsheet or _named_as_labels(file, scan))
    return Likeness.WEAK if likely else Likeness.NONE


def judge_text(text: str, file: Path, scan: Scan) -> Likeness:
    """Labels are rows of numbers, or stand under a header that names positions."""
    lines = list(islice((line for line in text.split("\n") if line.strip(" \t,;")), SAMPLE_ROWS))
    rows = [_CELL.findall(line) for line in lines]
    counts = [sum(map(is_number, cells)) for cells in rows]
    header = [line for line, count in zip(lines[:3], counts, strict=False) if not count]
    columns = [heading(cell) for line in header for cell in re.split(r"[,;\t|]", line)]
    if lines[1:] and columns[1:] and any(map(_SHAPE_KEY.fullmatch, columns)) and max(counts) > 1:
        return Likeness.STRONG
    named = scan.names_footage(file) or _named_as_labels(file, scan)
    listing = any(cell.lower().endswith(FOOTAGE_SUFFIXES) for cells in rows for cell in cells)
    least = 2 if named or listing else 3
    # Settings such as `ROI=0 0 640 480` are no records. A file's name may hold any word.
    records = [
        cells
        for line, cells, count in zip(lines, rows, counts, strict=True)
        if count >= least
        and 3 * count >= len(cells)
        and (listing or not _has_word(_SIDECAR_WORDS, [line], besides="time"))
    ]
    if not records or 2 * len(records) < sum(count > 0 for count in counts) or _is_counter(records):
        return Likeness.NONE
    positions = _has_position([*columns, *(word for line in header for word in line.lower().split())])
    explained = _named_as_labels(file, scan) or scan.names_image(file) or fold(file.stem) in scan.clips
    own = [] if explained else [file.stem]
    if not positions and (_has_word(_SIDECAR_WORDS, own) or _is_sidecar_header(header)):
        return Likeness.NONE
    return Likeness.STRONG if named or positions else Likeness.WEAK


def judge_tree(tree: Any, file: Path, scan: Scan) -> Likeness:
    """Of parsed JSON or YAML, or of `xml_tree`. Labels are positions in a list, or under a shape's word."""
    named = scan.names_footage(file) or _named_as_labels(file, scan)
    # Each node comes with whether it is one of many, as the position of a sensor's window is not.
    pending, seen = [(tree, named)], set()
    while pending:
        node, repeated = pending.pop()
        if not isinstance(node, dict | list) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, list):
            if node is tree and named and any(map(_is_position, [node, *node])):
                return Likeness.STRONG
            pending += [(each, True) for each in node]
            continue
        if repeated and _has_position([heading(str(key)) for key in node]):
            return Likeness.STRONG
        for key, value in node.items():
            word = heading(str(key))
            per_frame = (
                word.isdigit() or str(key).lower().endswith(FOOTAGE_SUFFIXES) or fold(str(key)) in scan.stems
            )
            placed = per_frame or (repeated and node is not tree and _POSITION_KEY.fullmatch(word))
            if (_SHAPE_KEY.fullmatch(word) and _holds_position(value)) or (placed and _lists_position(value)):
                return Likeness.STRONG
            pending.append((value, per_frame))
    return Likeness.WEAK if tree and _named_as_labels(file, scan) else Likeness.NONE


def xml_tree(element: Element) -> Any:
    """An element as JSON would hold it: a tag that is repeated becomes a list."""
    children = defaultdict(list)
    for child in element:
        children[child.tag.rpartition("}")[2]].append(xml_tree(child))
    if not (children or element.attrib):
        return (element.text or "").strip()
    return element.attrib | {tag: each if each[1:] else each[0] for tag, each in children.items()}


def _named_as_labels(file: Path, scan: Scan) -> bool:
    folder = scan.place_of(file).rpartition("/")[2]
    return _has_word(_LABEL_NAMES, [folder, file.stem]) and not _has_word(
        _SIDECAR_WORDS, [file.stem], besides="camera"
    )


def _is_sidecar_header(header: list[str]) -> bool:
    """Whether it names an instrument's readings, or times with no two other columns for a position."""
    if not _has_word(_SIDECAR_WORDS, header):
        return False
    columns = cells if (cells := re.split(r"[,;\t|]", header[-1]))[1:] else header[-1].split()
    others = [column for column in columns if not _has_word(_SHARED_WORDS, [column])]
    return len(others) < 2 or _has_word(_SIDECAR_WORDS, [*header[:-1], *others])


def _has_word(words: re.Pattern[str], texts: Iterable[str], besides: str = "") -> bool:
    found = {word.lower() for text in texts for word in _WORD.findall(text)} - {besides}
    return any(map(words.fullmatch, found))


def _has_position(keys: list[str]) -> bool:
    """With a z, or a focal length, x and y are no place in an image."""
    planar = not {"z", "fx"} & set(keys)
    return planar and any(map(_X_KEY.fullmatch, keys)) and any(map(_Y_KEY.fullmatch, keys))


def _is_counter(records: list[list[str]]) -> bool:
    """Whether the rows are a frame number and one more value, such as its time."""
    pairs = len(records) > 1 and all(len(cells) == 2 for cells in records)
    firsts = [cells[0] for cells in records]
    return pairs and any(firsts == [str(start + at) for at in range(len(firsts))] for start in (0, 1))


def _is_position(node: Any) -> bool:
    """A point, or a box with perhaps its frame, class and score. Three numbers are a place in the world."""
    count = sum(is_number(str(each)) for each in node) if isinstance(node, list) else 0
    return count == 2 or 4 <= count <= 10


def _lists_position(node: Any) -> bool:
    return isinstance(node, list) and any(map(_is_position, [node, *node[:1]]))


def _holds_position(node: Any) -> bool:
    """Whether there are two numbers or more anywhere below, which a list of class names lacks."""
    pending, count, seen = [node], 0, set()
    while pending and count < 2:
        each = pending.pop()
        if not isinstance(each, dict | list):
            count += sum(map(is_number, _CELL.findall(str(each))))
        elif id(each) not in seen:
            seen.add(id(each))
            pending += (
                each if isinstance(each, list) else [v for k, v in each.items() if k not in ("id", "index")]
            )
    return count >= 2
