"""LabelMe: a JSON file for each image. Positions are pixels from the image's corner."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import Target
from dimspot.io.labels.outlines import Polygons, Runs, box_around, ellipse
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers
from dimspot.io.limits import check_size, reading

Shape = dict[str, Any]

_POLYGONS = ("polygon", "rotation", "oriented_rectangle")


def read_labelme(data: dict[str, Any], file: Path, scan: Scan, builder: LabelBuilder) -> None:
    label = builder.add(Entry(scan.image_of(file, data.get("imagePath")), file)).frame(0)
    if data.get("imageHeight") and data.get("imageWidth"):
        label.size = int(data["imageHeight"]), int(data["imageWidth"])
    # Polygons that share a class and a group are the parts of one object.
    objects = defaultdict(list)
    for count, shape in enumerate(data["shapes"], 1):
        grouped = shape.get("group_id") is not None and _kind(shape) in _POLYGONS
        objects[(shape["label"], shape["group_id"]) if grouped else count].append((count, shape))
    for parts in objects.values():
        count, shape = parts[0]
        with builder.at(file, f"shape {count}"):
            if shape["label"] == "__ignore__":
                label.ignored.append(builder.region(box_around(_points(shape))))
            elif _kind(shape) in _POLYGONS:
                outline = Polygons([_points(part) for _, part in parts])
                label.targets.append(builder.box(outline.box(), shape["label"], outline=outline))
            else:
                label.targets += _targets(shape, file, builder)


def _kind(shape: Shape) -> str:
    return shape.get("shape_type") or "polygon"


def _points(shape: Shape) -> list[float]:
    """x, y, x, y, ..."""
    if not shape["points"] or any(len(point) != 2 for point in shape["points"]):
        raise ValueError("its points are not pairs of x and y")
    return [value for point in shape["points"] for value in numbers(point)]


def _targets(shape: Shape, file: Path, builder: LabelBuilder) -> list[Target]:
    kind, name, points = _kind(shape), shape["label"], _points(shape)
    if kind == "rectangle":  # Its corners are in the order in which they were drawn.
        return [builder.box(box_around(points), name)]
    if kind in ("point", "points"):
        return [builder.point(x, y, name) for x, y in zip(points[::2], points[1::2], strict=True)]
    if kind in ("line", "linestrip"):  # A streak along a row or a column is still one pixel thick.
        x, y, w, h = box_around(points)
        return [builder.box((x - max(1 - w, 0) / 2, y - max(1 - h, 0) / 2, max(w, 1), max(h, 1)), name)]
    if kind == "circle":
        radius = math.dist(points[:2], points[2:])
        ring = Polygons([ellipse(points[0], points[1], radius, radius)])
        return [builder.box(ring.box(), name, outline=ring)]
    if kind == "mask":
        runs = _mask(shape["mask"], points, file)
        return [builder.box(runs.box(), name, outline=runs)]
    raise ValueError(f"is a {kind}, which cannot be read. Draw it as a rectangle or a polygon")


def _mask(encoded: str, corners: Sequence[float], file: Path) -> Runs:
    from PIL import Image

    with reading(file, "LabelMe's masks"), Image.open(io.BytesIO(base64.b64decode(encoded))) as picture:
        check_size(file, picture.size[::-1])
        return Runs.from_patch(np.asarray(picture.convert("L")) > 0, (int(corners[0]), int(corners[1])))
