"""Running a detector over footage, frame by frame."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import groupby
from typing import TypeVar

from dimspot.detector import Detector
from dimspot.errors import DimspotError, Failure, raise_together
from dimspot.inference.job import Job, start_time
from dimspot.inference.playback import FilePlayback, Playback, playback
from dimspot.inference.results import FrameResult
from dimspot.inference.sources import Found, Sources, find_sources
from dimspot.inference.tracks import Tracker
from dimspot.io.addresses import LiveClip
from dimspot.io.clips import Clip
from dimspot.io.machine import cores
from dimspot.io.regions import Region, read_regions
from dimspot.pixels.overlap import overlapped

T = TypeVar("T")

FAILED = "Some footage could not be used"


def detect_stream(
    sources: Sources,
    detector: Detector,
    *,
    sequence: bool = False,
    min_track: int = 1,
    tracker: Callable[[], Tracker] = Tracker,
    threads: int | None = None,
    ignore: Region | Iterable[Region] = (),
    start: str | datetime | None = None,
) -> Generator[FrameResult, None, None]:
    """Yield each frame's result in order, and write nothing. The arguments are those of `detect_files`.

    A live source goes on until the caller leaves the loop.

    Raises:
        DimspotError: After the last good frame, one error names all that could not be used.
    """
    job = Job(detector, tracker, min_track, read_regions(ignore), start_time(start), threads or cores())
    found = find_sources(sources, sequence or detector.temporal)
    check_sources(found, job)
    if any(isinstance(clip, LiveClip) for clip in found.clips[:-1]):
        raise DimspotError("A live source never ends, so it must come last. detect_files takes several.")

    def results(source: Playback) -> Iterator[FrameResult | Failure]:
        for stretch in source.stretches():
            yield from stretch
        yield from source.failures

    with closing(play((playback(clip, job) for clip in found.clips), results, job.threads)) as items:
        for item in items:
            if isinstance(item, Failure):
                found.failures.append(item)
            else:
                yield item
    raise_together(FAILED, found.failures)


def check_sources(found: Found, job: Job) -> None:
    """Refuse a run that makes no sense as a whole."""
    if not found.clips:
        problems: Sequence[str | Failure] = [*found.failures, *found.passed_over]
        raise_together("There is nothing to detect in", problems or ["no source was given."])
    moving = [clip for clip in found.clips if clip.kind != "still"]
    if job.min_track > 1 and not moving:
        raise DimspotError(
            "Still images have no tracks for --min-track to judge. "
            "If they are frames of one scene, add --sequence."
        )
    if job.start and (len({clip.files for clip in moving}) != 1 or not _recorded(moving[0])):
        raise DimspotError(
            "--start is the time of one video's first frame, so give one video file. "
            "Others can be added to the same output folder, each with a command of its own."
        )


def _recorded(clip: Clip) -> bool:
    return not isinstance(clip, LiveClip)


def play(
    sources: Iterable[Playback], use: Callable[[Playback], Iterator[T]], threads: int
) -> Generator[T, None, None]:
    """All that `use` makes of each source, in order.

    A video's frames are worked on by `threads` threads, and so are consecutive still images.
    """

    def whole(loaded: tuple[Playback, int]) -> list[T]:
        return list(use(loaded[0]))

    for still, group in groupby(sources, lambda source: source.clip.kind == "still"):
        if still:
            loaded = ((source, source.preload()) for source in group if isinstance(source, FilePlayback))
            with closing(overlapped(whole, loaded, threads, lambda each: each[1])) as made:
                yield from (item for items in made for item in items)
        else:
            yield from (item for source in group for item in use(source))
