"""Running a detector over footage, frame by frame."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from datetime import datetime

from dimspot.detector import Detector
from dimspot.errors import DimspotError, Failure, raise_together
from dimspot.inference.job import Job, start_time
from dimspot.inference.playback import Playback, play, playback
from dimspot.inference.results import FrameResult
from dimspot.inference.sources import Sources, check_sources, find_sources
from dimspot.inference.tracks import Tracker
from dimspot.io.addresses import LiveClip
from dimspot.io.machine import cores
from dimspot.io.regions import Region, read_regions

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
