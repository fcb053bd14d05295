"""The share of planted movers that a model finds, by their peak over the noise from frame to frame.

Run `python benchmarks/space_accuracy.py SPLIT MODEL...` in a project of the spotter preset, after its `split`
stage. SPLIT is val or test.
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np
from tabulate import tabulate

import dimspot
from dimspot.datasets.subset import open_subsets
from dimspot.simulate.planting import Shot, measure_noise, plan, plant, seeded
from dimspot.simulate.scenes import simulate_clip
from dimspot.simulate.settings import InjectSettings, SceneSettings
from dimspot.simulate.targets import make_targets

CLIPS, TARGETS = 6, 6
NEOSSAT_PEAKS = (3, 5, 10, 20, 50, 150)
DRIFT_CASES = ((1, 4), (1, 10), (10, 4), (10, 10))
"""The pattern and the peak, over the noise."""
HIT_DISTANCE = 3
"""Pixels."""


def neossat(split: str, peak: float) -> Iterator[list[Shot]]:
    """The split's own tile, with new movers in each copy."""
    subset = open_subsets("neossat")[split]
    tile = [frame for frame in subset.dataset.frames if frame.group == subset.frames[0].group]
    real = sorted((frame for frame in tile if not frame.planted), key=lambda frame: frame.index)
    frames = [subset.dataset.pixels(frame) for frame in real]
    noises = list(map(measure_noise, frames, [*frames[1:], frames[-2]]))
    settings = InjectSettings.model_validate({"kind": "movers", "targets": TARGETS, "peak": peak})
    for clip in range(CLIPS):
        rng = seeded(split, clip)
        targets = make_targets(rng, settings, ["target"], len(frames) - 1)
        flights = plan(rng, targets, frames[0].shape, np.arange(len(frames)))
        yield [plant(frame, flights, time, noise=noises[time]) for time, frame in enumerate(frames)]


def drifting_stars(split: str, pattern: float, peak: float) -> Iterator[list[Shot]]:
    """Stars that drift by 2 pixels a frame over a fixed pattern."""
    scene = {"scene": "space", "width": 256, "height": 256, "frames": 12, "pan": 2, "pattern": pattern}
    settings = SceneSettings.model_validate(scene | {"kind": "movers", "targets": TARGETS, "peak": peak})
    return (list(simulate_clip(seeded(split, clip), settings)) for clip in range(CLIPS))


def score(detector: dimspot.Detector, clips: Sequence[list[Shot]]) -> str:
    hits = targets = false_alarms = 0
    for clip in clips:
        pixels, truths, _ = zip(*clip, strict=True)
        for truth, found in zip(truths, detector.detect_sequence(pixels), strict=True):
            near = np.linalg.norm(truth.centres[:, None] - found.centres, axis=2) <= HIT_DISTANCE
            own = near.any(axis=1).sum()
            hits, targets, false_alarms = hits + own, targets + len(truth), false_alarms + len(found) - own
    return f"{hits / targets:.1%} of {targets}, {false_alarms} false in {sum(map(len, clips))} frames"


def main(split: str, *models: str) -> None:
    cases = {f"NEOSSat, peak {peak}": neossat(split, peak) for peak in NEOSSAT_PEAKS}
    for pattern, peak in DRIFT_CASES:
        cases[f"Drifting stars, pattern {pattern}, peak {peak}"] = drifting_stars(split, pattern, peak)
    detectors, rows = [dimspot.load(model) for model in models], []
    for name, made in cases.items():
        clips = list(made)
        rows.append([name, *(score(detector, clips) for detector in detectors)])
    print(tabulate(rows, ["Case", *models], "github"))


if __name__ == "__main__":
    main(*sys.argv[1:])
