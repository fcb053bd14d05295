"""VisDrone: a text file for each image, or for each sequence with the frame, from 1, and the track first."""

import re
from collections.abc import Sequence
from pathlib import Path

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import ANY_CLASS, FrameLabel
from dimspot.io.labels.mot import OWN_NAMES
from dimspot.io.labels.names import fold
from dimspot.io.labels.rows import Row, is_number, read_rows
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, numbers

CLASSES = (
    *(ANY_CLASS, "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle"),
    *("bus", "motor", "others"),
)
"""By category number. Category 0 is a region that was not labelled."""
_IMAGE_ROW, _VIDEO_ROW = 8, 10
_SEQUENCE_NAME = re.compile(r"uav\d+_\d+_v")
_SPLIT_FOLDER = re.compile(r"visdrone[^/]*-(train|val|test)\b")


def fits(row: Row, file: Path, scan: Scan) -> bool:
    """MOT's rows can be as long, so the last four columns and the file's name must agree with VisDrone's."""
    stem = fold(file.stem)
    if len(row.cells) not in (_IMAGE_ROW, _VIDEO_ROW) or stem in OWN_NAMES:
        return False
    if not all(map(is_number, row.cells)):
        return False
    score, category, *flags = numbers(row.cells[-4:])
    if not (0 <= score <= 1 and category in range(len(CLASSES)) and set(flags) <= {-1, 0, 1, 2}):
        return False
    if len(row.cells) == _IMAGE_ROW:
        return stem not in scan.clips
    # Results have -1 for truncation and occlusion, as MOT's have for the position in the world.
    return bool(_SEQUENCE_NAME.fullmatch(stem)) or (min(flags) >= 0 and (category > 0 or score == 0))


def read_visdrone(
    files: Sequence[tuple[Path, str]], scan: Scan, builder: LabelBuilder, predicted: bool
) -> None:
    """The column after the box is a score in predictions. In labels, 0 there marks an ignored region."""
    for file, text in files:
        rows = list(read_rows(text))
        moving = len(rows[0].cells) > _IMAGE_ROW if rows else fold(file.stem) in scan.clips
        published = _SPLIT_FOLDER.search(fold(scan.place_of(file)))
        split = published[1] if published else None
        entry = builder.add(Entry(file.stem, file, split=split, moving=moving, complete=moving))
        entry.frame(0)
        for row in rows:
            with builder.at(file, f"line {row.line}"):
                if len(row.cells) != (wanted := _VIDEO_ROW if moving else _IMAGE_ROW):
                    raise ValueError(f"has {len(row.cells)} values, but VisDrone's rows have {wanted}")
                label = entry.frame(frame_number(row.cells[0], 1) if moving else 0)
                _add(numbers(row.cells[-_IMAGE_ROW:]), label, builder, predicted)


def _add(values: Sequence[float], label: FrameLabel, builder: LabelBuilder, predicted: bool) -> None:
    *box, score, category, _, _ = values
    if category not in range(len(CLASSES)):
        raise ValueError(f"has the category {category:g}, but VisDrone's are 0 to {len(CLASSES) - 1}")
    if 0 in box[2:]:
        builder.note("boxes with no area are left out")
    elif category == 0 or (score == 0 and not predicted):
        label.ignored.append(builder.region(box))
    else:
        label.targets.append(builder.box(box, CLASSES[int(category)], score if predicted else None))
