"""Pascal VOC: one XML file for each image. Pixels count from 1, and a box includes both ends."""

from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element

from dimspot.io.labels.book import Book, Entry
from dimspot.io.labels.names import fold
from dimspot.io.labels.outlines import numbers

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Element, file: Path, book: Book, stems: Collection[str]) -> None:
    # `filename` goes stale when images are renamed, so it counts only where the file's own name fits nothing.
    stale = fold(file.stem) in stems or not stems
    label = book.add(Entry(file.stem if stale else root.findtext("filename") or file.stem, file)).frame(0)
    height, width = numbers(
        (root.findtext(f"size/{side}") or "").strip() or 0 for side in ("height", "width")
    )
    label.size = (int(height), int(width)) if height and width else None
    for number, target in enumerate(root.findall("object"), 1):
        with book.at(file, f"object {number}"):
            left, top, right, bottom = numbers(target.findtext(f"bndbox/{corner}") for corner in _CORNERS)
            box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
            label.targets.append(book.box(box, target.findtext("name")))
