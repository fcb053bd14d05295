"""The labelled tracks of the public clips, as crops and paths. Each clip is decoded once, into a cache."""

import csv
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import pandas as pd

import dimspot
from dimspot.detectors.networks.track_classifier import crop

WIDE_SIDE, WIDE_BOXES = 64, 2.56
"""Stored crops are wider than the network's, so that training can shift, turn and shrink them."""
_STEP = 2
"""At the clips' 30 frames a second, the classifier takes a crop from every second frame."""
_BACKGROUND_STEP = 10
_LEAST_CROPS = 10
_CROPS_OF_A_STILL = 12
"""This makes the stills about a third of all backgrounds."""


@dataclass(frozen=True)
class Track:
    """One labelled target."""

    clip: str
    band: str
    name: str
    crops: np.ndarray
    """(N, WIDE_SIDE, WIDE_SIDE) uint8."""
    path: np.ndarray
    """(N, 3) seconds, x and y. Most clips come from a still camera, so its motion is left in."""
    sizes: np.ndarray
    """(N,) the longer side of each box."""


def clips(folder: Path, splits: Collection[str]) -> Iterator[Path]:
    """The videos of some splits, by the tables of scenes in `folder`."""
    for band in ("visible", "infrared"):
        with (folder / f"{band}-scenes.csv").open() as file:
            yield from (
                folder / band / f"{row['clip']}.mp4" for row in csv.DictReader(file) if row["split"] in splits
            )


def read_tracks(folder: Path, splits: Collection[str], cache: Path) -> tuple[list[Track], np.ndarray]:
    """The tracks of some splits, and (N, WIDE_SIDE, WIDE_SIDE) crops from beside them that hold no target."""
    tracks, backgrounds = [], []
    for video in clips(folder, splits):
        if not (file := cache / f"{video.stem}.npz").exists():
            cache.mkdir(parents=True, exist_ok=True)
            np.savez(file, **_cut(video))
        stored = dict(np.load(file))
        backgrounds.append(stored["bg"])
        for track in np.unique(stored["rows"][:, 0]):
            if (own := stored["rows"][:, 0] == track).sum() >= _LEAST_CROPS:
                rows, name = stored["rows"][own], str(stored["names"][own][0])
                path, sizes = rows[:, 1:4] / (stored["fps"], 1, 1), rows[:, 4:].max(axis=1)
                tracks.append(Track(video.stem, video.parent.name, name, stored["crops"][own], path, sizes))
    return tracks, np.concatenate(backgrounds)


def read_clutter(folder: Path, rng: np.random.Generator) -> np.ndarray:
    """(N, WIDE_SIDE, WIDE_SIDE) crops of stills. They show buildings and trees, which the clips seldom do."""
    images = (dimspot.read_image(file) for file in sorted(folder.iterdir()) if file.suffix != ".json")
    return np.array(
        [
            crop(image, rng.uniform(0.15, 0.85, 2) * image.shape[1::-1], rng.uniform(50, 200), WIDE_SIDE)
            for image in images
            for _ in range(_CROPS_OF_A_STILL)
        ]
    )


def _cut(video: Path) -> dict[str, np.ndarray]:
    """`rows` holds the track, frame, cx, cy, w and h of each crop."""
    labels = {
        frame: dimspot.Detections.from_boxes(own[list("xywh")], own["class"])
        for frame, own in pd.read_csv(video.with_suffix(".csv")).groupby("frame")
    }
    tracker, rng = dimspot.Tracker(max_speed=30), np.random.default_rng(0)
    rows, names, crops, backgrounds = [], [], [], []
    for frame, image in dimspot.read_video(video, lambda frame: frame % _STEP == 0):
        found = labels.get(frame, dimspot.Detections.empty())
        sizes = found.boxes[:, 2:].max(axis=1)
        for at, track in enumerate(tracker.update(found)):
            rows.append([track, frame, *found.centres[at], *found.boxes[at, 2:]])
            names.append(found.classes[at])
            crops.append(crop(image, found.centres[at], WIDE_BOXES * sizes[at], WIDE_SIDE))
        if len(found) and frame % _BACKGROUND_STEP == 0:
            size = sizes.max()
            places = np.clip(
                rng.normal(found.centres[0], 4 * size, (20, 2)), size, np.array(image.shape[1::-1]) - size
            )
            clear = np.abs(places[:, None] - found.centres).max(axis=2).min(axis=1) > 1.9 * size
            backgrounds += [crop(image, place, WIDE_BOXES * size, WIDE_SIDE) for place in places[clear][:1]]
    with av.open(str(video)) as container:
        fps = float(container.streams.video[0].average_rate)
    stacked = np.array(backgrounds, np.uint8).reshape(-1, WIDE_SIDE, WIDE_SIDE)
    return {
        "rows": np.array(rows),
        "crops": np.array(crops),
        "names": np.array(names),
        "bg": stacked,
        "fps": fps,
    }
