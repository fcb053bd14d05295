"""Pascal VOC: one XML file for each image. Pixels count from 1, and a box includes both ends."""

from collections.abc import Collection, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from dimspot.io.labels.book import Book, Entry
from dimspot.io.labels.names import fold
from dimspot.io.labels.values import numbers

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Element, file: Path, book: Book, stems: Collection[str]) -> None:
    # `filename` goes stale when images are renamed, so it counts only where the file's own name fits nothing.
    stem = file.stem
    name = stem if fold(stem) in stems or not stems else root.findtext("filename") or stem
    label = book.add(Entry(name, file)).frame(0)
    height, width = numbers([(text or "").strip() or 0 for text in _texts(root, "size", ("height", "width"))])
    label.size = (int(height), int(width)) if height and width else None
    for number, target in enumerate(root.findall("object"), 1):
        with book.at(file, f"object {number}"):
            left, top, right, bottom = numbers(_texts(target, "bndbox", _CORNERS))
            box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
            label.targets.append(book.box(box, target.findtext("name")))


def _texts(parent: Element, tag: str, names: Sequence[str]) -> list[str | None]:
    """In two steps, since a path such as `size/width` takes ten times as long."""
    child = parent.find(tag)
    return [None if child is None else child.findtext(name) for name in names]
