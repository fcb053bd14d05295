"""The frames that a network learns from and is validated on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import cv2
import numpy as np

from dimspot.datasets.content import Record, join_records
from dimspot.datasets.subset import Sample, Subset
from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.detector import Detector
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.labels import fold
from dimspot.io.progress import console
from dimspot.io.regions import covered
from dimspot.pixels import as_frame
from dimspot.pixels.missing import fill_missing
from dimspot.training.retention import with_silence_as_background


class Normaliser(Protocol):
    """How frames become a network's input. The network's detector uses the same object."""

    @property
    def before(self) -> int: ...

    @property
    def after(self) -> int: ...

    @property
    def size(self) -> int | None:
        """The side of the square that frames are resized to, if they are."""

    def of_frames(self, window: Sequence[Array]) -> Array:
        """(H, W, C) planes, with the background near 0, from `before + 1 + after` stored frames."""

    def finish(self, planes: Array) -> Array:
        """(H, W, channels) the network's input, from any part of those planes."""


@dataclass(frozen=True)
class TrainingData:
    """The splits of one training."""

    train: Subset
    val: Subset | None = None
    """None where nothing is left that the network does not train on."""
    companions: Sequence[tuple[Subset, float]] = ()
    """The training frames of other data sets, each with its share of the patches."""
    known_classes: Sequence[str] = ()
    """Those of the starting model, whose order is kept so that its weights name the right ones."""
    trained_on: dict[str, Any] | None = None
    """The record of all that the trained network will have learned from."""

    @property
    def classes(self) -> list[str]:
        """The data set's classes, in the order of the network's outputs."""
        known = [fold(name) for name in self.known_classes]
        return sorted(self.train.dataset.classes, key=lambda name: [*known, fold(name)].index(fold(name)))

    @property
    def kept_classes(self) -> int:
        """How many of `classes`, which are the first, the starting model has too."""
        return len(set(map(fold, self.known_classes)) & set(map(fold, self.classes)))

    @cached_property
    def shown_classes(self) -> set[str]:
        """Those of which the training frames hold a real target."""
        return {name for frame in self.train.frames if not frame.planted for name in frame.classes}

    @property
    def keeps_names(self) -> bool:
        """Whether the labels are verdicts that agree with the starting model on most targets' classes.

        A renamed event has three times the frames of a confirmed one, so one event in four makes half.
        """
        frames = self.train.frames
        same = self.kept_classes == len(self.classes) == len(self.known_classes)
        renamed = [
            each.judgement.renamed for each in frames if each.judgement and each.boxes and not each.planted
        ]
        return same and all(each.judgement for each in frames) and 2 * sum(renamed) <= len(renamed)

    @cached_property
    def frame_size(self) -> tuple[int, int]:
        """The median height and width of the training frames."""
        return self.train.frame_size

    def held_out(self, earlier: Record | None = None) -> "TrainingData":
        """The same with its `trained_on`, and with none of that in `val`.

        Args:
            earlier: What the starting model was trained on.
        """
        for split, subset in (("train", self.train), ("val", self.val)):
            if subset is not None and not any(frame.boxes for frame in subset.frames):
                name = subset.dataset.folder.name
                raise DimspotError(
                    f"The {split} split of {name} has no target. Add labelled clips, move one there "
                    f"in {layout.splits(name)}, or plant targets with `inject:`."
                )
        subsets = [self.train, *(subset for subset, _ in self.companions)]
        record = join_records([earlier, *(subset.content() for subset in subsets)])
        return replace(self, val=self.val and frames_to_choose_on(self.val, record), trained_on=record)

    def retaining(self, start: Detector) -> "TrainingData":
        """The same for a network that is held to the silence of its `start` where nobody judged."""
        val = self.val and with_silence_as_background(self.val, start)
        return replace(self, train=with_silence_as_background(self.train, start), val=val)


def frames_to_choose_on(val: Subset, trained_on: Record | None) -> Subset | None:
    """`val.unseen(trained_on)`, with a message if frames are left out, and None if all are."""
    if len(kept := val.unseen(trained_on)) == len(val):
        return val
    console.print(
        f"The model's training data covers {len(val) - len(kept):,} of the {len(val):,} validation frames, "
        "so those are left out."
        if kept
        else "The model's training data covers every validation target, so nothing is chosen on them."
    )
    return kept or None


@dataclass(frozen=True)
class TrainingFrame:
    """One labelled frame, normalised for the network."""

    planes: Array
    """(H, W, C) in 16-bit floats, or any other compact form that the family's patches understand."""
    truth: Detections
    mask: Array | None
    """(H, W) where the network learns masks."""
    negatives: Detections = field(default_factory=Detections.empty)
    """The events that a review rejected. They are the hard negatives to dwell on."""


def training_frame(sample: Sample, inputs: Normaliser) -> TrainingFrame:
    """A sample as detection would see it, but blank wherever the labels do not say what is there."""
    planes = inputs.of_frames(sample.window).astype(np.float16, order="C")
    if (blank := unlabelled(sample)).any():
        planes[cv2.resize(blank.view(np.uint8), planes.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0] = 0
    truth, mask = sample.truth, sample.mask
    if sample.frame.grown:
        truth = _around_blobs(truth, mask)
    # A label on missing pixels would teach the network to see targets in the smooth fill.
    if (missing := fill_missing(as_frame(sample.window[inputs.before]))[1]) is not None:
        truth, mask = truth[~covered(truth, missing)], mask & ~missing
    scale = np.tile(np.divide(planes.shape[1::-1], mask.shape[::-1]), 2)
    truth = Detections.from_boxes(truth.boxes * scale, truth.classes)
    negatives = Detections.from_boxes(sample.frame.negatives.boxes * scale)
    return TrainingFrame(planes, truth, None if inputs.size else mask, negatives)


def _around_blobs(truth: Detections, mask: Array) -> Detections:
    """Each target with the box of the nearest blob, as the box of a point says nothing of its size."""
    if not (len(truth) and len(blobs := Detections.from_mask(mask))):
        return truth
    nearest = np.linalg.norm(truth.centres[:, None] - blobs.centres, axis=2).argmin(axis=1)
    return replace(blobs[nearest], classes=truth.classes)


def unlabelled(sample: Sample) -> Array:
    """(H, W) the pixels of crowds and ignored regions, which are neither target nor background."""
    shape, crowds, negatives = sample.mask.shape, sample.crowds, sample.frame.negatives
    regions = crowds.to_mask(shape)
    # Where a crowd and a rejected event overlap, the smaller box says more of its pixels.
    for at, box in enumerate(negatives.boxes if len(crowds) else ()):
        smaller = crowds[crowds.boxes[:, 2:].prod(axis=1) < box[2:].prod()]
        regions &= ~negatives[at].to_mask(shape) | smaller.to_mask(shape)
    return (regions if sample.ignored is None else regions | sample.ignored) & ~sample.mask


def judged(sample: Sample, found: Detections, ignore_classes: bool) -> tuple[Detections, Detections]:
    """A validation frame's truth, and those of its detections that are hits or false alarms."""
    truth, found = sample.truth, found[~covered(found, unlabelled(sample))]
    if ignore_classes:
        truth, found = (replace(each, classes=np.full(len(each), DEFAULT_CLASS)) for each in (truth, found))
    return truth, found
