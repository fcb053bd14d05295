"""Reading and checking labels, beside the readers that people use for each format."""

import json
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import faster_coco_eval
import hotcoco
import label_files as files
import matio
import numpy as np
import pandas as pd
from globox import AnnotationSet
from pycocotools.coco import COCO
from timing import Row, versus

from dimspot.detections import Detections
from dimspot.io.labels import read_labels

MATLAB = Path(__file__).parents[2] / "shared/data/formats/matlab/V_BIRD_001_LABELS.mat"
ONE_FILE, MANY_FILES = (500, 50_000), (100, 2000)


def _images(file: Path) -> str:
    return str(file.parents[1] / "images")


# Format: its writer, its numbers of frames, the goal, and the peers, each of which is given the first file.
FORMATS = {
    "COCO": (files.coco, ONE_FILE, 2, {
        "hotcoco": lambda file: hotcoco.COCO(str(file)),
        "faster-coco-eval": lambda file: faster_coco_eval.COCO(str(file)),
        "pycocotools": COCO,
        "globox": AnnotationSet.from_coco,
    }),
    "CSV": (files.csv, ONE_FILE, 2, {"pandas": pd.read_csv}),
    "MOT": (files.mot, ONE_FILE, 2, {
        "pandas": partial(pd.read_csv, header=None),
        "NumPy": partial(np.loadtxt, delimiter=","),
    }),
    "YOLO": (files.yolo, MANY_FILES, 2, {
        "hotcoco": lambda file: hotcoco.COCO.from_yolo(str(file.parent), _images(file)),
        "globox": lambda file: AnnotationSet.from_yolo_v5(
            file.parent, image_folder=_images(file), image_extension=".png"
        ),
    }),
    "VOC": (files.voc, MANY_FILES, 2, {
        "hotcoco": lambda file: hotcoco.COCO.from_voc(str(file.parent)),
        "globox": lambda file: AnnotationSet.from_pascal_voc(file.parent),
    }),
    "CVAT": (files.cvat, (500, 20_000), 2, {
        "hotcoco": lambda file: hotcoco.COCO.from_cvat(str(file)),
        "globox": AnnotationSet.from_cvat,
    }),
    "Label Studio": (files.label_studio, (500, 10_000), None, {
        "parsing the JSON": lambda file: json.loads(file.read_bytes()),
    }),
}  # fmt: skip


def _masks(folder: Path, count: int) -> Row:
    (folder := folder / f"masks{count}").mkdir()
    for at, boxes in enumerate(files.frames(count)):
        mask = Detections.from_boxes([box[1:] for box in boxes]).to_mask((files.HEIGHT, files.WIDTH))
        cv2.imwrite(str(folder / f"{at}.png"), mask * np.uint8(255))
    return versus(
        f"Masks, {count} files",
        lambda: [entry.frames[0].resolve()[0] for entry in read_labels(folder).entries],
        {"OpenCV": lambda: [cv2.connectedComponentsWithStats(cv2.imread(f, 0))[2] for f in folder.iterdir()]},
    )


def rows() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        for title, (writer, sizes, goal, peers) in FORMATS.items():
            for size in sizes:
                (folder := Path(name, f"{title}{size}")).mkdir()
                first = files.write(folder / "labels", writer(frames := files.frames(size)))
                if title == "YOLO":  # Its peers look up each image's size.
                    (folder / "images").mkdir()
                    cv2.imwrite(folder / "blank.png", np.zeros((files.HEIGHT, files.WIDTH, 3), np.uint8))
                    for at in range(size):
                        os.link(folder / "blank.png", folder / f"images/{at}.png")
                ours, boxes = partial(read_labels, first.parent), sum(map(len, frames))
                assert boxes == sum(len(f.targets) for entry in ours().entries for f in entry.frames.values())
                theirs = {peer: partial(read, first) for peer, read in peers.items()}
                if "hotcoco" in theirs:
                    assert boxes == len(theirs["hotcoco"]().anns)
                yield versus(f"{title}, {boxes:,} boxes in {size:,} frames", ours, theirs, goal)
        yield from (_masks(Path(name), count) for count in (10, 200))
    if MATLAB.is_file():
        load = partial(matio.load_from_mat, str(MATLAB))
        yield versus("MATLAB, one clip", partial(read_labels, MATLAB), {"loading it with mat-io": load}, None)
