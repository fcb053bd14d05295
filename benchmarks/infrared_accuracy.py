"""How a model does on real infrared stills, at one or more thresholds.

    python benchmarks/infrared_accuracy.py PUBLIC_DATA SPLIT MODEL [--min-score S ...] [--most N]

PUBLIC_DATA is laid out as docs/results.md says. SPLIT is `val`, the frames to choose a threshold on, or
`test`, the frames to report. No shipped infrared model was trained on a frame of either.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate

import dimspot
from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.pixel import MaskTally
from dimspot.evaluation.metrics.target import match
from dimspot.io.images import read_mask
from dimspot.io.labels import FrameLabel, read_labels
from dimspot.io.regions import covered

CLIP_FRAMES = (0, 45, 90)
EDGE_DISTANCE = 2
"""Pixels between a target's centre and the edge of a frame that was cut for that."""


class Still(NamedTuple):
    pixels: Array
    targets: Detections
    mask: Array | None = None
    ignored: Array | None = None


Reader = Callable[[], list[Still]]
"""Reads one image, or a few frames of one clip."""


def masked(image: Path, mask: Path) -> list[Still]:
    truth = read_mask(mask)
    return [Still(dimspot.read_image(image), Detections.from_mask(truth), truth)]


def listed(folder: Path, names: str, suffix: str = "") -> list[Reader]:
    return [
        partial(masked, folder / f"images/{name}.png", folder / f"masks/{name}{suffix}.png")
        for name in (folder / names).read_text().split()
    ]


def empty(image: Path) -> list[Still]:
    return [Still(dimspot.read_image(image), Detections.empty())]


def _labels(file: Path) -> dict[int, FrameLabel]:
    return {number: label for entry in read_labels(file).entries for number, label in entry.frames.items()}


def from_above(folder: Path, name: str) -> list[Still]:
    """A scene of HIT-UAV, in which a person or a car is neither a target nor a false alarm."""
    pixels = dimspot.read_image(folder / f"JPEGImages/{name}.jpg")
    boxes = _labels(folder / f"Annotations/{name}.xml")[0].resolve(pixels.shape)[0]
    return [Still(pixels, Detections.empty(), ignored=boxes.to_mask(pixels.shape))]


def filmed(video: Path, labels: Path) -> list[Still]:
    known, stills = _labels(labels), []
    for number, pixels in dimspot.read_video(video, CLIP_FRAMES.__contains__):
        if number in known:
            stills.append(Still(pixels, Detections.from_boxes(known[number].resolve(pixels.shape)[0].boxes)))
        if number == CLIP_FRAMES[-1]:
            break
    return stills


def at_edge(read: Reader, turns: int) -> list[Still]:
    """An image that is cut off just beside its first target, on one of the four sides."""
    (still,) = read()
    assert still.mask is not None
    pixels, mask = np.rot90(still.pixels, turns), np.rot90(still.mask, turns)
    left = max(round(Detections.from_mask(mask).centres[0, 0]) - EDGE_DISTANCE, 0)
    pixels, mask = (np.ascontiguousarray(np.rot90(each[:, left:], -turns)) for each in (pixels, mask))
    return [Still(pixels, Detections.from_mask(mask), mask)]


def black_hot(read: Reader) -> list[Still]:
    return [still._replace(pixels=~still.pixels) for still in read()]


