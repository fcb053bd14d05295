"""COCO JSON: a data set of boxes, polygons and run lengths, or a list of results."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dimspot.io.labels.book import FAULTS, Book, Entry, frame_number
from dimspot.io.labels.frames import FrameLabel, Target
from dimspot.io.labels.names import split_among
from dimspot.io.labels.outlines import Outline, Polygons, Runs, numbers


@dataclass
class Ids:
    """What the ids of COCO labels stand for, which a list of results needs. None: files disagree."""

    images: dict[str, str | None] = field(default_factory=dict)
    classes: dict[str, str | None] = field(default_factory=dict)


def read_coco(data: dict[str, Any], file: Path, book: Book, ids: Ids) -> None:
    classes = {str(each["id"]): str(each["name"]) for each in data.get("categories") or ()}
    for number, name in classes.items():
        _record(ids.classes, number, name)
    split = split_among(file.stem)
    entries: dict[str, Entry] = {}
    labels: dict[str, FrameLabel] = {}
    for image in data["images"]:
        with book.at(file, place := f"image {image.get('id')}"):
            name, number = str(image["file_name"]), str(image["id"])
            if number in labels:
                raise ValueError("two images have this id")
            if name not in entries:
                entries[name] = book.add(Entry(name, file, moving="frame" in image, split=split, place=place))
            label = labels[number] = entries[name].frame(frame_number(image.get("frame", 0)))
            if image.get("width") and image.get("height"):
                label.size = int(image["height"]), int(image["width"])
            _record(ids.images, number, name)
    for annotation in data["annotations"]:
        try:
            if (owner := labels.get(str(annotation["image_id"]))) is None:
                raise ValueError(f"is for the image {annotation['image_id']}, which `images` does not list")
            category = str(annotation["category_id"]) if classes else annotation.get("category_id")
            if classes and category not in classes:
                raise ValueError(f"has the category {category}, which `categories` does not list")
            owner.targets.append(_target(annotation, classes.get(category, category and str(category)), book))
        except FAULTS as error:
            book.fault(file, f"annotation {annotation.get('id')}", error)


def read_results(results: list[dict[str, Any]], file: Path, book: Book, ids: Ids) -> None:
    """Without COCO labels to give the ids a meaning, an image's id is its name, and so is a category's."""
    entries: dict[str, Entry] = {}
    for number, result in enumerate(results, 1):
        with book.at(file, place := f"result {number}"):
            name = result.get("file_name") or _meaning(ids.images, result["image_id"], "image")
            if name not in entries:
                entries[name] = book.add(Entry(name, file, place=place))
            kind = _meaning(ids.classes, result["category_id"], "category")
            entries[name].frame(0).targets.append(_target(result, kind, book))


def _record(known: dict[str, str | None], number: str, name: str) -> None:
    known[number] = name if known.get(number, name) == name else None


def _meaning(known: dict[str, str | None], number: object, what: str) -> str:
    if (name := known.get(str(number), str(number))) is None:
        raise ValueError(f"the {what} id {number} has two meanings in the labels. Give one file as the truth")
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
    score = numbers([annotation["score"]])[0] if "score" in annotation else None
    return book.box(outline.box() if outline and not box else numbers(box or ()), name, score, outline)
