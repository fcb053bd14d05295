"""The verdicts in reviewed `detect` folders, as labelled footage."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import ndimage

from dimspot.datasets.extract import read_source
from dimspot.datasets.sampling import spread
from dimspot.datasets.settings import DatasetSettings
from dimspot.datasets.truth import widened
from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.errors import DimspotError, some
from dimspot.evaluation.metrics.crowds import in_crowd
from dimspot.inference.footage import Source, content_digest
from dimspot.inference.record import VERDICTS, recorded
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.review.matching import Matches
from dimspot.inference.review.review import Review
from dimspot.io.clips import DETECT_MARKER, Clip, find_files, is_footage
from dimspot.io.labels import ANY_CLASS, Footage, FrameLabel, Judgement, LabelledClip, Target, fold

Kind = Literal["confirmed", "renamed", "added", "rejected", "model-labelled"]

MOVER = "mover"
"""As `labels`, it lets the sure tracks of the detector of that name serve as labels."""
SURE_SCORE, SURE_FRAMES = 6, 8
"""A track is sure if noise would reach its median score once in a million frames, and it lasts so long."""
FRAMES: dict[Kind, int] = {"confirmed": 8, "renamed": 24, "added": 24, "rejected": 24, "model-labelled": 24}
"""How many frames of an event are kept. Training so dwells on those that the model got wrong."""
LOOSEST = 3
"""A click gives a tight box. Models that learned from people's boxes draw theirs up to this much wider."""
JUDGED_MARGIN = 32
"""Pixels around a judged box that count as seen with it, and so as background."""
UNJUDGED_MARGIN = 6
"""Pixels around an unjudged box that may still show its object."""


@dataclass(frozen=True)
class JudgedTrack:
    """One object's boxes, and what is known of it."""

    kind: Kind
    class_name: str | None
    """None if it was rejected."""
    boxes: Boxes
    together: int = 1
    """How many events one verdict covered."""


@dataclass
class JudgedClip:
    """One clip, with all that any folder says of it."""

    clip: Clip
    tracks: list[JudgedTrack] = field(default_factory=list)
    unjudged: list[Boxes] = field(default_factory=list)
    """The boxes of each event. Those that lie on `tracks` do not count."""
    flickers: list[Boxes] = field(default_factory=list)
    """Each folder's detections that belong to no event."""
    detected: bool = False
    """Whether any folder still holds its detections. If none does, its unjudged events are not known."""


def is_reviewed(folder: Path, labels: str | None) -> bool:
    """Whether a source's labels come from `detect` and a review of its events.

    Args:
        folder: It may also be a folder of labelled footage into which `detect` once wrote.
        labels: The data set's `labels`.
    """
    if not (folder / DETECT_MARKER).is_file():
        return False
    if labels == MOVER or (labels is None and (folder / VERDICTS).is_file()):
        return True
    return not any(map(is_footage, set(find_files(folder)) - recorded(folder)))


def may_be_movers(review: Review) -> bool:
    """Whether `mover` made the events, or the folder is too old to say what did."""
    return review.model is None or review.model.name == MOVER


def read_dataset(settings: DatasetSettings) -> Footage:
    """The clips and labels of a data set: those of its `source`, and those of its further `reviews`."""
    if is_reviewed(settings.source, settings.labels):
        return reviewed_footage(settings, [Review(each) for each in (settings.source, *settings.reviews)])
    own = read_source(settings)
    if not settings.reviews:
        return own
    more = reviewed_footage(settings, [Review(each) for each in settings.reviews], own)
    return replace(own, clips=own.clips + more.clips, classes=more.classes, notes=own.notes + more.notes)


