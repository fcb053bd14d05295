"""Anti-UAV: a JSON file beside each video or among each sequence's frames, with at most one box a frame."""

from pathlib import Path
from typing import Any

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import number, numbers


def read_anti_uav(data: dict[str, Any], file: Path, scan: Scan, builder: LabelBuilder) -> None:
    """`gt_rect` holds x, y, w, h for each frame, and `exist` says whether the target is in view."""
    boxes = data["gt_rect"]
    flags = data.get("exist", [1] * len(boxes))
    if len(flags) != len(boxes):
        raise ValueError(f"has {len(boxes)} frames in `gt_rect` but {len(flags)} in `exist`")
    # `IR_label.json` is for `IR.mp4` in the first release, and for the frames around it in the later ones.
    name = footage_named(file)
    name = "" if fold(name) == "ir" and "ir" not in scan.clips else name
    entry = builder.add(Entry(name, file, moving=True, or_nearby=True))
    for frame, (box, flag) in enumerate(zip(boxes, flags, strict=True)):
        with builder.at(file, f"frame {frame}"):
            if not number(flag):
                entry.frame(frame)
            elif box and len(box) != 4:
                raise ValueError("its box does not hold the four numbers x, y, width and height")
            elif not box or 0 in box[2:]:
                builder.note("frames whose target is in view but has no box are not labelled")
            else:
                entry.frame(frame).targets.append(builder.box(numbers(box), None))
