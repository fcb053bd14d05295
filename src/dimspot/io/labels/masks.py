"""Mask images: one for each still, or a folder of numbered ones for each video."""

import re

from dimspot.io.labels.builder import Entry, LabelBuilder
from dimspot.io.labels.frames import FrameLabel
from dimspot.io.labels.names import fold, key_of
from dimspot.io.labels.scan import Scan
from dimspot.io.labels.values import frame_number


def read_masks(scan: Scan, builder: LabelBuilder, alone: bool) -> None:
    """With `alone`, each blob is a target. Otherwise other labels give the boxes and classes."""
    tables = {fold(path.rpartition("/")[2].rpartition(".")[0]) for path in scan.others}
    stills = {key_of(path)[0][-2:] for path in scan.footage}
    videos: dict[str, Entry] = {}
    for path, stem in scan.masks.items():
        folder, file = path.rpartition("/")[0], scan.root / path
        # Pascal VOC's own masks outline each object in a colour that is not the background's.
        if not alone and "segmentationclass" in fold(folder):
            continue
        clip = folder.rpartition("/")[2]
        with builder.at(file):
            label = FrameLabel(file, mask_file=file, mask_class=builder.class_of(None) if alone else None)
            builder.outlined = True
            number = re.search(r"\d+$", stem)
            of_video = (fold(clip) in scan.stems or fold(clip) in tables) and (
                (fold(clip), fold(stem)) not in stills
            )
            if not (number and of_video):
                builder.add(Entry(stem, file, {0: label}))
                continue
            if folder not in videos:
                videos[folder] = builder.add(Entry(clip, file.parent, moving=True))
            frame = frame_number(int(number[0]))
            if first := videos[folder].frames.get(frame):
                raise ValueError(f"is a second mask for frame {frame}, after {first.file.name}. Remove one")
            videos[folder].frames[frame] = label
