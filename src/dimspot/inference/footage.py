"""A source as an output folder remembers it, so that its footage is known again after a move or a copy."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from dimspot.io.clips import Clip
from dimspot.io.pages import Bookmark

_BLOCK, _MOST_BLOCKS, _MOST_FILES = 1 << 16, 128, 16
"""A digest covers a file of up to 8 MB whole, and samples larger files and long sequences evenly."""


class Stamp(NamedTuple):
    """A file as it was when `detect` read it. The first release recorded only the path."""

    path: str
    size: int | None = None
    changed: int | None = None
    """Its time of change, in nanoseconds."""

    @classmethod
    def of(cls, file: Path) -> "Stamp":
        """The file as it is now."""
        status = file.stat()
        return cls(str(file.absolute()), status.st_size, status.st_mtime_ns)


@dataclass(frozen=True, eq=False)
class Source:
    """A still image, a video, a sequence or a live stream that `detect` has read."""

    name: str
    """As `tracks.csv` spells it."""
    kind: Literal["still", "video", "sequence", "live"]
    chip: str | None
    stamps: Sequence[Stamp]
    digest: str | None
    """Of its content, where that was recorded."""
    frames: int
    """How many were read."""
    roots: Sequence[Path] = field(default=(), repr=False)
    """The folders in which to look for footage that has moved."""
    bookmarks: Sequence[Bookmark] = field(default=(), repr=False)
    """Places from which a video can be read again."""

    @cached_property
    def key(self) -> str:
        """Names it for as long as its footage stays the same."""
        return hashlib.sha256(ascii((self.name, self.stamps[:1], self.digest)).encode()).hexdigest()[:16]

    @cached_property
    def clip(self) -> Clip | None:
        """The footage where it lies now, or None if it is gone, has changed, or was a live stream."""
        if self.kind == "live":
            return None
        for files in self._places():
            with suppress(OSError):
                if self._is_in(files):
                    return Clip(self.name, files, self.kind, self.chip)
        return None

    def _places(self) -> Iterator[tuple[Path, ...]]:
        recorded = tuple(Path(stamp.path) for stamp in self.stamps)
        if recorded[0].is_absolute():
            yield recorded
        folder = Path(os.path.commonpath([file.parent for file in recorded]))
        for skipped in range(bool(folder.anchor), len(folder.parts) + 1):
            # With not even a size to go by, a bare name is too likely to be another file's.
            bare = 0 < skipped == len(folder.parts) and self.stamps[0].size is None
            for root in self.roots[:1] if bare else self.roots:
                moved = root.joinpath(*folder.parts[skipped:])
                if os.path.isfile(moved / recorded[0].relative_to(folder)):  # noqa: PTH113  It never raises.
                    yield tuple(moved / file.relative_to(folder) for file in recorded)

    def _is_in(self, files: Sequence[Path]) -> bool:
        pairs = list(zip(self.stamps, map(Stamp.of, files), strict=True))
        if any(then.size not in (None, now.size) for then, now in pairs):
            return False
        if self.digest:
            return content_digest(files) == self.digest
        # A copy has a new time. But so has a frame that a camera wrote over, with the same number of bytes.
        overwritten = any(
            then.path == now.path and then.changed not in (None, now.changed) for then, now in pairs
        )
        return self.kind == "video" or not overwritten

    @cached_property
    def content(self) -> str | None:
        """The recorded digest, or else that of the footage, or None if there is neither."""
        return self.digest or self._digest_of(len(self.stamps))

    def _digest_of(self, count: int) -> str | None:
        with suppress(OSError):
            return content_digest(self.clip.files[:count]) if self.clip else None
        return None

    @cached_property
    def length(self) -> int:
        """Its number of frames, those that `detect` did not read included."""
        return max(self.frames, (self.clip and self.clip.length_hint()) or 0)

    def continues(self, earlier: "Source") -> bool:
        """Whether this is the same footage as `earlier`, or that sequence with more frames at its end."""
        if (self.kind, self.chip) != (earlier.kind, earlier.chip):
            return False
        count = len(earlier.stamps)
        content = self.content if len(self.stamps) == count else self._digest_of(count)
        if content and earlier.digest:
            return content == earlier.digest
        if self.stamps and self.stamps[0].size is None:
            return self.name == earlier.name
        own, theirs = ([stamp[1:] for stamp in source.stamps[:count]] for source in (self, earlier))
        return own == theirs and (self.name == earlier.name or self.stamps[0] == earlier.stamps[0])


def content_digest(files: Sequence[Path]) -> str:
    """A SHA-256 of the files' sizes and of samples of their bytes, which is quick however long they are."""
    sizes = [file.stat().st_size for file in files]
    digest = hashlib.sha256(repr(sizes).encode())
    for at in _evenly(len(files), _MOST_FILES):
        with files[at].open("rb") as file:
            for block in _evenly(sizes[at] // _BLOCK + 1, _MOST_BLOCKS):
                file.seek(block * _BLOCK)
                digest.update(file.read(_BLOCK))
    return digest.hexdigest()


def _evenly(count: int, most: int) -> list[int]:
    """Up to `most` of the numbers below `count`, with the first and the last."""
    return sorted({step * (count - 1) // (most - 1) for step in range(most)})


def split_chip(name: str) -> tuple[str, str | None]:
    """The path and the chip that `chip_name` joined."""
    path, _, chip = name.rpartition("[")
    return (path, chip[:-1]) if path and chip.endswith("]") else (name, None)