def reviewed_footage(
    settings: DatasetSettings, reviews: Sequence[Review], beside: Footage | None = None
) -> Footage:
    """The judged clips of `reviews`, each with a few labelled frames of every judged event.

    Args:
        settings: The data set's entry.
        reviews: In the order in which they joined it.
        beside: Its ordinary labelled footage, if it has any, whose names and classes come first.
    """
    clips, notes = judged_clips(
        reviews, settings.labels, [c.clip.name for c in beside.clips] if beside else []
    )
    notes += _drop_unusable(clips, settings)
    used = [track.class_name for each in clips for track in each.tracks if track.class_name]
    # The model keeps the classes that nobody saw tonight, but "target" only stands in for a missing name.
    known = beside.classes if beside else [name for name in reviews[0].classes if name != DEFAULT_CLASS]
    spellings: dict[str, str] = {}
    for name in [*known, *used] or [DEFAULT_CLASS]:
        spellings.setdefault(fold(name), name)
    labelled = [_labelled(each, settings, spellings) for each in clips if each.tracks]
    counts = Counter(track.kind for each in clips for track in each.tracks)
    notes.insert(0, "events: " + ", ".join(f"{counts[kind]:,} {kind}" for kind in FRAMES if counts[kind]))
    kind = "model-labelled" if counts.keys() == {"model-labelled"} else "review"
    return Footage(settings.source, labelled, list(spellings.values()), kind, False, [], notes)


def judged_clips(
    reviews: Sequence[Review], labels: str | None, taken: Sequence[str] = ()
) -> tuple[list[JudgedClip], list[str]]:
    """The clips that have a verdict, and notes on what was left out.

    Args:
        reviews: Where two judge the same object in the same footage, the later one holds.
        labels: The data set's `labels`.
        taken: Names that other clips have.
    """
    clips: dict[Source, JudgedClip] = {}
    alike: dict[object, list[Source]] = {}
    names, live, gone, replaced = set(taken), list[str](), list[str](), list[str]()
    for review in reviews:
        by_mover = labels == MOVER and may_be_movers(review)
        together = Counter(verdict.step for s in review.sources for verdict in review.matches(s).standing)
        sides = [np.median(event.boxes.table[:, 3:], axis=0) for event in review.events]
        usual = np.quantile(sides, 0.25, axis=0) if sides else np.zeros(2)
        for source in review.sources:
            matches = review.matches(source)
            tracks = [*_verdicts(matches, together, usual), *(_sure_tracks(matches) if by_mover else ())]
            if tracks and source.clip is None:
                # Footage that the folder still lists may only be on a disk that is not plugged in.
                lost = gone if source in review.detected else replaced
                (live if source.kind == "live" else lost).append(source.name)
            elif tracks and source.clip:
                if (first := _first_seen(source, alike)) is source:
                    name = review.first_name(source)
                    name = Path(name).name if Path(name).is_absolute() else name
                    if name in names:  # A recorder may well give every night's file the same name.
                        name += f"@{source.content!s:.8}"
                    clips[source] = JudgedClip(replace(source.clip, name=name))
                    names.add(name)
                if len(source.clip.files) > len((own := clips[first]).clip.files):
                    own.clip = replace(source.clip, name=own.clip.name)
                own.detected |= source in review.detected
                _merge(own, tracks, matches)
    if gone:
        raise DimspotError(
            f"Events were judged in {some(gone)}, but that footage has moved or changed since `detect` read "
            "it. Put it back, or beside the reviewed folder. Or run `detect` into that folder again, with "
            "--fresh, on the footage that you still have, which keeps its verdicts."
        )
    notes = [f"a live camera's frames are not kept, so its verdicts are left out ({some(live)})"] * bool(live)
    notes += [f"verdicts on footage that is gone are left out ({some(replaced)})"] * bool(replaced)
    if not (judged := [each for each in clips.values() if each.tracks]):
        raise DimspotError(
            f"{some([str(review.folder) for review in reviews])} holds no verdicts to learn from"
            f"{', and no sure track' * (labels == MOVER)}{''.join(f': {note}' for note in notes)}. "
            f"Judge some events of recorded footage with `dimspot review {reviews[-1].folder}`."
        )
    return judged, notes


