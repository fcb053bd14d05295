"""Finding footage, and reading it frame by frame whatever its format."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.images import IMAGE_SUFFIXES, PAGED_SUFFIXES, has_suffix, open_pages, read_image

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".y4m", ".gif"),
)


@dataclass(frozen=True, eq=False)
class ClipFrame:
    """One frame as it was read."""

    number: int
    """From 0 in its clip."""
    file: Path
    pixels: Array
    time: float | None = None
    """Seconds since the clip's first frame, where the source knows."""
    clock: datetime | None = None
    """The moment in UTC, at mid-exposure, where the source knows."""
    header: Mapping[str, Any] | None = None
    """A FITS image's header, as astropy reads it."""


@dataclass(frozen=True)
class Clip:
    """A still image, a video, or a sequence: a folder of images, a multi-page TIFF or a FITS cube."""

    name: str
    files: tuple[Path, ...]
    kind: Literal["still", "video", "sequence"]

    def frames(self, wanted: Callable[[int], bool] | None = None, threads: int = 1) -> Iterator[ClipFrame]:
        """The number, file and pixels of each wanted frame. `wanted` is asked once about each, in order.

        DimspotError comes after the frames that could be read, and names every file that could not.
        """
        first = self.files[0]
        if self.kind == "video":
            from dimspot.io.video import read_video

            yield from (
                ClipFrame(index, first, pixels) for index, pixels in read_video(first, wanted, threads)
            )
        elif len(self.files) == 1:
            with open_pages(first) as pages:
                yield from (
                    ClipFrame(i, first, page()) for i, page in enumerate(pages) if not wanted or wanted(i)
                )
        else:
            problems = []
            for index, file in enumerate(self.files):
                if not wanted or wanted(index):
                    try:
                        yield ClipFrame(index, file, read_image(file))
                    except DimspotError as error:
                        problems.append(str(error))
            if problems:
                raise DimspotError("\n".join(problems))

    def length_hint(self) -> int | None:
        """The number of frames, for a progress bar: a video's header may be wrong or silent."""
        if self.kind == "video":
            return self._probe()[0]
        return (
            _count_pages(self.files[0]) if self.kind == "sequence" and not self.files[1:] else len(self.files)
        )

    def fps(self) -> float | None:
        return self._probe()[1] if self.kind == "video" else None

    def _probe(self) -> tuple[int | None, float | None]:
        from dimspot.io.video import probe

        try:
            return probe(self.files[0])
        except DimspotError:  # `frames` reports it.
            return None, None


def natural_key(name: str | Path) -> tuple[list[list[str | int]], str]:
    """Sorts frame2 before frame10, whatever the letter case."""
    parts = (re.split(r"(\d+)", part.casefold()) for part in Path(name).parts)
    return [[int(run) if at % 2 else run for at, run in enumerate(runs)] for runs in parts], str(name)


def find_files(folder: Path) -> list[Path]:
    """Every file below `folder` that is not hidden, in natural order. Links are followed, loops are not."""

    def walk(here: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        if (real := here.resolve()) in above:
            return
        for entry in sorted(os.scandir(here), key=lambda entry: natural_key(entry.name)):
            if not entry.name.startswith(".") and entry.name != "__MACOSX":
                yield from walk(here / entry.name, (*above, real)) if entry.is_dir() else [here / entry.name]

    return list(walk(folder, ()))


def find_clips(source: Path) -> list[Clip]:
    """The clips in a file, or anywhere below a folder, each named by its path from there."""
    source = Path(source)
    if not source.exists():
        raise DimspotError(f"{source}: there is no such file or folder.")
    if not source.is_dir():
        if not has_suffix(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES):
            known = " ".join(IMAGE_SUFFIXES + VIDEO_SUFFIXES)
            raise DimspotError(f"{source}: is not an image or a video. Convert it to one of: {known}")
        return [clip_of(source.name, source)]
    files = [file for file in find_files(source) if has_suffix(file, IMAGE_SUFFIXES + VIDEO_SUFFIXES)]
    return [clip_of(file.relative_to(source).as_posix(), file) for file in files]


def clip_of(name: str, file: Path) -> Clip:
    if has_suffix(file, VIDEO_SUFFIXES):
        return Clip(name, (file,), "video")
    return Clip(name, (file,), "sequence" if _count_pages(file) > 1 else "still")


def _count_pages(file: Path) -> int:
    if not has_suffix(file, PAGED_SUFFIXES):
        return 1
    try:
        with open_pages(file) as pages:
            return len(pages)
    except DimspotError:  # `frames` reports it.
        return 1
