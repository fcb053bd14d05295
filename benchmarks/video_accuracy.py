"""The video models' accuracy on held-out scenes, and on stand-ins for other cameras.

    video_accuracy.py SPLIT DATASET MODEL... [--published CSV] [--backgrounds DIR] [--sequences DIR]

Run it in a project of the spotter preset, after its `split` stage. DATASET is `visible` or `thermal`. A
target is found if a detection's centre lies in its box, and named if the best such detection has its class.
"""

import argparse
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import pandas as pd

import dimspot
from dimspot.datasets.subset import Subset, open_subsets
from dimspot.detections import Array, Detections
from dimspot.evaluation.metrics.box import BoxTally
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.pixels import grey

Shot = tuple[list[Array], Detections]
"""Three consecutive frames, and the middle one's targets."""

SHARED_VIEWS = ("B46", "B55", "B75")
"""Thermal groups of the published test split whose view a training clip shows too."""
CASE_FRAMES, LARGE_FRAMES = 150, 30
PAN = np.array([3.3, 1.2])
"""Pixels a frame."""
POINT_BOX = 11
"""The side of the box around a labelled point."""


def each_frame(change: Callable[[Array], Array]) -> Callable[[Shot], Shot]:
    return lambda shot: ([change(frame) for frame in shot[0]], shot[1])


def resized(factor: float) -> Callable[[Shot], Shot]:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return lambda shot: (
        [cv2.resize(frame, None, fx=factor, fy=factor, interpolation=method) for frame in shot[0]],
        Detections.from_boxes(shot[1].boxes * factor, shot[1].classes),
    )


def noisy(frame: Array, deviation: float) -> Array:
    return (frame + RNG.normal(0, deviation, frame.shape)).round().clip(0, 255).astype(np.uint8)


def compressed(shot: Shot) -> Shot:
    with av.open(file := io.BytesIO(), "w", "h264") as video:
        stream = video.add_stream("libx264", 30, {"crf": "33", "threads": "1"})
        stream.height, stream.width = shot[0][0].shape
        for frame in (*(av.VideoFrame.from_ndarray(each, "gray") for each in shot[0]), None):
            video.mux(stream.encode(frame))
    with av.open(io.BytesIO(file.getvalue()), format="h264") as video:
        return [frame.to_ndarray(format="gray") for frame in video.decode()], shot[1]


