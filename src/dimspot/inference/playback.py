"""The tracked results of one source, with the checkpoints from which a later run can carry on."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dimspot.detections import Array
from dimspot.detector import Detector, Prediction
from dimspot.errors import DimspotError, Failure, FootageError, some
from dimspot.inference.job import Job, Stopped
from dimspot.inference.persistence import tracked, weak_detections
from dimspot.inference.photometry import Photometry
from dimspot.inference.results import FrameResult
from dimspot.inference.segments import predict_segments
from dimspot.inference.track_classes import classified
from dimspot.io.addresses import LiveClip
from dimspot.io.clips import Clip, ClipFrame, chip_name
from dimspot.io.images import FITS_SUFFIXES, has_suffix
from dimspot.io.regions import covered
from dimspot.pixels.overlap import overlapped

if TYPE_CHECKING:
    from dimspot.io.live import Gap

T = TypeVar("T")
State = dict[str, Any]
"""Plain data, which JSON can hold."""

LIVE_CHECKPOINTS = 0.25
"""The most seconds between a live source's checkpoints."""


class Playback(ABC):
    """One pass over a source, from its start or from a checkpoint's `state`."""

    def __init__(self, clip: Clip, job: Job, state: State | None = None) -> None:
        self.clip, self.job = clip, job
        self.failures: list[Failure] = []
        """Complete once the results have ended."""
        self.gaps: list[Gap] = []
        self.endless = False
        """Whether the source goes on after this pass has ended."""
        self.state = state or {}
        self._ignored: Array | None = None
        self._tracker = job.tracker()
        if state:
            self._tracker.restore(state["tracker"])

    @abstractmethod
    def stretches(self) -> Iterator[Iterable[FrameResult]]:
        """The results, in one stretch for a file and in one for each connection of a live source."""

    @abstractmethod
    def _position(self, result: FrameResult, forced: bool) -> State | None:
        """Where reading carries on after `result`, if it can and a checkpoint is due."""

    def checkpoint(self, result: FrameResult, forced: bool = False) -> State | None:
        """The state just after `result`, where one is due. It is `forced` at the end of a stretch."""
        position = self._position(result, forced)
        if not (position and result.step):
            return None
        return position | {"tracker": result.step.state(), "classes": result.track_classes}

    def _tracked(self, results: Iterable[FrameResult]) -> Iterator[FrameResult]:
        linked = tracked(results, self._tracker, self.job.min_track)
        return classified(linked, self.job.detector, self.state.get("classes"))

    def _result(self, frame: ClipFrame, seen: Prediction, source: Path | str) -> FrameResult:
        found, mask, shape = seen.detections, seen.mask, frame.pixels.shape[:2]
        weak = None if self.clip.kind == "still" else weak_detections(seen, self.job.detector.min_score)
        if self.job.ignore:
            if self._ignored is None or self._ignored.shape != shape:
                self._ignored = self.job.ignore.mask(shape)
            inside = covered(found, self._ignored)
            if mask is not None and inside.any():
                mask = mask & (found[~inside].to_mask(shape) | ~found[inside].to_mask(shape))
            found, weak = found[~inside], weak and weak[~covered(weak, self._ignored)]
        return FrameResult(
            self.clip,
            source,
            frame.number,
            frame.pixels,
            found,
            found.to_mask(shape) if mask is None else mask,
            seen.score_map,
            time=frame.time,
            clock=frame.clock,
            header=frame.header,
            motion=seen.motion,
            weak=weak,
        )


