"""Cutting a clip into segments, each of which a detector takes as a stream of its own.

A detector may keep any state along a stream, so a run can carry on exactly only where a stream begins.
Every run, broken or not, therefore begins a new one at the same frames. The frames on either side are
given as context, so that a temporal detector still sees all the neighbours that it asks for.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from dimspot.detector import Detector, Prediction
from dimspot.errors import DimspotError
from dimspot.io.clips import ClipFrame
from dimspot.pixels.stream import TimedFrame

# A segment is the most that a kill loses: a few seconds' work, unless the detector is very slow.
SEGMENT_FRAMES, SEGMENT_PIXELS = 128, 100_000_000
# Context is worked on twice. A segment is at least this many times as long, which keeps that to a quarter.
CONTEXT_MULTIPLE = 4


@dataclass(frozen=True, eq=False)
class Predicted:
    frame: ClipFrame
    prediction: Prediction
    context: list[ClipFrame] | None = None
    """In a segment's last frame: the frames that the next segment needs before its own."""


def segment_length(detector: Detector, first: ClipFrame) -> int:
    """How many frames the segment has that begins with `first`."""
    height, width = first.pixels.shape[:2]
    least = CONTEXT_MULTIPLE * (max(detector.before, 1) + detector.after)
    return max(min(SEGMENT_FRAMES, SEGMENT_PIXELS // (height * width)), least)


def predict_segments(
    detector: Detector,
    frames: Iterator[ClipFrame],
    reject: Callable[[ClipFrame, DimspotError], None],
    *,
    threads: int,
    context: Iterable[ClipFrame] = (),
    endless: bool = False,
) -> Iterator[Predicted]:
    """The prediction for each frame that the detector accepts, in order.

    Args:
        detector: It is also asked for the camera's motion.
        frames: Those that want a prediction. They must not raise DimspotError.
        reject: Is told of each frame that the detector refuses. A new segment begins after it.
        threads: How many frames are worked on at once.
        context: The frames that `Predicted.context` held, when carrying on from there.
        endless: Whether to make one segment of all frames, for a source that cannot be read again.
    """
    # Even a detector that needs no earlier frame gets one, from which the camera's motion is measured.
    answered = deque(context, max(detector.before, 1))
    waiting: deque[ClipFrame] = deque()

    def drawn() -> Iterator[ClipFrame]:
        for frame in frames:
            waiting.append(frame)
            yield frame

    def segment(length: int | None) -> Iterator[TimedFrame]:
        earlier, later = list(answered), chain(list(waiting), drawn())
        yield from (TimedFrame(frame.pixels, frame.time, context=True) for frame in earlier)
        del earlier
        yield from (TimedFrame(frame.pixels, frame.time) for frame in islice(later, length))
        yield from (
            TimedFrame(frame.pixels, frame.time, context=True) for frame in islice(later, detector.after)
        )

    while waiting or next(drawn(), None) is not None:
        length = None if endless else segment_length(detector, waiting[0])
        predictions = detector.predict_sequence(segment(length), threads=threads, camera=True)
        try:
            for count, prediction in enumerate(predictions, 1):
                answered.append(waiting.popleft())
                yield Predicted(answered[-1], prediction, list(answered) if count == length else None)
        except DimspotError as error:
            reject(waiting.popleft(), error)
