"""How often the video models name an event rightly, with their track classifier and by their frames alone.

`python benchmarks/event_classes.py AERIAL val|test CACHE`. `video_data.py` lays out the folder AERIAL.
Detections are kept in the folder CACHE, so that another classifier is scored without finding them again.
"""

import csv
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from tracking import MODELS, detected

import dimspot
from dimspot.inference.events import UNSURE, EventLog
from dimspot.inference.persistence import tracked
from dimspot.inference.results import FrameResult
from dimspot.inference.track_classes import classified

FRAMES = 150
"""The first five seconds of each clip are scored."""
Truth = dict[int, dimspot.Detections]


def read_truth(video: Path) -> Truth:
    frames = pd.read_csv(video.with_suffix(".csv")).groupby("frame")
    return {frame: dimspot.Detections.from_boxes(own[list("xywh")], own["class"]) for frame, own in frames}


def true_class(centre: np.ndarray, labels: dimspot.Detections) -> str | None:
    """That of a labelled box that holds the centre. The boxes are too loose to match by overlap."""
    inside = (np.abs(centre - labels.centres) <= labels.boxes[:, 2:] / 2).all(axis=1)
    return next(iter(labels.classes[inside].tolist()), None)


def tally(results: Iterable[FrameResult], classes: tuple[str, ...], truth: Truth) -> Counter[str]:
    """Of one clip. An event counts if most of its detections lie on a labelled target."""
    total, events, labels = Counter(), [], defaultdict(Counter)
    with tempfile.TemporaryDirectory() as out:
        log = EventLog(Path(out), "clip", "clip", classes)
        for result in results:
            events += log.add(result)
            found = result.detections
            for centre, name, track in zip(found.centres, found.classes, result.tracks.tolist(), strict=True):
                label = true_class(centre, truth.get(result.frame, dimspot.Detections.empty()))
                labels[track][label] += 1
                total.update(rows=label is not None, right_rows=label == name)
        events += log.close()
    named = [
        (event.class_name, label)
        for event in sorted(events, key=lambda event: -event.sightings)
        if (label := labels[event.track].most_common(1)[0][0])
    ]
    for name, label in named:
        total.update({"events": 1, "right": name == label, "unsure": name == UNSURE})
        total.update({label: 1, f"right {label}": name == label})
    total.update(clips=1, longest=any(name == label for name, label in named[:1]))
    return total


def cells(total: Counter[str], classes: Iterable[str]) -> list[str]:
    shares = ("right", "events"), ("unsure", "events"), ("longest", "clips"), ("right_rows", "rows")
    return [
        str(total["events"]),
        *(f"{total[part] / total[whole]:.0%}" for part, whole in shares),
        *(f"{total[f'right {name}']} of {total[name]}" for name in classes),
    ]


def main(folder: Path, split: str, cache: Path) -> None:
    classes = "bird", "drone", "aeroplane", "helicopter"
    header = ["Footage", "Named by", "Events", "Right", "Unsure", "Longest of a clip", "Rows", *classes]
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for band, model in MODELS.items():
        detector, totals = dimspot.load(model, threads=1), defaultdict(Counter)
        with (folder / f"{band}-scenes.csv").open() as file:
            names = [row["clip"] for row in csv.DictReader(file) if row["split"] == split]
        for video in (folder / band / f"{name}.mp4" for name in names):
            linked, truth = (
                list(tracked(detected(video, model, cache, FRAMES), dimspot.Tracker())),
                read_truth(video),
            )
            seen = (
                replace(each, image=image)
                for each, (_, image) in zip(linked, dimspot.read_video(video), strict=False)
            )
            totals["Frames alone"] += tally(linked, detector.classes, truth)
            totals["Track classifier"] += tally(classified(seen, detector), detector.classes, truth)
        for method, total in totals.items():
            print("|", " | ".join([band, method, *cells(total, classes)]), "|")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
