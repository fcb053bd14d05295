"""ESA's spotGEO challenge: one JSON list of points for a split, whose images are `<sequence>/<frame>.png`."""

from pathlib import Path
from typing import Any

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import split_among
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, number, numbers


def read_spotgeo(records: list[dict[str, Any]], file: Path, scan: Scan, builder: LabelBuilder) -> None:
    """Points are x, y in pixel indices."""
    split = split_among(file.stem)
    for count, record in enumerate(records, 1):
        with builder.at(file, place := f"record {count}"):
            points = record["object_coords"]
            if number(record.get("num_objects", len(points))) != len(points):
                raise ValueError(f"counts {record['num_objects']} objects, but lists {len(points)}")
            # Each split numbers its sequences from 1, so the split is part of the name.
            name = f"{split or ''}/{record['sequence_id']}/{frame_number(record['frame'], 1) + 1}".lstrip("/")
            label = builder.add(Entry(name, file, split=split, place=place, in_sequence=True)).frame(0)
            for point in points:
                if len(point) != 2:
                    raise ValueError("a point does not hold the two numbers x and y")
                x, y = numbers(point)
                label.targets.append(builder.point(x + 0.5, y + 0.5, None))