def panned(shot: Shot) -> Shot:
    moves = (np.column_stack([np.eye(2), PAN * step]) for step in (-1, 0, 1))
    return [
        cv2.warpAffine(frame, move, frame.shape[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        for frame, move in zip(shot[0], moves, strict=True)
    ], shot[1]


def stuck(shot: Shot) -> Shot:
    frames, truth = panned(shot)
    places, levels = RNG.integers(frames[0].size, size=20), RNG.choice([0, 255], 20)
    for frame in frames:
        frame.flat[places] = levels
    return frames, truth


def overlaid(shot: Shot) -> Shot:
    frames, truth = panned(shot)
    for frame in frames:
        height, width = frame.shape
        cv2.putText(frame, "CAM 2  12:04:31", (8, 18), cv2.FONT_HERSHEY_PLAIN, 1, 255)
        cv2.drawMarker(frame, (width // 2, height // 2), 255, markerSize=40)
    return frames, truth


def hovering(shot: Shot) -> Shot:
    return [noisy(shot[0][1], 1) for _ in range(3)], shot[1]


def at_the_edge(shot: Shot) -> Shot:
    """Cut so that the first target's centre lies 4 pixels from the nearer side."""
    frames, truth = shot
    if not len(truth):
        return shot
    x, width = round(truth.centres[0, 0]), frames[0].shape[1]
    left, right = (max(x - 4, 0), width) if x < width / 2 else (0, x + 5)
    frames, truth = [frame[:, left:right].copy() for frame in frames], truth.shifted(-left, 0)
    inside = (truth.centres[:, 0] >= 0) & (truth.centres[:, 0] < right - left)
    return frames, truth[inside].clipped(frames[0].shape)


RNG = np.random.default_rng(0)
CASES = {
    "as filmed": lambda shot: shot,
    "light and dark exchanged": each_frame(lambda frame: 255 - frame),
    "half the size": resized(0.5),
    "twice the size": resized(2),
    "six times the size": resized(6),
    "blurred": each_frame(lambda frame: cv2.GaussianBlur(frame, (0, 0), 1.5)),
    "noisy": each_frame(lambda frame: noisy(frame, 5)),
    "compressed": compressed,
    "stuck pixels, panning": stuck,
    "text and reticle, panning": overlaid,
    "hovering": hovering,
    "at the edge": at_the_edge,
}


def shots(subset: Subset, most: int | None = None) -> Iterator[Shot]:
    for index in np.unique(np.linspace(0, len(subset) - 1, most or len(subset), dtype=int)):
        sample = subset.sample(index, 1, 1)
        yield [grey(frame) for frame in sample.window], sample.truth


def backgrounds(folder: Path) -> Iterator[Shot]:
    """SIRST-v2's odd-numbered scenes, which hold no target, from a panning camera."""
    for file in sorted(folder.iterdir()):
        if file.stem[-1] in "13579":
            frames, truth = panned(([cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)] * 3, Detections.empty()))
            yield [noisy(frame, 1) for frame in frames], truth


def sequences(folder: Path) -> Iterator[Shot]:
    """Hui et al.'s drone of a few pixels, against the ground."""
    for video in sorted(folder.glob("*.mkv")):
        frames = [grey(frame) for _, frame in dimspot.read_video(video)]
        for number, x, y in pd.read_csv(video.with_suffix(".csv")).iloc[1:-1:2, :3].itertuples(index=False):
            box = [x + 0.5 - POINT_BOX / 2, y + 0.5 - POINT_BOX / 2, POINT_BOX, POINT_BOX]
            yield frames[int(number) - 1 : int(number) + 2], Detections.from_boxes([box], ["drone"])


class Outcome(NamedTuple):
    """One model's result on one shot."""

    truth: Detections
    found: Detections
    ranked: Detections | None
    """What it finds at the low threshold that AP needs."""


def run(given: Iterable[Shot], models: list[str], ranked: bool = False) -> list[list[Outcome]]:
    """Each model's outcomes."""
    usual = [dimspot.load(model, threads=1) for model in models]
    low = [dimspot.load(model, threads=1, min_score=LEAST_BOX_SCORE) if ranked else None for model in models]
    outcomes: list[list[Outcome]] = [[] for _ in models]
    for frames, truth in given:
        for own, *detectors in zip(outcomes, usual, low, strict=True):
            own.append(Outcome(truth, *(each and each.predict(frames).detections for each in detectors)))
    return outcomes


def figures(outcomes: list[Outcome]) -> dict[str, float]:
    pairs, false_alarms, named, unnamed = [], [], BoxTally(), BoxTally()
    for truth, found, ranked in outcomes:
        hits = (2 * np.abs(truth.centres[:, None] - found.centres) <= truth.boxes[:, None, 2:]).all(axis=2)
        pairs += zip(
            truth.classes, (found.classes[own.argmax()] if own.any() else None for own in hits), strict=True
        )
        false_alarms.append(max(len(found) - hits.any(axis=1).sum(), 0))
        if ranked is not None:
            named.add(truth, ranked)
            unnamed.add(*(replace(each, classes=np.full(len(each), "any")) for each in (truth, ranked)))
    targets = pd.DataFrame(pairs, columns=["true", "given"])
    found, right, drones = (
        targets["given"].notna(),
        targets["true"] == targets["given"],
        targets["true"] == "drone",
    )
    shares = {"found": found, "named": right, "drones found": found[drones], "drones named": right[drones]}
    row = {"frames": len(outcomes)} | {name: 100 * each.mean() for name, each in shares.items()}
    row["false alarms"] = np.mean(false_alarms)
    if named.classes:
        metrics, curves = named.result()
        row |= {"AP50": 100 * metrics["ap50"], "AP50, one class": 100 * unnamed.result()[0]["ap50"]}
        row |= (100 * pd.DataFrame(curves).groupby("class")["precision"].mean()).to_dict()
    return row


def show(case: str, outcomes: Iterable[Iterable[Outcome]]) -> None:
    """Print a line for each model."""
    for number, own in enumerate(outcomes):
        cells = (f"{name} {value:.4g}" for name, value in figures(list(own)).items() if not pd.isna(value))
        print(f"{case}, model {number}: {'; '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["val", "test"])
    parser.add_argument("dataset", choices=["visible", "thermal"])
    parser.add_argument("models", nargs="+")
    parser.add_argument(
        "--published", type=Path, help="the table of clip and split of the bird and drone clips"
    )
    parser.add_argument("--backgrounds", type=Path, help="SIRST-v2's images/backgrounds")
    parser.add_argument("--sequences", type=Path, help="infrared-video")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    whole, models = open_subsets(given.dataset)[given.split], given.models
    unseen = [frame.group not in SHARED_VIEWS for frame in whole.frames]
    outcomes = run(shots(whole), models, ranked=True)
    show("unseen scenes", (compress(own, unseen) for own in outcomes))
    if given.published:
        clips = set(pd.read_csv(given.published).query("split == @given.split")["clip"])
        published = [Path(frame.clip).stem in clips for frame in whole.frames]
        show("published split", (compress(own, published) for own in outcomes))
    sample = list(shots(replace(whole, frames=list(compress(whole.frames, unseen))), CASE_FRAMES))
    for name, case in CASES.items():
        step = CASE_FRAMES // LARGE_FRAMES if name == "six times the size" else 1
        show(name, run(map(case, sample[::step]), models))
    if given.backgrounds:
        show("other cameras' scenes, panning", run(backgrounds(given.backgrounds), models))
    if given.sequences:
        show("a drone of a few pixels", run(sequences(given.sequences), models))


if __name__ == "__main__":
    main()
