"""YOLO26n trained from scratch on one of a project's data sets, and scored as `evaluate` scores boxes.

In the project: `python path/to/benchmarks/yolo_accuracy.py DATASET EPOCHS`.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import yolo

from dimspot.datasets.subset import Subset, open_subsets
from dimspot.detections import Detections
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.io.images import write_image


def write(folder: Path, splits: dict[str, Subset]) -> None:
    """The same frames and boxes, laid out for Ultralytics."""
    classes = splits["train"].dataset.classes
    for split, subset in splits.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number, sample in enumerate(subset.samples()):
            write_image(folder / f"images/{split}/{number:06}.png", sample.window[0])
            boxes, size = sample.truth.boxes, sample.frame.shape[1::-1]
            kinds = [classes.index(name) for name in sample.truth.classes]
            rows = np.c_[kinds, (boxes[:, :2] + boxes[:, 2:] / 2) / size, boxes[:, 2:] / size]
            np.savetxt(folder / f"labels/{split}/{number:06}.txt", rows, "%g")
    layout = {"path": str(folder), "train": "images/train", "val": "images/val", "names": classes}
    (folder / "data.yaml").write_text(json.dumps(layout))


def train(folder: Path, side: int, epochs: int) -> None:
    """With Ultralytics' defaults, at the frames' own size. It keeps the best epoch on validation data."""
    settings = {"data": "data.yaml", "imgsz": side, "epochs": epochs, "save_dir": str(folder / "trained")}
    # Its check of mixed precision downloads a model.
    settings |= {"amp": False, "plots": False}
    program = f"""
from ultralytics import YOLO
from ultralytics.engine.trainer import BaseTrainer
BaseTrainer.read_results_csv = lambda self: None  # It needs polars, only to copy the log into the weights.
YOLO("yolo26n.yaml").train(**{settings})
"""
    yolo.run(program, folder)


def score(folder: Path, side: int, test: Subset) -> dict[str, float | None]:
    program = f"""
import json, pathlib
from ultralytics import YOLO
results = YOLO("trained/weights/best.pt")("images/test", imgsz={side}, conf=0.001, stream=True)
pathlib.Path("found.json").write_text(json.dumps([result.boxes.data.tolist() for result in results]))
"""
    yolo.run(program, folder)
    tally, classes = BoxTally(), np.array(test.dataset.classes)
    for frame, found in zip(test.frames, json.loads((folder / "found.json").read_text()), strict=True):
        rows = np.reshape(found, (-1, 6))
        boxes = np.c_[rows[:, :2], rows[:, 2:4] - rows[:, :2]]
        tally.add(frame.truth, Detections.from_boxes(boxes, classes[rows[:, 5].astype(int)], rows[:, 4]))
    return tally.result()[0]


if __name__ == "__main__":
    subsets = open_subsets(sys.argv[1])
    longest = max(subsets["train"].frame_size)
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), subsets)
        train(Path(name), longest, int(sys.argv[2]))
        print(f"{resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime / 60:.0f} core-minutes of training")
        print(score(Path(name), longest, subsets["test"]))
