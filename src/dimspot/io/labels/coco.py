"""COCO JSON: a data set of boxes, polygons and run lengths, or a list of results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.names import split_among
from dimspot.io.labels.outlines import Outline, Polygons, Runs
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number, number, numbers


@dataclass
class Ids:
    """What the ids of COCO labels stand for, which a list of results needs. None: files disagree."""

    images: dict[str, str | None] = field(default_factory=dict)
    classes: dict[str, str | None] = field(default_factory=dict)


def read_coco(data: dict[str, Any], file: Path, scan: Scan, builder: LabelBuilder, ids: Ids) -> None:
    """Read a data set, and record in `ids` what its ids stand for."""
    classes = {str(each["id"]): str(each["name"]) for each in data.get("categories") or ()}
    for key, name in classes.items():
        _record(ids.classes, key, name)
    labels = _read_images(data["images"], file, builder, ids)
    for annotation in data["annotations"]:
        with builder.at(file, f"annotation {annotation.get('id')}"):
            if (owner := labels.get(str(annotation["image_id"]))) is None:
                raise ValueError(f"is for the image {annotation['image_id']}, which `images` does not list")
            if not classes:
                kind = str(annotation["category_id"]) if annotation.get("category_id") is not None else None
            elif (kind := classes.get(category := str(annotation["category_id"]))) is None:
                raise ValueError(f"has the category {category}, which `categories` does not list")
            if number(annotation.get("iscrowd") or 0):
                owner.ignored.append(builder.region(_shape(annotation)[0], kind))
            else:
                owner.targets.append(_target(annotation, kind, builder))


def _read_images(
    images: list[dict[str, Any]], file: Path, builder: LabelBuilder, ids: Ids
) -> dict[str, FrameLabel]:
    """An empty label for each image, by its id."""
    split = split_among(file.stem)
    entries: dict[str, Entry] = {}
    labels: dict[str, FrameLabel] = {}
    for image in images:
        with builder.at(file, place := f"image {image.get('id')}"):
            name, key = str(image["file_name"]), str(image["id"])
            if key in labels:
                raise ValueError("two images have this id")
            if name not in entries:
                entries[name] = builder.add(
                    Entry(name, file, moving="frame" in image, split=split, place=place)
                )
            label = labels[key] = entries[name].frame(frame_number(image.get("frame", 0)))
            if image.get("width") and image.get("height"):
                label.size = int(image["height"]), int(image["width"])
            _record(ids.images, key, name)
    return labels


def read_results(
    results: list[dict[str, Any]], file: Path, scan: Scan, builder: LabelBuilder, ids: Ids
) -> None:
    """Without COCO labels to give the ids a meaning, an image's id is its name, and so is a category's."""
    entries: dict[str, Entry] = {}
    for count, result in enumerate(results, 1):
        with builder.at(file, place := f"result {count}"):
            name = result.get("file_name") or _meaning(ids.images, result["image_id"], "image")
            if name not in entries:
                entries[name] = builder.add(Entry(name, file, place=place))
            kind = _meaning(ids.classes, result["category_id"], "category")
            entries[name].frame(0).targets.append(_target(result, kind, builder))


def _record(known: dict[str, str | None], key: str, name: str) -> None:
    if known.setdefault(key, name) != name:
        known[key] = None


def _meaning(known: dict[str, str | None], given: object, what: str) -> str:
    if (name := known.get(key := str(given), key)) is None:
        raise ValueError(f"the {what} id {key} has two meanings in the labels. Give one file as the truth")
    return name


def _target(annotation: dict[str, Any], name: str | None, builder: LabelBuilder) -> Target:
    box, outline = _shape(annotation)
    return builder.box(box, name, number(annotation["score"]) if "score" in annotation else None, outline)


def _shape(annotation: dict[str, Any]) -> tuple[Sequence[float], Outline | None]:
    """The box, which is the stored one, as for pycocotools, and any outline."""
    shape, box = annotation.get("segmentation"), numbers(annotation.get("bbox") or ())
    outline: Outline | None = None
    if isinstance(shape, dict):
        outline = Runs.from_coco(shape["counts"], (int(shape["size"][0]), int(shape["size"][1])))
    elif shape and (rings := [numbers(ring) for ring in shape if len(ring) > 4]):
        outline = Polygons(rings)
    if not box and not outline:
        raise ValueError("has neither a bbox nor a segmentation")
    if box and len(box) != 4:
        raise ValueError("its bbox does not hold the four numbers x, y, width and height")
    if outline is None:
        return box, None
    x, y, w, h = around = outline.box()
    # CVAT and Datumaro store a mask's box one pixel too small, which is much for a target of a few pixels.
    too_small = isinstance(outline, Runs) and box == [x, y, w - 1, h - 1]
    return around if too_small or not box else box, outline
