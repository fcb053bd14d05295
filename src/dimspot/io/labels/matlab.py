"""The `groundTruth` object of MATLAB's Video Labeler. Pixels count from 1."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.names import fold, footage_named
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers
from dimspot.io.limits import reading
from dimspot.io.text import check_bytes


def read_matlab(file: Path, scan: Scan, builder: LabelBuilder) -> bool:
    """Returns whether the file holds such an object."""
    import matio

    check_bytes(file)
    with reading(file, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        variables = matio.load_from_mat(str(file))
    truths = [each for each in variables.values() if getattr(each, "classname", None) == "groundTruth"]
    for truth in truths:
        _read_truth(truth.properties["any"][0, 0], file, builder, scan.stems)
    return bool(truths)


def _read_truth(truth: Any, file: Path, builder: LabelBuilder, stems: Collection[str]) -> None:
    source = truth["DataSource"][0, 0]["Source"]
    own = footage_named(file)
    # The stored path is that of the machine on which the video was labelled, and the name may have changed.
    named = source.dtype.kind == "U" and fold(own) not in stems
    entry = builder.add(Entry(str(source.item()) if named else own, file, moving=True, complete=True))
    rows = truth["LabelData"].ravel()
    for definition in truth["LabelDefinitions"].ravel():
        name, kind = str(definition["Name"].item()), definition["Type"].item().name
        if kind != "Rectangle":
            builder.note(f"labels of the type {kind} are left out")
            continue
        for frame, cell in enumerate(rows[name]):
            # A label that has attributes is a struct for each box.
            boxes = list(cell["Position"].ravel()) if cell.dtype.names else cell
            for box in np.reshape(boxes, (-1, 4)):
                with builder.at(file, f"frame {frame}"):
                    x, y, w, h = numbers(box)
                    entry.frame(frame).targets.append(builder.box((x - 1, y - 1, w, h), name))
