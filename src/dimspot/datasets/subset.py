"""One split of a data set, as training and evaluation read it."""

import hashlib
import statistics
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

from dimspot.datasets.content import Content, Record, join_records, seen_in
from dimspot.datasets.groups import SPLITS, Group, collect_groups
from dimspot.datasets.split import read_splits
from dimspot.datasets.store import Dataset, Frame
from dimspot.detections import Array, Detections
from dimspot.io import layout
from dimspot.pixels.stream import TimedFrame


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled frame, with its pixels."""

    frame: Frame
    window: list[Array]
    """The frame's pixels, with the neighbours that were asked for."""
    truth: Detections
    mask: Array
    """(H, W) the labelled mask, or the filled boxes where `frame.mask` is None."""
    crowds: Detections = field(default_factory=Detections.empty)
    """Regions in which a detection is neither a hit nor a false alarm."""
    ignored: Array | None = None
    """(H, W) booleans: where nothing is a target or a false alarm, being ignored or left unjudged."""


class Stream(NamedTuple):
    """Consecutive frames of one clip: `zip(detector.predict_sequence(frames), samples, strict=True)`."""

    frames: Iterator[TimedFrame]
    samples: Iterator[Sample]
    """One for each frame that is not context, taken after that frame. Its window is that frame alone."""


@dataclass(frozen=True)
class Subset:
    """The labelled frames of one split."""

    dataset: Dataset
    frames: list[Frame]
    apart: frozenset[str] = frozenset()
    """The groups of the data set's other splits."""

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def hash(self) -> str:
        """Of these frames' pixels and labels, wherever they are stored."""
        digest = hashlib.sha256()
        for frame in self.frames:
            blobs = [blob.digest for blob in (frame.pixels, frame.mask, frame.base, frame.ignored) if blob]
            judged = [frame.judgement] if frame.judgement else []
            digest.update(repr((blobs, frame.boxes, frame.classes, *frame.crowd_boxes, *judged)).encode())
        return digest.hexdigest()[:16]

    @property
    def frame_size(self) -> tuple[int, int]:
        """The median height and width."""
        height, width = (statistics.median_low(f.shape[axis] for f in self.frames) for axis in (0, 1))
        return height, width

    @property
    def model_labelled(self) -> int:
        """How many of these frames hold a target that only a detector vouches for."""
        return sum(frame.model_labelled for frame in self.frames)

    def sample(self, index: int, before: int = 0, after: int = 0) -> Sample:
        """The split's frame `index`, with `before` earlier and `after` later frames in its window."""
        frame = self.frames[index]
        return self._sample(frame, self.dataset.window(frame, before, after))

    def samples(self, before: int = 0, after: int = 0) -> Iterator[Sample]:
        """Each `sample` in turn. `streams` is quicker where windows overlap."""
        return (self.sample(index, before, after) for index in range(len(self)))

    def streams(self, before: int = 0, after: int = 0) -> Iterator[Stream]:
        """Every frame once, in runs of consecutive frames, as `detect` would read them.

        Args:
            before: How many earlier frames the detector wants. Those that are not scored come as context.
            after: Likewise, how many later ones.
        """
        # At the end of a scene, a detector mirrors the frames of the other side.
        reach = max(before, after)
        scored: dict[str, set[int]] = defaultdict(set)
        for frame in self.frames:
            scored[frame.clip].add(frame.index)
        for clip, numbers in scored.items():
            stored = self.dataset.clips[clip]
            wanted = {near for number in numbers for near in range(number - reach, number + reach + 1)}
            for _, pairs in groupby(enumerate(sorted(wanted & stored.keys())), lambda at: at[1] - at[0]):
                run = [stored[number] for _, number in pairs]
                if any(frame.index in numbers for frame in run):
                    yield self._stream(run, numbers)

    def groups(self) -> dict[str, Group]:
        """The groups that these frames belong to, by name."""
        return self._groups({frame.group for frame in self.frames})

    def content(self) -> dict[str, Any]:
        """A compact JSON record of what these frames show, for `ModelInfo.trained_on`."""
        return Content.join(group.sample for group in self.groups().values()).record()

    def unseen(self, *records: Record | None) -> "Subset":
        """The part that no model with one of these records was trained on. It is empty if no target is left.

        A group goes as a whole if it holds a recorded frame or a near-copy of one. Near-copies that the
        data set's own split put on both sides stay, so that a published test split is scored in full.

        Args:
            *records: From `content`. None stands for a model that has no record.
        """
        seen = Content.from_record(join_records(records))
        if seen == Content():
            return self
        own = {name: group.content for name, group in self.groups().items()}
        gone = seen_in(own, seen, Content.join(group.content for group in self._groups(self.apart).values()))
        kept = [frame for frame in self.frames if frame.group not in gone]
        return replace(self, frames=kept if not gone or any(frame.boxes for frame in kept) else [])

    def _groups(self, names: Collection[str]) -> dict[str, Group]:
        return collect_groups((f for f in self.dataset.frames if f.group in names), self.dataset.contents)

    def _sample(self, frame: Frame, window: list[Array]) -> Sample:
        truth, mask = frame.truth, self.dataset.mask(frame)
        mask = truth.to_mask(frame.shape) if mask is None else mask
        ignored = self.dataset.ignored(frame)
        if frame.judgement and frame.judgement.regions is not None:
            unjudged = ~Detections.from_boxes(frame.judgement.regions).to_mask(frame.shape)
            ignored = unjudged if ignored is None else ignored | unjudged
        return Sample(frame, window, truth, mask, frame.crowds, ignored)

    def _stream(self, run: list[Frame], scored: set[int]) -> Stream:
        waiting: deque[Array] = deque()

        def frames() -> Iterator[TimedFrame]:
            for frame in run:
                pixels = self.dataset.pixels(frame)
                if frame.index in scored:
                    waiting.append(pixels)
                yield TimedFrame(pixels, frame.time, context=frame.index not in scored)

        return Stream(frames(), (self._sample(f, [waiting.popleft()]) for f in run if f.index in scored))


def subsets(dataset: Dataset, splits: dict[str, str]) -> dict[str, Subset]:
    """The labelled frames of "train", "val" and "test", given each group's split.

    Planted targets would flatter a score, so they are scored only in a split that has no real labels.
    """
    result = {}
    for split in SPLITS:
        frames = [f for f in dataset.frames if f.sampled and f.labelled and splits.get(f.group) == split]
        real = [frame for frame in frames if not frame.planted]
        scored = real if any(frame.boxes for frame in real) else frames
        apart = frozenset(group for group, other in splits.items() if other in SPLITS and other != split)
        result[split] = Subset(dataset, frames if split == "train" else scored, apart)
    return result


def open_subsets(name: str) -> dict[str, Subset]:
    """The splits of the project's data set `name`."""
    return subsets(Dataset(layout.dataset(name)), read_splits(layout.splits(name)))
