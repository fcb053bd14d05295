"""Trying the shipped models on a sample of labelled footage, to choose the one that training starts from."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from dimspot.datasets.content import Content, signature
from dimspot.datasets.sampling import spread
from dimspot.datasets.truth import frame_truth
from dimspot.detections import Array, Detections
from dimspot.detector import Detector
from dimspot.detectors.catalog import SHIPPED, load
from dimspot.detectors.dinov2.weights import PREFIX
from dimspot.detectors.networks.runtime import read_info
from dimspot.errors import DimspotError
from dimspot.evaluation.metrics.roc import Sweep
from dimspot.evaluation.metrics.scorer import paired
from dimspot.evaluation.score import LEAST_BOX_SCORE
from dimspot.io.labels import Footage, LabelledClip, fold
from dimspot.io.progress import console
from dimspot.pixels.stream import around

FRAMES, CLIPS = 24, 8
"""The sample has about so many frames, from at most so many videos. It takes a second or two."""
DECODED = 200
"""The frames after a video's first target, among which its share of the sample lies."""
COMPARED = 40
"""A model records a tenth of a short clip's frames, so one of its first so many tells that clip."""
SIDE = 640
"""Of a larger frame, only a square of this side around a target is tried."""
LEAST_AP = 0.1
"""Under this a model's hits are chance, and say nothing of which to start from."""
MOSTLY = 0.75
"""A model that trained on more than this share of the clips would leave too few to score its successor on."""


class _Sample(NamedTuple):
    frames: dict[int, Array]
    """A frame and its neighbours, by number."""
    number: int
    truth: Detections
    crowds: Detections


def best_shipped(footage: Footage) -> str | None:
    """The shipped model with the best AP on a sample of the clips that are not given as val or test.

    A model that needs a download takes no part. Where none finds anything in videos, one that sees
    neighbouring frames is still a better start than random weights.

    Returns:
        Its name, or None if none suits.
    """
    clips = [each for each in footage.clips if each.split in (None, "train") and _with_targets(each)]
    moving = any(each.clip.kind != "still" for each in clips)
    offline = (name for name, file in SHIPPED.items() if PREFIX.encode() not in file.read_bytes())
    detectors = {name: load(name, min_score=LEAST_BOX_SCORE) for name in offline}
    clips, reach = spread(clips, CLIPS if moving else FRAMES), max(each.after for each in detectors.values())
    read = [_read(each, FRAMES // len(clips), reach) for each in clips]
    if not (samples := [sample for own, _ in read for sample in own]):
        return None
    scores = {}
    for name, detector in detectors.items():
        record = read_info(SHIPPED[name]).trained_on
        seen = Content.from_record(record).digests if record else frozenset()
        if sum(bool(content.digests & seen) for _, content in read) > MOSTLY * len(read):
            console.print(f"{name} trained on this footage, so nothing here could score what starts from it.")
        elif moving or not detector.temporal:
            scores[name] = _score(detector, samples, footage.classes)
    if scores:
        table = ", ".join(f"{name} {scores[name]:.2f}" for name in sorted(scores, key=lambda n: -scores[n]))
        console.print(f"AP of the shipped models on {len(samples)} of its frames: {table}.")
    suitable = [name for name in scores if scores[name] >= LEAST_AP or detectors[name].temporal]
    return max(suitable, key=lambda name: (scores[name], detectors[name].temporal), default=None)


def _with_targets(labelled: LabelledClip) -> list[int]:
    return sorted(number for number, label in labelled.labels.items() if label.targets or label.mask_file)


def _read(labelled: LabelledClip, count: int, reach: int) -> tuple[list[_Sample], Content]:
    """Up to `count` samples of a clip, and what its first frames show."""
    numbers = _with_targets(labelled)
    numbers = spread([number for number in numbers if number < numbers[0] + DECODED], count)
    wanted = {number + step for number in numbers for step in range(-reach, reach + 1)}
    last, frames, signatures = max(*wanted, COMPARED), {}, []
    with suppress(DimspotError):  # `extract` names any file or label at fault.
        read = labelled.clip.frames(lambda number: number in wanted or not COMPARED <= number <= last)
        for frame in takewhile(lambda frame: frame.number <= last, read):
            signatures.append(signature(frame.pixels))
            if frame.number in wanted:
                frames[frame.number] = frame.pixels
        return [_cut(labelled, frames, number) for number in numbers if number in frames], Content.of(
            signatures
        )
    return [], Content()


def _cut(labelled: LabelledClip, frames: dict[int, Array], number: int) -> _Sample:
    shape = frames[number].shape
    targets, _, crowds = frame_truth(labelled, number, shape)
    centre = targets.centres[0] if len(targets) else np.zeros(2)
    left, top = np.clip(centre - SIDE // 2, 0, np.maximum(np.array(shape[1::-1]) - SIDE, 0)).astype(int)
    parts = {at: pixels[top : top + SIDE, left : left + SIDE].copy() for at, pixels in frames.items()}
    inside = (each.shifted(-left, -top).clipped(parts[number].shape) for each in (targets, crowds))
    return _Sample(parts, number, *inside)


def _score(detector: Detector, samples: Sequence[_Sample], classes: Sequence[str]) -> float:
    """The AP without classes or, where the labels have several, its mean with the AP that needs them."""
    spellings = {fold(name): name for name in classes}
    named = {name: spellings.get(fold(name), name) for name in detector.classes}
    sweeps = [(names, Sweep(probabilities=True)) for names in ([None, named] if classes[1:] else [None])]
    for frames, number, truth, crowds in samples:
        found = detector.predict(around(frames, number, detector.before, detector.after)).detections
        for names, sweep in sweeps:
            sweep.add_detections(*paired(names, truth, found, crowds))
    return float(np.mean([sweep.metrics()["ap_centre"] or 0 for _, sweep in sweeps]))
