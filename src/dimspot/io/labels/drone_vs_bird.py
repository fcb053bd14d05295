"""The Drone-vs-Bird challenge: a text file for each video.

Each line holds the frame from 0 and the number of objects, and then x, y, w, h and the class of each.
"""

from collections.abc import Sequence
from pathlib import Path

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import footage_named
from dimspot.io.labels.rows import Row, are_whole, is_number, read_rows
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, number, numbers

_OBJECT_CELLS = 5


def fits(row: Row, file: Path, scan: Scan) -> bool:
    counts, objects = row.cells[:2], row.cells[2:]
    return (
        len(counts) == 2
        and (bool(objects) or scan.names_footage(file))
        and are_whole(counts)
        and len(objects) == _OBJECT_CELLS * float(counts[1])
        and not any(map(is_number, objects[_OBJECT_CELLS - 1 :: _OBJECT_CELLS]))
    )


def read_drone_vs_bird(
    files: Sequence[tuple[Path, str]], scan: Scan, builder: LabelBuilder, predicted: bool
) -> None:
    """An empty frame has a line too, so a frame with no line is not labelled."""
    for file, text in files:
        entry = builder.add(Entry(footage_named(file), file, moving=True))
        for row in read_rows(text):
            with builder.at(file, f"line {row.line}"):
                frame, count, *cells = row.cells if row.cells[1:] else (*row.cells, "")
                if len(cells) != _OBJECT_CELLS * number(count):
                    raise ValueError(f"counts {count} objects, and needs x, y, w, h and a class for each")
                label = entry.frame(frame_number(frame))
                for start in range(0, len(cells), _OBJECT_CELLS):
                    *box, name = cells[start : start + _OBJECT_CELLS]
                    label.targets.append(builder.box(numbers(box), name))