def _first_seen(source: Source, alike: dict[object, list[Source]]) -> Source:
    """The earliest source with the same footage, or with more or less of the same sequence.

    Args:
        source: One whose footage is at hand.
        alike: Those that this has returned, by what their other selves share with them. It is added to.
    """
    assert source.clip is not None
    start = content_digest(source.clip.files[:1]) if source.kind == "sequence" else source.content
    seen = alike.setdefault((start, source.chip), [])
    for each in seen:
        if each.content == source.content or each.continues(source) or source.continues(each):
            return each
    seen.append(source)
    return source


def _verdicts(matches: Matches, together: Counter[int], usual: Array) -> Iterator[JudgedTrack]:
    """`usual` is the (2,) width and height of the model's smaller boxes, to which an added one is widened."""
    for verdict in matches.standing:
        assert verdict.kind != "removed"
        renamed = verdict.kind == "confirmed" and verdict.class_name != verdict.predicted
        kind: Kind = "renamed" if renamed else verdict.kind
        table = verdict.boxes.table.copy()
        if kind == "added":
            more = np.clip(usual, table[:, 3:], LOOSEST * table[:, 3:]) - table[:, 3:]
            table[:, 1:] += np.hstack([-more / 2, more])
        yield JudgedTrack(kind, verdict.class_name, Boxes(table), together[verdict.step])


