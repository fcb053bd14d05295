"""Reading labels, beside the reader that people use for each format."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from pycocotools.coco import COCO
from timing import Row, race

from dimspot.io.labels import read_labels


def _coco(file: Path) -> None:
    with redirect_stdout(None):
        COCO(file)


def rows() -> Iterator[Row]:
    for count in (10_000, 100_000):
        boxes = np.random.default_rng(0).uniform(1, 200, (count, 4)).round(1)
        with tempfile.TemporaryDirectory() as name:
            images = [{"id": at, "file_name": f"{at}.png"} for at in range(count)]
            found = [
                {"id": at, "image_id": at, "category_id": 1, "bbox": box}
                for at, box in enumerate(boxes.tolist())
            ]
            data = {"images": images, "annotations": found, "categories": [{"id": 1, "name": "bird"}]}
            (coco := Path(name, "coco.json")).write_text(json.dumps(data))
            pd.DataFrame(boxes, columns=list("xywh")).to_csv(
                table := Path(name, "clip.csv"), index_label="frame"
            )
            note = "the peer checks nothing"
            yield Row(
                f"COCO, {count:,} boxes",
                "pycocotools",
                *race(partial(read_labels, coco), partial(_coco, coco)),
                note=note,
            )
            yield Row(
                f"CSV, {count:,} boxes",
                "pandas",
                *race(partial(read_labels, table), partial(pd.read_csv, table)),
                note=note,
            )