class FilePlayback(Playback):
    """A still image, a video or a sequence."""

    def __init__(self, clip: Clip, job: Job, state: State | None = None) -> None:
        super().__init__(clip, job, state)
        fits = has_suffix(clip.files[0], FITS_SUFFIXES)
        self._detector: Detector = Photometry(job.detector) if fits else job.detector
        self._unread: list[int] = list(self.state.get("unread", ()))
        self._rejected: list[tuple[int, str]] = list(map(tuple, self.state.get("rejected", ())))
        self._segment_ends: dict[int, State] = {}
        self._frames: Iterator[ClipFrame] = self._read()

    def preload(self) -> int:
        """Decode a still image now, and give its number of pixels."""
        frames = list(self._frames)
        self._frames = iter(frames)
        return sum(frame.pixels.shape[0] * frame.pixels.shape[1] for frame in frames)

    def stretches(self) -> Iterator[Iterable[FrameResult]]:
        try:
            if self.clip.kind == "still":
                detector = self._detector
                yield [self._timed(f, *detector.predict_sequence([f.pixels])) for f in self._frames]
            else:
                yield self._tracked(self._moving())
        except DimspotError as error:
            self._rejected.append((0, str(error)))
        self._report_rejected()

    def _read(self) -> Iterator[ClipFrame]:
        first, context = self.state.get("next", 0), self.state.get("context", ())
        # The files that could not be read are tried again, so that the reader names them again.
        again, following = {*context, *self._unread}, first
        frames = self.clip.frames(
            lambda n: n >= first or n in again, self.job.threads, self.state.get("bookmark")
        )
        try:
            for frame in frames:
                if self.job.stop.is_set():
                    raise Stopped
                if frame.number >= following:
                    self._unread += range(following, frame.number)
                    following = frame.number + 1
                elif frame.number not in context:
                    continue
                yield frame
        except FootageError as error:
            self.failures += error.failures

    def _moving(self) -> Iterator[FrameResult]:
        context = list(islice(self._frames, len(self.state.get("context", ()))))
        segments = predict_segments(
            self._detector,
            self._frames,
            lambda frame, error: self._rejected.append((frame.number, str(error))),
            threads=self.job.threads,
            context=context,
        )
        del context
        for each in segments:
            if each.context is not None:
                self._segment_ends[each.frame.number] = {
                    "context": [frame.number for frame in each.context],
                    "bookmark": None if self._unread else each.context[0].bookmark,
                }
            try:
                yield self._timed(each.frame, each.prediction)
            except DimspotError as error:  # The same would be said of every later frame.
                self.failures.append(Failure(chip_name(each.frame.file, self.clip.chip), str(error)))
                return

    def _timed(self, frame: ClipFrame, seen: Prediction) -> FrameResult:
        if self.job.start and self.clip.kind != "still":
            if frame.time is None:
                raise DimspotError("its frames have no times to count from --start. Leave that out.")
            frame = replace(frame, clock=self.job.start + timedelta(seconds=frame.time))
        return self._result(frame, seen, frame.file)

    def _report_rejected(self) -> None:
        """One failure for each file and cause, however many of its frames the detector refused."""
        numbers: dict[tuple[Path, str], list[int]] = {}
        for number, cause in self._rejected:
            file = self.clip.files[number if self.clip.files[1:] else 0]
            numbers.setdefault((file, cause), []).append(number)
        for (file, cause), (first, *others) in numbers.items():
            also = f" The same goes for frame {some(others)}." if others else ""
            frame = None if self.clip.kind == "still" else first
            self.failures.append(Failure(chip_name(file, self.clip.chip), cause + also, frame))

    def _position(self, result: FrameResult, forced: bool) -> State | None:
        if (end := self._segment_ends.pop(result.frame, None)) is None:
            return None
        if self.clip.files[1:] and result.frame + self._detector.after >= len(self.clip.files):
            return None  # Files that are added to the folder would change this frame's result.
        return end | {
            "next": result.frame + 1,
            "unread": [number for number in self._unread if number < result.frame],
            "rejected": [each for each in self._rejected if each[0] < result.frame],
        }


class LivePlayback(Playback):
    """A network stream or a local camera, until the job is stopped."""

    def __init__(self, clip: LiveClip, job: Job, state: State | None = None) -> None:
        from dimspot.io.live import Position, Receiver  # Still images do not wait for PyAV.

        super().__init__(clip, job, state)
        self._receiver = Receiver(clip, job.stop, Position(**self.state.get("position", {})))
        self.gaps, self.endless = self._receiver.gaps, True
        self._accepted, self._due = False, 0.0

    def stretches(self) -> Iterator[Iterable[FrameResult]]:
        with self._receiver as receiver:
            try:
                for frames in receiver.connections():
                    yield self._tracked(self._connection(frames))
                    if self.failures:
                        break
            except FootageError as error:
                self.failures += error.failures
            if receiver.recording and self.job.stop.is_set():
                raise Stopped
            self.endless = not receiver.recording

    def _connection(self, frames: Iterator[ClipFrame]) -> Iterator[FrameResult]:
        # Frames that are worked on together wait for each other, and a camera's rows must not wait.
        try:
            for each in predict_segments(self.job.detector, frames, self._reject, threads=1, endless=True):
                self._accepted = True
                yield self._result(each.frame, each.prediction, self.clip.name)
        except DimspotError as error:
            self.failures.append(Failure(self.clip.name, str(error)))

    def _reject(self, frame: ClipFrame, error: DimspotError) -> None:
        from dimspot.io.live import Gap

        if not self._accepted or frame.clock is None:  # The model does not suit this source at all.
            raise error
        self.gaps.append(Gap(frame.clock, frame.clock, str(error), 1))

    def _position(self, result: FrameResult, forced: bool) -> State | None:
        if not (forced or self._receiver.idle or time.monotonic() > self._due):
            return None
        self._due = time.monotonic() + LIVE_CHECKPOINTS
        if result.clock is None or result.time is None:
            return {"position": None}  # A recording, which a later run reads from its start.
        last = result.clock.timestamp()
        return {"position": {"number": result.frame, "first": last - result.time, "last": last}}


def playback(clip: Clip, job: Job, state: State | None = None) -> Playback:
    return LivePlayback(clip, job, state) if isinstance(clip, LiveClip) else FilePlayback(clip, job, state)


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
