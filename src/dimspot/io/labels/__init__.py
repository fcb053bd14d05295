"""Labels in the formats that people bring, matched to their footage. See docs/labels.md."""

from dimspot.io.labels.builder import Entry
from dimspot.io.labels.coco import Ids
from dimspot.io.labels.footage import Footage, read_footage
from dimspot.io.labels.formats import FORMATS, Labels, read_labels
from dimspot.io.labels.frames import ANY_CLASS, FrameLabel, Judgement, Target
from dimspot.io.labels.matching import LabelledClip
from dimspot.io.labels.names import NameIndex, fold

__all__ = [
    "ANY_CLASS",
    "FORMATS",
    "Entry",
    "Footage",
    "FrameLabel",
    "Ids",
    "Judgement",
    "LabelledClip",
    "Labels",
    "NameIndex",
    "Target",
    "fold",
    "read_footage",
    "read_labels",
]
