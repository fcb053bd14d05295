"""Tracks that a labelling tool stores as keyframes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

MAX_FILLED = 10_000_000
"""Shapes that one label file may ask to have filled in between its keyframes."""


class Keyframe(NamedTuple):
    frame: int
    values: Sequence[float]
    shown: bool = True
    """Whether the target is there in this frame."""
    goes_on: bool = True
    """Whether it stays until the next keyframe, or after the last one until the end."""


def spans(keys: Sequence[Keyframe], frames: range) -> Iterator[tuple[Keyframe, Keyframe, range]]:
    """Each keyframe that shows the target, the one that it moves towards, and the frames on the way."""
    keys = sorted(keys, key=lambda key: key.frame)
    for key, following in zip(keys, [*keys[1:], None], strict=False):
        if key.shown:
            stop = key.frame + 1 if not key.goes_on else following.frame if following else frames.stop
            # A shape whose number of points changes has no one path, so it stays as it is.
            towards = following if following and len(following.values) == len(key.values) else key
            yield key, towards, range(key.frame, max(stop, key.frame + 1), frames.step)


def fill(keys: Sequence[Keyframe], frames: range) -> Iterator[tuple[int, list[float]]]:
    """The track's values in every frame in which it shows, moving evenly between keyframes."""
    for key, towards, between in spans(keys, frames):
        for frame in between:
            share = (frame - key.frame) / (towards.frame - key.frame or 1)
            yield frame, [a + share * (b - a) for a, b in zip(key.values, towards.values, strict=True)]


def check_filled(tracks: Sequence[tuple[Sequence[Keyframe], range]]) -> None:
    if sum(len(between) for track in tracks for *_, between in spans(*track)) > MAX_FILLED:
        raise ValueError(f"its tracks hold more than {MAX_FILLED:,} shapes. Export fewer clips to a file")
