"""COCO JSON: a data set of boxes, polygons and run lengths, or a list of results."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dimspot.io.labels.book import FAULTS, Book, Entry
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.names import split_among
from dimspot.io.labels.outlines import Outline, Polygons, Runs
from dimspot.io.labels.values import frame_number, number, numbers


@dataclass
class Ids:
    """What the ids of COCO labels stand for, which a list of results needs. None: files disagree."""

    images: dict[str, str | None] = field(default_factory=dict)
    classes: dict[str, str | None] = field(default_factory=dict)


def read_coco(data: dict[str, Any], file: Path, book: Book, ids: Ids) -> None:
    classes = {str(each["id"]): str(each["name"]) for each in data.get("categories") or ()}
    for key, name in classes.items():
        _record(ids.classes, key, name)
    split = split_among(file.stem)
    entries: dict[str, Entry] = {}
    labels: dict[str, FrameLabel] = {}
    for image in data["images"]:
        place = f"image {image.get('id')}"
        try:
            name, key = str(image["file_name"]), str(image["id"])
            if key in labels:
                raise ValueError("two images have this id")
            if (entry := entries.get(name)) is None:
                entry = entries[name] = book.add(
                    Entry(name, file, moving="frame" in image, split=split, place=place)
                )
            label = labels[key] = entry.frame(frame_number(image["frame"]) if "frame" in image else 0)
            if image.get("width") and image.get("height"):
                label.size = int(image["height"]), int(image["width"])
            _record(ids.images, key, name)
        except FAULTS as error:
            book.fault(file, place, error)
    for annotation in data["annotations"]:
        try:
            if (owner := labels.get(str(annotation["image_id"]))) is None:
                raise ValueError(f"is for the image {annotation['image_id']}, which `images` does not list")
            if not classes:
                kind = str(annotation["category_id"]) if annotation.get("category_id") is not None else None
            elif (kind := classes.get(category := str(annotation["category_id"]))) is None:
                raise ValueError(f"has the category {category}, which `categories` does not list")
            crowd = number(annotation.get("iscrowd") or 0)
            (owner.ignored if crowd else owner.targets).append(_target(annotation, kind, book))
        except FAULTS as error:
            book.fault(file, f"annotation {annotation.get('id')}", error)


def read_results(results: list[dict[str, Any]], file: Path, book: Book, ids: Ids) -> None:
    """Without COCO labels to give the ids a meaning, an image's id is its name, and so is a category's."""
    entries: dict[str, Entry] = {}
    for count, result in enumerate(results, 1):
        try:
            name = result.get("file_name") or _meaning(ids.images, result["image_id"], "image")
            if (entry := entries.get(name)) is None:
                entry = entries[name] = book.add(Entry(name, file, place=f"result {count}"))
            kind = _meaning(ids.classes, result["category_id"], "category")
            entry.frame(0).targets.append(_target(result, kind, book))
        except FAULTS as error:
            book.fault(file, f"result {count}", error)


def _record(known: dict[str, str | None], key: str, name: str) -> None:
    if known.setdefault(key, name) != name:
        known[key] = None


def _meaning(known: dict[str, str | None], given: object, what: str) -> str:
    if (name := known.get(key := str(given), key)) is None:
        raise ValueError(f"the {what} id {key} has two meanings in the labels. Give one file as the truth")
    return name


def _target(annotation: dict[str, Any], name: str | None, book: Book) -> Target:
    shape, box = annotation.get("segmentation"), annotation.get("bbox")
    outline: Outline | None = None
    if isinstance(shape, dict):
        # Tools disagree by a pixel about the box of a run-length mask, so the stored one is not used.
        outline, box = Runs.from_coco(shape["counts"], (int(shape["size"][0]), int(shape["size"][1]))), None
    elif shape and (rings := [numbers(ring) for ring in shape if len(ring) > 4]):
        outline = Polygons(rings)
    if not box and not outline:
        raise ValueError("has neither a bbox nor a segmentation")
    if box and len(box) != 4:
        raise ValueError("its bbox does not hold the four numbers x, y, width and height")
    score = number(annotation["score"]) if "score" in annotation else None
    return book.box(outline.box() if outline and not box else numbers(box or ()), name, score, outline)
