"""The rows of the results, and how they are written as CSV tables and as COCO's JSON."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.inference.astrometry import sky_columns
from dimspot.inference.events import time_text
from dimspot.inference.results import FrameResult
from dimspot.io.cells import spreadsheet_text

TABLE, TRACKS, GAPS = "detections.csv", "tracks.csv", "gaps.csv"
FRAMES, EXPOSURES = "frames", "exposures"
"""Rows that only the record holds, for `coco.json` and for `ades.xml`."""

COLUMNS = ("source", "frame", "x", "y", "w", "h", "cx", "cy", "score", "class")
OPTIONAL = ("track", "time", "vx", "vy", "ra", "dec", "flux", "snr", "mag")
"""The columns that follow, each only where a source fills it."""
GAP_COLUMNS = ("source", "start_time", "end_time", "cause", "frames")

Row = dict[str, Any]
Rows = Callable[[str], Iterator[Row]]
"""Gives the rows of a table, by its name."""

_NUMBER_FORMATS = {
    "vx": ".4g",
    "vy": ".4g",
    "ra": ".7f",
    "dec": ".7f",
    "flux": ".6g",
    "snr": ".4g",
    "mag": ".3f",
}
_USERS_TEXT = ("source", "class", "cause")


def detection_rows(result: FrameResult, source: str) -> list[Row]:
    """One frame's rows of `detections.csv`. They leave out the cells that are empty."""
    found = result.detections
    if not len(found):
        return []
    places = np.hstack([found.boxes, found.centres]).round(3).T.tolist()
    columns: dict[str, Sequence[Any]] = {
        name: [f"{at:.10g}" for at in values] for name, values in zip(COLUMNS[2:8], places, strict=True)
    }
    columns["score"] = [float(f"{score:.9g}") for score in found.scores.tolist()]  # All a float32's digits.
    columns["class"] = found.classes.tolist()
    if result.tracks is not None:
        columns["track"] = result.tracks.tolist()
    measured = sky_columns(found, result.header)
    if found.velocities is not None:
        measured |= {"vx": found.velocities[:, 0], "vy": found.velocities[:, 1]}
    for name, values in measured.items():
        columns[name] = [
            format(v, _NUMBER_FORMATS[name]) if math.isfinite(v) else "" for v in values.tolist()
        ]
    shared: Row = {"source": source, "frame": result.frame}
    if time := time_text(result.time, result.clock):
        shared["time"] = time
    return [shared | dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def csv_lines(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> Iterator[bytes]:
    """Each row as a line of a table that has these columns."""
    line = io.StringIO()
    table = csv.writer(line, lineterminator="\n")
    for row in rows:
        table.writerow(
            spreadsheet_text(row[name]) if name in _USERS_TEXT else row.get(name) for name in columns
        )
        yield line.getvalue().encode(errors="backslashreplace")  # A file's name need not be valid text.
        line.seek(0)
        line.truncate()


def write_csv(path: Path, rows: Iterable[Row], columns: Sequence[str]) -> None:
    with path.open("wb") as file:
        file.write(f"{','.join(columns)}\n".encode())
        file.writelines(csv_lines(rows, columns))


def write_coco(path: Path, rows: Rows, classes: Sequence[str]) -> None:
    """Write a COCO data set whose annotations have scores, in constant memory.

    Args:
        path: The file.
        rows: Those of `FRAMES` and of `TABLE` are in the same order.
        classes: The detector's.
    """
    categories = {name: number for number, name in enumerate(classes, 1)}

    def images() -> Iterator[Row]:
        return ({key: value for key, value in frame.items() if key != "detections"} for frame in rows(FRAMES))

    def annotations() -> Iterator[Row]:
        image_ids = (at for at, frame in enumerate(rows(FRAMES), 1) for _ in range(frame["detections"]))
        for image, row in zip(image_ids, rows(TABLE), strict=True):
            box = [float(row[name]) for name in "xywh"]
            yield {
                "image_id": image,
                "category_id": categories.setdefault(row["class"], len(categories) + 1),
                "bbox": box,
                "area": round(box[2] * box[3], 3),
                "iscrowd": 0,
                "score": row["score"],
            } | ({"track_id": row["track"]} if "track" in row else {})

    def names() -> Iterator[Row]:
        yield from ({"name": name} for name in categories)

    with path.open("w", encoding="utf-8") as file:
        file.write('{"info": {"description": "dimspot detections"}')
        for key, items in (("images", images()), ("annotations", annotations()), ("categories", names())):
            file.write(f',\n"{key}": [')
            for number, item in enumerate(items, 1):
                file.write(("\n" if number == 1 else ",\n") + json.dumps({"id": number, **item}))
            file.write("]")
        file.write("}\n")
