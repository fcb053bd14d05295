"""Which frames of a clip are kept, and which clips share a shard."""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from dimspot.datasets.settings import DatasetSettings
from dimspot.io.labels import LabelledClip

T = TypeVar("T")

VIDEO_STEP = 10
"""Frames of a video that lie closer than this teach a network little more than one of them does."""
FILES_PER_SHARD = 64
ENDLESS = range(2**62)


@dataclass(frozen=True)
class Part:
    """The frames of a clip whose numbers lie in `span`."""

    labelled: LabelledClip
    span: range
    sampled: Sequence[int]
    """In ascending order. It may run past the clip's end, which is known only once that is read."""
    neighbours: int

    def keeps(self, index: int) -> bool:
        return self.near_sampled(index, self.neighbours)

    def near_sampled(self, index: int, reach: int = 0) -> bool:
        at = bisect_left(self.sampled, index - reach)
        return at < len(self.sampled) and self.sampled[at] <= index + reach


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` of `items`, from the middles of as many equal parts."""
    count = min(count, len(items))
    return [items[int((part + 0.5) * len(items) / count)] for part in range(count)]


def plan_shards(clips: Sequence[LabelledClip], settings: DatasetSettings) -> Iterator[list[Part]]:
    """The parts that go into each shard: a video, a run of stills, or a run of a sequence's files."""
    stills: list[Part] = []
    for labelled in clips:
        clip = labelled.clip
        known = ENDLESS if labelled.complete or not labelled.labels else sorted(labelled.labels)
        # A review's frames were chosen event by event, and to thin them again would lose whole events.
        step = 1 if labelled.reviewed else settings.step or (VIDEO_STEP if clip.kind == "video" else 1)
        sampled = known[::step]
        starts = range(0, len(clip.files), FILES_PER_SHARD)
        spans = map(range, starts, [*starts[1:], ENDLESS.stop])
        parts = [Part(labelled, span, sampled, settings.neighbours) for span in spans]
        if clip.kind != "still":
            yield from ([part] for part in parts)
            continue
        stills += parts
        # A run ends by name and not by count, so that a new file changes only the shard that it falls in.
        if zlib.crc32(clip.name.encode(errors="replace")) % FILES_PER_SHARD == 0:
            yield stills
            stills = []
    if stills:
        yield stills