def data_sets(root: Path, split: str) -> dict[str, list[Reader]]:
    table = pd.read_csv(root / "aerial/infrared-clips.csv")
    clips = [root / f"aerial/infrared/{clip}.mp4" for clip in table[table["split"] == split]["clip"]]
    aircraft = sorted(root.glob("aircraft/Video_IR/*.mp4"))[split == "test" :: 2]
    sets: dict[str, list[Reader]] = {
        "Birds and drones": [partial(filmed, clip, clip.with_suffix(".csv")) for clip in clips],
        "Aircraft": [partial(filmed, clip, clip.with_name(f"{clip.stem}_LABELS.mat")) for clip in aircraft],
    }
    if split == "val":
        # The images named Misc are SIRST's own, its test list among them.
        new = [path for path in sorted(root.glob("sirst-v2/images/targets/*.png")) if "Misc" not in path.name]
        stills = [
            partial(masked, path, root / f"sirst-v2/annotations/masks/{path.stem}_pixels0.png")
            for path in new
        ]
        above = root / "hit-uav/normal_xml"
        names = (above / "ImageSets/Main/val.txt").read_text().split()
        sets |= {
            "SIRST-v2, new targets": stills,
            "HIT-UAV": [partial(from_above, above, name) for name in names],
        }
    else:
        stills = listed(root / "infrared/sirst", "test.txt", "_pixels0")
        sets |= {
            "Dim drone": [
                partial(filmed, clip, clip.with_suffix(".csv"))
                for clip in sorted(root.glob("infrared-video/*.mkv"))
            ],
            "SIRST": stills,
            "IRSTD-1k": listed(root / "infrared/irstd-1k", "test.txt"),
            "NUDT": listed(root / "nudt-sirst", "img_idx/test_NUDT-SIRST.txt"),
            "SIRST-v2, odd backgrounds": [
                partial(empty, path) for path in sorted(root.glob("sirst-v2/images/backgrounds/*[13579].png"))
            ],
        }
    return sets | {
        "At the edge": [partial(at_edge, read, number % 4) for number, read in enumerate(stills)],
        "Black-hot": [partial(black_hot, read) for read in stills],
    }


def rows(
    detector: dimspot.Detector, readers: Sequence[Reader], thresholds: Sequence[float]
) -> Iterator[list]:
    """For each threshold: frames, IoU, Pd and Fa as published, the targets hit, and alarms a frame."""
    detector.min_score = min(thresholds)
    tallies, counts = [MaskTally() for _ in thresholds], np.zeros((len(thresholds), 4), int)
    for still in (still for read in readers for still in read()):
        prediction = detector.predict([still.pixels])
        found = prediction.detections
        found = found if still.ignored is None else found[~covered(found, still.ignored)]
        hit = match(still.targets, Detections.from_boxes(found.boxes, scores=found.scores)) >= 0
        for threshold, tally, count in zip(thresholds, tallies, counts, strict=True):
            kept = found.scores >= threshold
            count += 1, len(still.targets), np.sum(kept & hit), np.sum(kept & ~hit)
            if still.mask is not None:
                tally.add(still.mask, prediction.score_map >= threshold)
    for threshold, tally, (frames, targets, hits, alarms) in zip(thresholds, tallies, counts, strict=True):
        iou, pd_, fa = tally.metrics().values()
        published = "" if pd_ is None else f"{100 * iou:.1f} / {100 * pd_:.1f} / {fa:.1f}"
        yield [
            threshold,
            frames,
            published,
            f"{100 * hits / targets:.1f}" if targets else "",
            f"{alarms / frames:.2f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=("val", "test"))
    parser.add_argument("model")
    parser.add_argument("--min-score", type=float, nargs="+", help="By default, the model's own.")
    parser.add_argument(
        "--most", type=int, help="Take at most so many images or clips of a set, evenly spread."
    )
    parser.add_argument("--only", nargs="+", default=[""], help="Take the sets whose names start with these.")
    options = parser.parse_args()
    detector, table = dimspot.load(options.model, threads=1), []
    thresholds = options.min_score or [detector.min_score]
    for name, readers in data_sets(options.data, options.split).items():
        if readers and name.startswith(tuple(options.only)):
            count = min(options.most or len(readers), len(readers))
            chosen = [readers[at * len(readers) // count] for at in range(count)]
            table += ([name, *row] for row in rows(detector, chosen, thresholds))
    headers = ["Set", "Threshold", "Frames", "IoU / Pd / Fa", "Targets hit, %", "False alarms a frame"]
    print(tabulate(table, headers, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
