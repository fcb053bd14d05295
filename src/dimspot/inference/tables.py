"""Writers of the outputs that list all detections: CSV and COCO JSON."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np

from dimspot.inference.results import FrameResult
from dimspot.io.cells import spreadsheet_text

Write = Callable[[FrameResult], None]

COLUMNS = ("source", "frame", "x", "y", "w", "h", "cx", "cy", "score", "class")


@contextmanager
def csv_writer(path: Path, with_tracks: bool) -> Iterator[Write]:
    # A file's name on disk need not be valid text.
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow([*COLUMNS, "track"] if with_tracks else COLUMNS)

        def write(result: FrameResult) -> None:
            source = spreadsheet_text(str(result.source))
            for place, score, name, track in _rows(result):
                row = [source, result.frame, *(f"{at:.10g}" for at in place), score, spreadsheet_text(name)]
                table.writerow([*row, track] if with_tracks else row)

        yield write


@contextmanager
def coco_writer(path: Path, classes: Sequence[str]) -> Iterator[Write]:
    """A COCO data set whose annotations have scores. They wait on disk until every image is listed."""
    categories = {name: number for number, name in enumerate(classes, 1)}
    image_ids, annotation_ids = count(1), count(1)
    with (
        path.open("w", encoding="utf-8") as file,
        tempfile.TemporaryFile("w+", encoding="utf-8", dir=path.parent) as annotations,
    ):

        def entry(number: int, **fields: object) -> str:
            return ("\n" if number == 1 else ",\n") + json.dumps({"id": number, **fields})

        def write(result: FrameResult) -> None:
            image, (height, width) = next(image_ids), result.mask.shape
            file.write(
                entry(image, file_name=str(result.source), frame=result.frame, width=width, height=height)
            )
            for place, score, name, track in _rows(result):
                category = categories.setdefault(name, len(categories) + 1)
                box = {"bbox": place[:4], "area": round(place[2] * place[3], 3), "iscrowd": 0, "score": score}
                link = {} if track is None else {"track_id": track}
                annotations.write(
                    entry(next(annotation_ids), image_id=image, category_id=category, **box, **link)
                )

        file.write('{"info": {"description": "dimspot detections"},\n"images": [')
        yield write
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        names = "".join(entry(number, name=name) for name, number in categories.items())
        file.write(f'],\n"categories": [{names}]}}\n')


def _rows(result: FrameResult) -> Iterator[tuple[list[float], float, str, int | None]]:
    """Each detection's x, y, w, h, cx, cy; its score; its class; and its track."""
    found = result.detections
    places = np.hstack([found.boxes, found.centres]).round(3).tolist()
    scores = [float(f"{score:.9g}") for score in found.scores.tolist()]  # All the digits of a float32.
    tracks = [None] * len(found) if result.tracks is None else result.tracks.tolist()
    return zip(places, scores, found.classes.tolist(), tracks, strict=True)