def _sure_tracks(matches: Matches) -> Iterator[JudgedTrack]:
    found = matches.found
    least = min(SURE_FRAMES, found.source.frames // 2)
    scores = ndimage.median(found.scores, found.owners, range(len(found.events))) if found.events else []
    for event, score in zip(found.events, scores, strict=True):
        if event not in matches.verdicts and len(event.boxes) >= least and score >= SURE_SCORE:
            yield JudgedTrack("model-labelled", DEFAULT_CLASS, event.boxes)


def _merge(clip: JudgedClip, tracks: Sequence[JudgedTrack], matches: Matches) -> None:
    """Add one folder's tracks and detections. A person's word overrules an earlier one, and any model's."""

    def beside(tracks: Sequence[JudgedTrack], others: Sequence[JudgedTrack]) -> list[JudgedTrack]:
        if not others:
            return list(tracks)
        boxes = Boxes.join([other.boxes for other in others])
        names = np.repeat(
            [fold(each.class_name or "") for each in others], [len(each.boxes) for each in others]
        )
        rest = []
        for track in tracks:
            rows = boxes.find(track.boxes)
            # As in one folder, a change of mind about most of an object covers its other frames too.
            dissent = np.sum(names[rows[rows >= 0]] != fold(track.class_name or ""))
            if (rows < 0).any() and dissent <= len(rows) / 2:
                rest.append(replace(track, boxes=track.boxes[rows < 0]))
        return rest

    judged = [track for track in tracks if track.kind != "model-labelled"]
    clip.tracks = beside(clip.tracks, judged) + judged
    clip.tracks += beside([track for track in tracks if track.kind == "model-labelled"], clip.tracks)
    found = matches.found
    clip.unjudged += [event.boxes for event in found.events]
    clip.unjudged += [track.boxes for track in tracks if track.class_name]
    clip.flickers.append(found.boxes[found.owners < 0])


def _in_stretches(clip: Clip, settings: DatasetSettings) -> LabelledClip:
    return LabelledClip(clip, {}, False, clip.name, None, None, settings.stretches.get(clip.name))


def _usable(track: JudgedTrack, clip: LabelledClip) -> list[int]:
    """The track's frames that have a neighbour in their own stretch."""
    return [
        n for n in track.boxes.frames.tolist() if clip.stretch_of(n - 1) == clip.stretch_of(n) is not None
    ]


def _drop_unusable(clips: Sequence[JudgedClip], settings: DatasetSettings) -> list[str]:
    """Take out the tracks that would get no frame, and give a note on them if there are any."""
    places = []
    for each in clips:
        cut = _in_stretches(each.clip, settings)
        usable = [(track, bool(_usable(track, cut))) for track in each.tracks]
        each.tracks = [track for track, kept in usable if kept]
        places += [f"frame {track.boxes.frames[0]} of {cut.group}" for track, kept in usable if not kept]
    return [f"brief events in the gaps between `stretches` are left out ({some(places)})"] * bool(places)


def _labelled(judged: JudgedClip, settings: DatasetSettings, spellings: dict[str, str]) -> LabelledClip:
    labelled = _in_stretches(judged.clip, settings)
    numbers: set[int] = set()
    for track in judged.tracks:
        # A mast's hundred events weigh more than one event, but not a hundred times more.
        count = math.ceil(FRAMES[track.kind] / math.sqrt(track.together))
        numbers.update(spread(_usable(track, labelled), count))
    chosen = np.array(sorted(numbers), int)
    present: dict[int, list[tuple[JudgedTrack, list[float]]]] = {number: [] for number in chosen.tolist()}
    shown = [track.boxes[np.isin(track.boxes.frames, chosen)] for track in judged.tracks]
    for track, boxes in zip(judged.tracks, shown, strict=True):
        for number, *box in boxes.table.tolist():
            present[int(number)].append((track, box))
    flickers = [boxes[np.isin(boxes.frames, chosen)] for boxes in judged.flickers]
    events = Boxes.join([_bridged(boxes, chosen) for boxes in judged.unjudged])
    same = Boxes.join(shown).find(events) >= 0
    parts, others = (
        each.by_frame(ANY_CLASS) for each in (Boxes.join([events[same], *flickers]), events[~same])
    )
    none = Detections.empty()
    labels = {
        number: _frame_label(judged, own, parts.get(number, none), others.get(number, none), spellings)
        for number, own in present.items()
    }
    return replace(labelled, labels=labels)


def _bridged(boxes: Boxes, frames: Array) -> Boxes:
    """An object's boxes in those of the ascending `frames` that it spans, also where it was briefly lost."""
    spanned = frames[frames.searchsorted(boxes.frames[0]) : frames.searchsorted(boxes.frames[-1], "right")]
    return Boxes(np.column_stack([np.interp(spanned, boxes.frames, column) for column in boxes.table.T]))


def _frame_label(
    clip: JudgedClip,
    present: Sequence[tuple[JudgedTrack, list[float]]],
    parts: Detections,
    others: Detections,
    spellings: dict[str, str],
) -> FrameLabel:
    """One frame's labels.

    Args:
        clip: Its clip.
        present: The tracks that it shows, each with its box.
        parts: Detections that show a judged object if their middle lies in its box.
        others: Unjudged events of other objects, such as a bird before a rejected cloud.
        spellings: Each class, by its folded name.
    """
    judged, kinds = Detections.from_boxes([box for _, box in present]), {track.kind for track, _ in present}
    named = judged[np.array([bool(track.class_name) for track, _ in present], bool)]
    unjudged = Detections.join(
        [parts[~in_crowd(judged, parts.centres)], others[~in_crowd(named, others.centres)]]
    )
    margin = JUDGED_MARGIN if clip.detected else UNJUDGED_MARGIN
    by_model = "model-labelled" in kinds
    judgement = Judgement(
        # Mover has searched the whole frame, so all that it did not report is the footage's own clutter.
        regions=None if by_model else widened(judged.boxes, margin),
        negatives=[box for track, box in present if track.kind == "rejected"],
        added="added" in kinds,
        renamed="renamed" in kinds,
        by_model=by_model,
    )
    targets = [
        Target((x, y, w, h), spellings[fold(track.class_name)])
        for track, (x, y, w, h) in present
        if track.class_name
    ]
    ignored = [Target((x, y, w, h), ANY_CLASS) for x, y, w, h in widened(unjudged.boxes, UNJUDGED_MARGIN)]
    return FrameLabel(clip.clip.files[0], targets, ignored=ignored, judgement=judgement)
