"""Events and IDF1 on Halmstad's clips of a single aircraft, beside ByteTrack on the same detections.

`python benchmarks/tracking.py FOLDER val|test CACHE`. FOLDER holds `visible/` and `infrared/`, with a CSV of
boxes beside each clip, and `visible-clips.csv` and `infrared-clips.csv`, which give the split. Detections
are kept in the folder CACHE, so that a change to the tracker is scored in seconds.
"""

import csv
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import yolo

import dimspot
from dimspot.detections import Detections
from dimspot.inference.events import EventLog
from dimspot.inference.persistence import tracked
from dimspot.inference.results import FrameResult
from dimspot.inference.tracks import CONFIRMED

MODELS = {"visible": "spotter-aerial", "infrared": "spotter-thermal-video"}
Truth = dict[int, np.ndarray]
"""The aircraft's x, y, w, h in each frame that shows it."""


def single_aircraft(folder: Path, kind: str, split: str) -> Iterator[tuple[Path, Truth]]:
    """The clips that never have two boxes in one frame."""
    with (folder / f"{kind}-clips.csv").open() as file:
        names = [row["clip"] for row in csv.DictReader(file) if row["split"] == split]
    for name in names:
        table = np.loadtxt(folder / kind / f"{name}.csv", delimiter=",", skiprows=1, usecols=range(5))
        if len(truth := {int(row[0]): row[1:] for row in table}) == len(table):
            yield next(file for file in (folder / kind).glob(f"{name}.*") if file.suffix != ".csv"), truth


def detected(video: Path, model: str, cache: Path, most: int | None = None) -> list[FrameResult]:
    """The results of at `most` so many frames, with the frames' own classes and without their pictures."""
    detector = dimspot.load(model, threads=1)
    detector.track_classifier = None
    if not (stored := cache / f"{video.stem}-{most}.json").exists():
        frames = [
            {
                "found": vars(Detections.join([each.detections, each.weak])),
                "motion": each.motion,
                "time": each.time,
            }
            for each in islice(dimspot.detect_stream(video, detector, threads=1), most)
        ]
        cache.mkdir(parents=True, exist_ok=True)
        stored.write_text(json.dumps(frames, default=np.ndarray.tolist))
    results = []
    for number, frame in enumerate(json.loads(stored.read_text())):
        columns = {name: np.array(column) for name, column in frame["found"].items() if column}
        found = Detections(**columns) if columns else Detections.empty()
        strong, motion = found.scores >= detector.min_score, frame["motion"] and np.array(frame["motion"])
        result = FrameResult(None, video, number, np.zeros((8, 8), np.uint8), found[strong], None, None)
        results.append(replace(result, time=frame["time"], motion=motion, weak=found[~strong]))
    return results


def ours(results: list[FrameResult], classes: tuple[str, ...]) -> list[Detections]:
    """Each frame's sightings of events."""
    linked = list(tracked(results, dimspot.Tracker()))
    with tempfile.TemporaryDirectory() as out:
        log = EventLog(Path(out), "clip", "clip", classes)
        events = [event for result in linked for event in log.add(result)] + log.close()
    frames = (
        Detections.join([replace(each.detections, tracks=each.tracks), each.step.weak]) for each in linked
    )
    return only(frames, [event.track for event in events])


def only(frames: Iterable[Detections], tracks: list[int]) -> list[Detections]:
    return [found[np.isin(found.tracks, tracks)] if len(found) else found for found in frames]


def bytetrack(results: list[FrameResult], min_score: float) -> list[Detections]:
    """Ultralytics' defaults, but with the model's threshold, our gap, and our least length."""
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BYTETracker

    thresholds = {"track_high_thresh": min_score, "new_track_thresh": min_score, "track_low_thresh": 0.1}
    tracker = BYTETracker(SimpleNamespace(**thresholds, track_buffer=60, match_thresh=0.8, fuse_score=True))
    frames = []
    for result in results:
        found = Detections.join([result.detections, result.weak])
        corners = found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]
        table = np.column_stack([*corners, found.scores, np.zeros(len(found))])
        rows = tracker.update(Boxes(table, (0, 0))).reshape(-1, 8).astype(int)
        frames.append(replace(found[rows[:, 7]], tracks=rows[:, 4]))
    lengths = Counter(track for found in frames for track in found.tracks.tolist())
    return only(frames, [track for track, length in lengths.items() if length >= CONFIRMED])


def tally(frames: list[Detections], truth: Truth) -> Counter[str]:
    """A sighting is right if its centre lies in the aircraft's box, since the boxes are loose."""
    sightings, right = Counter(), Counter()
    for number, found in enumerate(frames):
        if len(found):
            sightings.update(found.tracks.tolist())
            if (box := truth.get(number)) is not None:
                inside = (np.abs(found.centres + 0.5 - box[:2] - box[2:] / 2) <= box[2:] / 2).all(axis=1)
                right.update(found.tracks[inside].tolist())
    return Counter(
        clips=1,
        events=len(sightings),
        on_aircraft=sum(2 * right[track] > count for track, count in sightings.items()),
        missed=not right,
        identified=max(right.values(), default=0),
        boxes=len(truth) + sightings.total(),
    )


def cells(total: Counter[str]) -> str:
    means = (f"{total[name] / total['clips']:.2f}" for name in ("events", "on_aircraft"))
    idf1 = 2 * total["identified"] / total["boxes"]
    return " | ".join([str(total["clips"]), *means, str(total["missed"]), f"{idf1:.3f}"])


def main(folder: Path, split: str, cache: Path) -> None:
    print("| Footage | Tracker | Clips | Events a clip | Of those, on the aircraft | Clips missed | IDF1 |")
    print("|---" * 7 + "|")
    for kind, model in MODELS.items():
        detector, totals = dimspot.load(model, threads=1), {"dimspot": Counter(), "ByteTrack": Counter()}
        for video, truth in single_aircraft(folder, kind, split):
            results = detected(video, model, cache)
            totals["dimspot"] += tally(ours(results, detector.classes), truth)
            totals["ByteTrack"] += tally(bytetrack(results, detector.min_score), truth)
        for name, total in totals.items():
            print(f"| {kind} | {name} | {cells(total)} |")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    sys.path.append(str(yolo.PEERS))
    os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
    os.environ["YOLO_CONFIG_DIR"] = sys.argv[3]
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
