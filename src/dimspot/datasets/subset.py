"""One split of a data set, as training and evaluation read it."""

import hashlib
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from dimspot.datasets.split import read_splits
from dimspot.datasets.store import Dataset, Frame
from dimspot.detections import Array, Detections
from dimspot.io import layout


@dataclass(frozen=True, eq=False)
class Sample:
    frame: Frame
    window: list[Array]
    """The frame's pixels, with the neighbours that were asked for."""
    truth: Detections
    mask: Array
    """(H, W) the labelled mask, or the filled boxes where `frame.mask` is None."""


@dataclass(frozen=True)
class Subset:
    dataset: Dataset
    frames: list[Frame]

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def hash(self) -> str:
        """Of these frames' pixels and labels, wherever they are stored."""
        digest = hashlib.sha256()
        for frame in self.frames:
            blobs = [blob.digest for blob in (frame.pixels, frame.mask, frame.base) if blob]
            digest.update(repr((blobs, frame.boxes, frame.classes)).encode())
        return digest.hexdigest()[:16]

    @property
    def frame_size(self) -> tuple[int, int]:
        """The median height and width."""
        height, width = (statistics.median_low(f.shape[axis] for f in self.frames) for axis in (0, 1))
        return height, width

    def has_neighbours(self, reach: int) -> bool:
        """Whether most frames have one stored that is `reach` frames away, as a temporal model needs."""
        clips = self.dataset.clips
        paired = [f.index + reach in clips[f.clip] or f.index - reach in clips[f.clip] for f in self.frames]
        return 2 * sum(paired) > len(paired)

    def sample(self, index: int, before: int = 0, after: int = 0) -> Sample:
        frame = self.frames[index]
        truth, mask = frame.truth, self.dataset.mask(frame)
        window = self.dataset.window(frame, before, after)
        return Sample(frame, window, truth, truth.to_mask(frame.shape) if mask is None else mask)

    def samples(self, before: int = 0, after: int = 0) -> Iterator[Sample]:
        return (self.sample(index, before, after) for index in range(len(self)))


def subsets(dataset: Dataset, splits: dict[str, str]) -> dict[str, Subset]:
    """The labelled frames of "train", "val" and "test", given each group's split.

    Planted targets would flatter a score, so they are scored only in a split that has no real labels.
    """
    result = {}
    for split in ("train", "val", "test"):
        frames = [f for f in dataset.frames if f.sampled and f.labelled and splits.get(f.group) == split]
        real = [frame for frame in frames if not frame.planted]
        scored = real if any(frame.boxes for frame in real) else frames
        result[split] = Subset(dataset, frames if split == "train" else scored)
    return result


def open_subsets(name: str) -> dict[str, Subset]:
    """The splits of the project's data set `name`."""
    return subsets(Dataset(layout.dataset(name)), read_splits(layout.splits(name)))
