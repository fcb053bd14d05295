"""Running a detector over footage, frame by frame."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path

from dimspot.detections import Array
from dimspot.detector import Detector
from dimspot.errors import DimspotError, raise_together, some
from dimspot.inference.persistence import tracked
from dimspot.inference.results import FrameResult
from dimspot.inference.sources import Sources, find_sources
from dimspot.inference.tracks import Tracker
from dimspot.io.clips import Clip
from dimspot.io.machine import cores
from dimspot.pixels.overlap import overlapped
from dimspot.pixels.stream import windows

Frame = tuple[int, Path, Array]
Job = tuple[Clip, list[Frame]]

FAILED = "Some footage could not be used"


def detect_stream(
    sources: Sources,
    detector: Detector,
    *,
    sequence: bool = False,
    min_track: int = 1,
    tracker: Callable[[], Tracker] = Tracker,
    threads: int | None = None,
) -> Generator[FrameResult, None, None]:
    """Yield each frame's result in order, and write nothing. The arguments are those of `detect_files`.

    After the last good frame, one DimspotError names all that could not be used.
    """
    clips, failures = find_footage(sources, detector, sequence, min_track)
    yield from run_clips(clips, detector, failures, min_track, tracker, threads or cores())
    raise_together(FAILED, failures)


def find_footage(
    sources: Sources, detector: Detector, sequence: bool, min_track: int, out: Path | None = None
) -> tuple[list[Clip], list[str]]:
    """As `find_sources`, but it raises where the run as a whole makes no sense."""
    clips, failures = find_sources(sources, sequence or bool(detector.before or detector.after), out)
    if not clips:
        raise_together("There is nothing to detect in", failures or ["no source was given."])
    if min_track > 1 and all(clip.kind == "still" for clip in clips):
        raise DimspotError(
            "Still images have no tracks for --min-track to judge. "
            "If they are frames of one scene, add --sequence."
        )
    return clips, failures


def run_clips(
    clips: Sequence[Clip],
    detector: Detector,
    failures: list[str],
    min_track: int,
    tracker: Callable[[], Tracker],
    threads: int,
) -> Generator[FrameResult, None, None]:
    """Decode on this thread and detect on `threads` others. What goes wrong is added to `failures`."""
    rejected: dict[Path, dict[int, str]] = {}

    def frames(clip: Clip) -> Iterator[Frame]:
        try:
            yield from ((each.number, each.file, each.pixels) for each in clip.frames(threads=threads))
        except DimspotError as error:
            failures.extend(str(error).splitlines())

    def predict(job: Job) -> FrameResult | None:
        clip, window = job
        number, file, image = window[detector.before]
        try:
            seen = detector.predict([frame for _, _, frame in window])
        except DimspotError as error:
            rejected.setdefault(file, {})[number] = str(error)
            return None
        mask = seen.detections.to_mask(image.shape) if seen.mask is None else seen.mask
        return FrameResult(clip, file, number, image, seen.detections, mask, seen.score_map)

    def pixels(job: Job) -> int:
        _, _, image = job[1][detector.before]
        return image.shape[0] * image.shape[1]

    jobs = (
        (clip, window) for clip in clips for window in windows(frames(clip), detector.before, detector.after)
    )
    with closing(overlapped(predict, jobs, threads, pixels)) as results:
        for clip, group in groupby(filter(None, results), lambda result: result.clip):
            if clip.kind == "still":
                yield from group
            else:
                yield from tracked(group, tracker(), min_track)
    for file, reasons in rejected.items():
        failures.append(f"{file}, frame {some(sorted(reasons))}: {reasons[min(reasons)]}")
