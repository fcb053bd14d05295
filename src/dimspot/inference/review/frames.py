"""Any frame of a clip by its number, for stepping and following in both directions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from threading import Lock

from dimspot.detections import Array
from dimspot.errors import FootageError
from dimspot.io.clips import Clip
from dimspot.io.pages import Bookmark
from dimspot.pixels.missing import fill_missing

_BLOCK_FRAMES, _BLOCK_BYTES = 48, 200 << 20
"""A video decodes only forwards, so a block of frames is read at once, and kept for the steps that follow."""
_BOOKMARK_EVERY = 250
"""Frames between the bookmarks that are noted on the way to a frame, so that the way is gone only once."""


class Frames:
    """The frames of one clip, with their missing pixels filled. Several threads may use it.

    Args:
        clip: The footage.
        bookmarks: Places from which a video can be read, such as those that `detect` saved.
    """

    def __init__(self, clip: Clip, bookmarks: Iterable[Bookmark] = ()) -> None:
        self._clip, self._bookmarks = clip, {each[0]: each for each in bookmarks}
        self._block: dict[int, Array] = {}
        self._length = 1 if clip.files[1:] else _BLOCK_FRAMES
        self._lock = Lock()

    def get(self, number: int) -> Array | None:
        """Frame `number` as (H, W) or (H, W, bands), or None if there is none that can be read."""
        with self._lock:
            if number not in self._block:
                first = max(number - self._length + 1, 0) if number + 1 in self._block else number
                self._block = {}
                for at, pixels in self.read(range(first, first + self._length)):
                    self._block[at] = pixels
                    self._length = min(self._length, max(_BLOCK_BYTES // pixels.nbytes, 1))
                    if len(self._block) >= self._length and at >= number:
                        break
            return self._block.get(number)

    def read(self, numbers: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Each of these rising numbers whose frame can be read, with that frame. None is kept."""
        for number, pixels in self._decoded(numbers):
            yield number, fill_missing(pixels)[0]

    def _decoded(self, numbers: Sequence[int]) -> Iterator[tuple[int, Array]]:
        clip = self._clip
        if clip.files[1:]:
            for number in (number for number in numbers if 0 <= number < len(clip.files)):
                with suppress(FootageError):
                    (frame,) = replace(clip, files=(clip.files[number],), kind="still").frames()
                    yield number, frame.pixels
            return
        start = self._bookmarks.get(max((at for at in list(self._bookmarks) if at <= numbers[0]), default=0))

        def wanted(number: int) -> bool:
            noted = clip.kind == "video" and not number % _BOOKMARK_EVERY
            return noted or number in numbers or number > numbers[-1]

        with suppress(FootageError):
            for frame in clip.frames(wanted, start=start):
                if frame.bookmark and (frame.number == numbers[0] or not frame.number % _BOOKMARK_EVERY):
                    self._bookmarks[frame.number] = frame.bookmark
                if frame.number in numbers:
                    yield frame.number, frame.pixels
                if frame.number >= numbers[-1]:
                    return


def square(frame: Array, centre: Array, reach: int) -> Array:
    """The pixels within `reach` of `centre` (x, y). Beyond the frame's edge, its last pixels are repeated."""
    x, y = (round(at) for at in centre)
    rows = frame.take(range(y - reach, y + reach + 1), axis=0, mode="clip")
    return rows.take(range(x - reach, x + reach + 1), axis=1, mode="clip")
