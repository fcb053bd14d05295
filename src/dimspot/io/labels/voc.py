"""Pascal VOC: one XML file for each image. Pixels count from 1, and a box includes both ends."""

from pathlib import Path
from xml.etree.ElementTree import Element

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import numbers

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Element, file: Path, scan: Scan, builder: LabelBuilder) -> None:
    label = builder.add(Entry(scan.image_of(file, root.findtext("filename")), file)).frame(0)
    height, width = numbers(root.findtext(f"size/{side}", "").strip() or 0 for side in ("height", "width"))
    label.size = (int(height), int(width)) if height and width else None
    for number, target in enumerate(root.findall("object"), 1):
        with builder.at(file, f"object {number}"):
            left, top, right, bottom = numbers(target.findtext(f"bndbox/{corner}") for corner in _CORNERS)
            box = (left - 1, top - 1, right - left + 1, bottom - top + 1)
            label.targets.append(builder.box(box, target.findtext("name")))
