"""Scoring any tool's files against labels."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError, raise_together, some, suggest
from dimspot.evaluation.classes import pair_classes
from dimspot.evaluation.metrics.scorer import Scorer, Scores
from dimspot.evaluation.pairing import pair
from dimspot.evaluation.predicted import Predicted, read_predicted
from dimspot.evaluation.selection import select
from dimspot.evaluation.truth import read_truth
from dimspot.io.labels import FrameLabel
from dimspot.io.progress import track
from dimspot.pixels.missing import grey_scene

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison(Scores):
    notes: list[str]
    """How the files were read, and all that was left out."""


def score(
    predictions: AnyPath,
    truth: AnyPath,
    *,
    split: AnyPath | None = None,
    splits: AnyPath | None = None,
    only_predicted: bool = False,
    step: int = 1,
    min_score: float | None = None,
    rename: Mapping[str, str] | None = None,
    ignore_classes: bool = False,
    labels: str | None = None,
    progress: bool = True,
) -> Comparison:
    """The metrics and curves of masks, score maps or boxes, against labels in any format that dimspot reads.

    `split` is "train", "val", "test" or a file that lists footage; `splits` is a project's record of each
    group's split. `only_predicted` leaves out footage that the predictions do not name. Every `step`-th
    labelled frame of a clip is scored. `min_score` is the threshold: by default 0.5 for maps, and none for
    boxes. `rename` gives predicted classes their labels' names. `labels` is the truth's format, where its
    files do not tell. One DimspotError names every file that cannot be scored.
    """
    if step < 1 or (min_score is not None and not math.isfinite(min_score)):
        raise DimspotError("--step must be 1 or more, and --min-score a finite number.")
    known = read_truth(Path(truth).expanduser(), labels)
    chosen = select(known, os.fspath(split) if split else None, Path(splits) if splits else None)
    predicted = read_predicted(Path(predictions).expanduser(), min_score, known.ids)
    pairs, left_out = pair(predicted, known, chosen, only_predicted)
    renamed = _renamed(predicted, rename or {})
    classes = pair_classes([] if ignore_classes else sorted(set(renamed.values())), known.classes)
    names = classes.names and {old: classes.names[new] for old, new in renamed.items()}

    scorer = Scorer(predicted.min_score, probabilities=predicted.probabilities, classes=bool(names))
    problems, filled = [], False
    for clip, frames in track(pairs.items(), "score") if progress else pairs.items():
        lacking = []
        try:
            for number, pixels in clip.frames(step, max(frames, default=0)):
                if number not in frames and predicted.kind in ("masks", "maps"):
                    lacking.append(number)
                    continue
                label = clip.labels.get(number)
                try:
                    filled |= _add(scorer, label, predicted, frames.get(number), pixels, names)
                except DimspotError as error:
                    problems.append(str(error))
        except DimspotError as error:
            problems.extend(str(error).splitlines())
        if lacking:
            problems.append(f"{clip.name}: there is no prediction for frame {some(lacking)}.")
    raise_together("Some frames cannot be scored", list(dict.fromkeys(problems)))

    result = scorer.result()
    notes = [*known.notes, *predicted.notes, *left_out, *classes.notes]
    if predicted.kind == "maps":
        notes.append(f"the pictures are read as score maps, with a threshold of {predicted.min_score:g}")
    if filled:
        notes.append("the labels are boxes or points, so the true masks are filled boxes")
    return Comparison(result.metrics, result.curves, notes)


def _renamed(predicted: Predicted, rename: Mapping[str, str]) -> dict[str, str]:
    for name in rename.keys() - set(predicted.classes):
        raise DimspotError(f"No prediction has the class '{name}'. {suggest(name, predicted.classes)}")
    return {name: rename.get(name, name) for name in predicted.classes}


def _add(
    scorer: Scorer,
    label: FrameLabel | None,
    predicted: Predicted,
    given: FrameLabel | None,
    pixels: Array | None,
    names: Mapping[str, str] | None,
) -> bool:
    """Score one frame. Returns whether filled boxes stood in for its true mask in the pixel metrics."""
    stated = next((each.size for each in (label, given) if each and each.size), None)
    shape = stated if pixels is None else pixels.shape[:2]
    truth, mask = label.resolve(shape) if label else (Detections.empty(), None)
    prediction = predicted.prediction(given, shape if mask is None else mask.shape)
    if pixels is not None:  # As `extract` does.
        truth = truth.clipped(pixels.shape)
    if names:
        found = prediction.detections
        classes = np.array([names[name] for name in found.classes], np.str_)
        prediction = replace(prediction, detections=replace(found, classes=classes))
    filled = mask is None and prediction.mask is not None and len(truth) > 0
    if mask is None and (frame := pixels if prediction.mask is None else prediction.mask) is not None:
        mask = truth.to_mask(frame.shape)
    scorer.add(truth, mask, prediction, None if pixels is None else grey_scene(pixels))
    return filled
