"""Scoring any tool's files against labels."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dimspot.detections import Array, Detections
from dimspot.errors import DimspotError, raise_together, some
from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.classes import pair_classes
from dimspot.evaluation.metrics.scorer import Outcome, Scorer, Scores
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
    """What `score` returns."""

    notes: list[str]
    """How the files were read, and all that was left out."""
    breakdown: Breakdown
    """Every mistake, and the figures by class and by clip: see its `tables`."""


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

    Args:
        predictions: A folder of masks or maps, a folder that `detect` wrote, or boxes in a label format.
        truth: A label file, or a folder of labels and any footage.
        split: "train", "val", "test", or a file that lists the footage to score.
        splits: A project's record of each group's split, to take `split` from.
        only_predicted: Whether to leave out footage that the predictions do not name.
        step: Score every step-th labelled frame of a clip.
        min_score: The threshold. By default it is 0.5 for maps, and there is none for boxes.
        rename: The labels' name for each predicted class that is called otherwise.
        ignore_classes: Whether to take all classes for one.
        labels: The format of `truth`, where its files do not tell it.
        progress: Whether to show a progress bar.

    Raises:
        DimspotError: It names every file that cannot be scored.
    """
    if step < 1 or (min_score is not None and not math.isfinite(min_score)):
        raise DimspotError("--step must be 1 or more, and --min-score a finite number.")
    known = read_truth(Path(truth).expanduser(), labels)
    chosen = select(known, os.fspath(split) if split else None, Path(splits) if splits else None)
    predicted = read_predicted(Path(predictions).expanduser(), min_score, known.ids)
    pairs, left_out = pair(predicted, known, chosen, only_predicted)
    # Predictions that hold nothing lack the classes to rename, which is no mistake of the user's.
    classes = pair_classes(
        predicted.classes, known.classes, rename if predicted.classes else None, ignore_classes
    )

    scorer = Scorer(predicted.min_score, probabilities=predicted.probabilities, classes=classes.names)
    breakdown, problems = Breakdown(), []
    for clip, frames in track(pairs.items(), "score") if progress else pairs.items():
        lacking = []
        try:
            for number, pixels in clip.frames(step, max(frames, default=0)):
                if number not in frames and predicted.kind in ("masks", "maps"):
                    lacking.append(number)
                    continue
                image = None if pixels is None else grey_scene(pixels)
                try:
                    outcome = _add(scorer, clip.labels.get(number), predicted, frames.get(number), image)
                    breakdown.add(clip.name, number if clip.moving else None, outcome, image)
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
    labelled = (label for clip in pairs for label in clip.labels.values() if label.targets)
    if result.metrics.get("iou") is not None and not all(label.has_mask for label in labelled):
        notes.append("the labels are boxes or points, so the true masks are filled boxes")
    return Comparison(result.metrics, result.curves, notes, breakdown)


def _add(
    scorer: Scorer,
    label: FrameLabel | None,
    predicted: Predicted,
    given: FrameLabel | None,
    image: Array | None,
) -> Outcome:
    """Score one frame. Without its (H, W) `image`, its size is the one that the files state."""
    stated = next((each.size for each in (label, given) if each and each.size), None)
    shape = stated if image is None else image.shape
    truth, mask = label.resolve(shape) if label else (Detections.empty(), None)
    prediction = predicted.prediction(given, shape if mask is None else mask.shape)
    if image is not None:  # As `extract` does.
        truth = truth.clipped(image.shape)
    return scorer.add(truth, mask, prediction, image, label.crowds(shape) if label else None)
