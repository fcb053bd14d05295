"""Which labelled frame each prediction is for."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dimspot.errors import DimspotError, raise_together, some
from dimspot.evaluation.predicted import Predicted
from dimspot.evaluation.truth import Place, Truth, TruthClip, folder_of
from dimspot.io.labels import Entry, FrameLabel, fold
from dimspot.io.labels.names import stem_and_suffix
from dimspot.io.labels.problems import Problems

_ENDING = re.compile(r"[-_. ](pred(icted|iction)?s?|masks?|maps?|probs?|seg|out(put)?|results?|pixels\d)$")
_FROM_ONE = (
    "a file such as clip_1.txt is taken for its video's first frame, as Ultralytics names it; "
    "if yours count from 0, add an empty clip_0.txt"
)

Pairs = dict[TruthClip, dict[int, FrameLabel]]
"""The predictions for each clip, by frame."""


class _Match(NamedTuple):
    place: Place
    like_ultralytics: bool | None = None
    """Of a video's numbered file: whether Ultralytics, whose first is `clip_1.txt`, could have named it."""


def pair(
    predicted: Predicted, truth: Truth, chosen: Sequence[TruthClip], partial: bool
) -> tuple[Pairs, list[str]]:
    """The predictions for each labelled clip of `chosen`, and notes on all that is left over.

    With `partial`, clips that have no prediction are left out.
    """
    problems, strays = Problems(), []
    pairs: Pairs = {}
    owners: dict[tuple[TruthClip, int | None], Entry] = {}
    wanted, matches = set(chosen), []
    # Where each split has footage of one name, a prediction is for the split that is scored.
    splits = {clip.split for clip in chosen}
    split = splits.pop() if len(splits) == 1 else None
    for entry in predicted.entries:
        with problems.at(entry.where()):
            if match := _find(entry, predicted, truth, split):
                matches.append((entry, match))
            elif any(label.targets or label.mask_file for label in entry.frames.values()):
                strays.append(entry.name or entry.file.name)
    # One run numbers all its videos alike, so a file that is numbered otherwise speaks for them all.
    from_one = {match.like_ultralytics for _, match in matches} - {None} == {True}
    for entry, ((clip, number), like_ultralytics) in matches:
        if clip in wanted:
            with problems.at(entry.where()):
                place = clip, number - 1 if from_one and like_ultralytics and number else number
                frames = _frames(entry, place)
                for key in (place, *((clip, frame) for frame in frames)):
                    if (first := owners.setdefault(key, entry)) is not entry:
                        raise ValueError(f"is for {clip.name}, and so is {first.where()}. Keep one")
                pairs.setdefault(clip, {}).update(frames)
    raise_together("Some predictions cannot be matched to the labels", problems)

    labelled = [clip for clip in chosen if clip.labels or clip.complete]
    absent = [clip.name for clip in labelled if clip not in pairs]
    notes = [_FROM_ONE] if from_one else []
    if not labelled:
        raise DimspotError("None of the chosen footage has labels.")
    # A table of boxes has no row for an image in which nothing was found, so only there is absence an answer.
    if partial and 0 < len(absent) < len(labelled):
        notes.append(
            f"{len(absent):,} labelled images or clips with no prediction are left out: {some(absent)}"
        )
        labelled, absent = [clip for clip in labelled if clip in pairs], []
    if absent and (strays or predicted.kind != "boxes"):
        unknown = f" These predictions match no label: {some(strays)}." if strays else ""
        raise DimspotError(
            f"{predicted.source} has no prediction for {len(absent):,} of the {len(labelled):,} labelled "
            f"images or clips: {some(absent)}.{unknown} Give each prediction its footage's name, or score "
            "only a part with --split or --only-predicted."
        )
    if absent:
        notes.append(
            f"{len(absent):,} of {len(labelled):,} labelled images or clips have no boxes, and count as "
            f"nothing found ({some(absent)}); if they were not run, choose a --split"
        )
    for clip, frames in pairs.items():
        if not clip.complete:
            unlabelled = sorted(frames.keys() - clip.labels.keys())
            strays += [f"{clip.name} frame {n}" for n in unlabelled] if clip.moving else []
            strays += [] if clip.moving or clip.labels else [clip.name]
    if strays:
        notes.append(f"predictions for what nobody labelled are left out: {some(strays)}")
    return {clip: pairs.get(clip, {}) for clip in labelled}, notes


def _find(entry: Entry, predicted: Predicted, truth: Truth, split: str | None) -> _Match | None:
    near = folder_of(entry, predicted.source)
    if predicted.kind == "detections":
        near = ""
    elif not entry.name:  # A table that names no footage.
        place = (truth.clips[0], None) if len(truth.clips) == 1 else truth.find("", near)
        return _Match(place) if place else None
    stem = _ENDING.sub("", stem_and_suffix(fold(entry.name))[0])
    place = truth.find(entry.name, near, split) or truth.find(stem, near, split)
    if entry.moving or (place and (place[1] is not None or not place[0].moving)):
        return _Match(place) if place else None
    # A video's frames, saved as numbered files in a folder of its name or with its name before the number.
    if numbered := re.fullmatch(r"(.*?)[-_. ]?(?:frame[-_ ]?)?(\d+)", stem):
        start = numbered[1].rstrip("/")
        video = (truth.find(start, near) if start else None) or (truth.find(near) if near else None)
        if video and video[0].moving and video[1] is None:
            number = int(numbered[2])
            alike = number > 0 and fold(entry.file.name) == f"{start}_{number}.txt"
            return _Match((video[0], number), alike)
    return _Match(place) if place else None


def _frames(entry: Entry, place: Place) -> Mapping[int, FrameLabel]:
    clip, number = place
    if clip.moving and number is None:
        if not entry.moving:
            raise ValueError(f"is for one image, but {clip.name} has many frames. Give frame numbers")
        return entry.frames
    if len(entry.frames) > 1:
        raise ValueError(f"has {len(entry.frames)} frames for '{entry.name}', which is one image")
    return dict(zip([number or 0], entry.frames.values(), strict=False))
