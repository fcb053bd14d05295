"""Receiving frames from a network stream or a local camera, through drops and at the camera's own pace."""

import logging
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import dropwhile
from pathlib import Path
from threading import Condition, Event, Thread
from typing import Self

import av
from av.container import InputContainer

from dimspot.detections import Array
from dimspot.errors import Failure, FootageError
from dimspot.io.addresses import LiveClip
from dimspot.io.clips import ClipFrame
from dimspot.io.video import OPTIONS, video_pages

SILENCE = 10.0
"""Seconds without data after which a connection counts as lost."""
PATIENCE = 5.0
"""Seconds for which a source that has never given a frame is tried again."""
RETRY = 0.5
"""Seconds between attempts to connect."""
MAX_LAG = 0.75
"""Seconds that a frame may wait for the detector. It leaves time to have its rows on disk within two."""
MAX_WAITING_PIXELS = 100_000_000
MAX_DRIFT = 2.0
"""Seconds by which a stream's own timestamps may stray from this machine's clock before they are reset."""
DRIFT_GAIN = 0.02
"""The share of a smaller drift that each frame takes back. It is low, to smooth the network's jitter."""
DROP_REPORTS = 10.0
"""Frames that are dropped within this many seconds make one gap."""

LOST, BEHIND, STOPPED = "connection lost", "fell behind", "not running"

# What each kind of address may use. With the list of formats, it keeps a playlist from opening anything.
_PROTOCOLS = {
    "rtsp": "tcp,udp,rtp",
    "rtsps": "tcp,tls",
    "http": "http,tcp",
    "https": "https,tls,tcp",
    "tcp": "tcp",
    "udp": "udp",
}
# These carry no timestamps, and FFmpeg makes some up at 25 frames a second.
_UNTIMED = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
_CAMERA_DRIVERS = {"darwin": ("avfoundation", "{}"), "win32": ("dshow", "video={}")}


@dataclass(frozen=True)
class Gap:
    """A stretch of a live source that the detector did not see, or saw only in part."""

    start: datetime
    end: datetime
    cause: str
    frames: int | None = None
    """How many frames were dropped, where that is known."""


@dataclass(frozen=True)
class Position:
    """How far a live source has been read. Times are seconds since 1970."""

    number: int = -1
    first: float | None = None
    last: float | None = None


@dataclass(frozen=True)
class _Arrival:
    number: int
    pixels: Callable[[], Array]
    clock: float
    arrived: float
    """On the monotonic clock."""


class Receiver:
    """Reads one source on a thread of its own, so that a slow detector never holds the camera back.

    A recording that is served at an address, which has a known length, is read once and in full.
    Use it in a `with` block.

    Args:
        clip: What to read.
        stop: Ends the frames when it is set.
        position: Where an earlier run stopped. Frame numbers and times go on from there.
    """

    def __init__(self, clip: LiveClip, stop: Event, position: Position) -> None:
        self.recording = False
        self.gaps: list[Gap] = []
        """Those that have ended. The caller may take them away."""
        self._clip, self._stop, self._closed = clip, stop, Event()
        self._number, self._clock = position.number, position.last or 0.0  # Of the last frame to arrive.
        self._seen, self._away = position, STOPPED  # The last frame to be taken, and any break since.
        self._dropping: Gap | None = None
        self._waiting: deque[_Arrival | None] = deque()  # None marks the end of a connection.
        self._changed = Condition()
        self._error: BaseException | None = None
        self._ended = False
        self._thread = Thread(target=self._receive, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._thread.join(RETRY)  # A read from a silent camera cannot be cut short, and ends by itself.

    @property
    def idle(self) -> bool:
        """Whether no frame is waiting."""
        return not self._waiting

    def connections(self) -> Iterator[Iterator[ClipFrame]]:
        """The frames of each connection in turn, until the source is stopped.

        Raises:
            FootageError: The source never gave a frame, or is a recording that broke off.
        """
        while self._wait():
            yield self._frames()
        if (last := self._seen.last) and self._away == LOST and not self.recording:
            self.gaps.append(Gap(_moment(last), _moment(max(time.time(), last)), LOST))
        if self._error:
            raise self._error

    def _wait(self) -> bool:
        """Wait until something has arrived. False if nothing more will."""
        with self._changed:
            while not (self._waiting or self._ended or self._stop.is_set()):
                self._changed.wait(0.1)
            return bool(self._waiting) and not self._stop.is_set()

    def _frames(self) -> Iterator[ClipFrame]:
        while self._wait():
            with self._changed:
                arrival = self._waiting.popleft()
                self._changed.notify_all()
            if arrival is None:
                self._away = LOST
                if not self.recording:
                    logging.getLogger(__name__).warning("%s: %s. Connecting again.", self._clip.name, LOST)
                break
            self._note_gaps(arrival)
            seconds = arrival.clock - (self._seen.first or arrival.clock)
            clock = None if self.recording else _moment(arrival.clock)
            yield ClipFrame(arrival.number, Path(), arrival.pixels(), seconds, clock)
        self._end_dropping()

    def _note_gaps(self, arrival: _Arrival) -> None:
        now, dropped = _moment(arrival.clock), arrival.number - self._seen.number - 1
        since = _moment(self._seen.last or arrival.clock)
        if self._dropping and (now - self._dropping.start).total_seconds() > DROP_REPORTS:
            self._end_dropping()
        if self._seen.last and self._away:
            self.gaps.append(Gap(since, now, self._away))
            since = now
        if dropped:
            gap = self._dropping or Gap(since, now, BEHIND)
            self._dropping = replace(gap, end=now, frames=(gap.frames or 0) + dropped)
        self._seen, self._away = (
            Position(arrival.number, self._seen.first or arrival.clock, arrival.clock),
            "",
        )

    def _end_dropping(self) -> None:
        if self._dropping:
            self.gaps.append(self._dropping)
        self._dropping = None

    def _receive(self) -> None:
        start, began = self._number, time.monotonic()
        try:
            while not self._closed.is_set():
                cause = self._connect()
                if self.recording and not cause:
                    return
                # A camera locks an account after a few wrong passwords, so a refused login is not repeated.
                refused = bool(cause and re.search(r"\b40[13]\b", cause))
                hopeless = self._number == start and (refused or time.monotonic() - began > PATIENCE)
                if self.recording or hopeless:
                    advice = "Check the address and the login, and that it gives video and not a playlist."
                    raise FootageError(Failure(self._clip.name, f"cannot be read ({cause}). {advice}"))
                self._closed.wait(RETRY)
        except BaseException as error:  # It is raised again on the thread that takes the frames.
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _connect(self) -> str | None:
        """Read one connection to its end, and say what ended it. None is the proper end of a recording."""
        start = self._number
        try:
            with _open(self._clip) as container:
                stream = container.streams.best("video")
                if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                    return "it has no video in a known codec"
                self.recording = self._clip.name.startswith("http") and (container.size or 0) > 0
                self._decode(container, stream)
        except av.ExitError:
            return f"it was silent for {SILENCE:g} seconds"
        except (av.FFmpegError, OSError) as error:
            return error.strerror or "no answer"  # The error's full text holds the address, password and all.
        finally:
            if self._number > start:
                with self._changed:
                    self._waiting.append(None)
                    self._changed.notify_all()
        return None if self.recording and self._number > start else "it gave no frames"

    def _decode(self, container: InputContainer, stream: av.VideoStream) -> None:
        stream.thread_type = "SLICE"  # Threads that each take a frame would hold several frames back.
        timed = self.recording or container.format.name not in _UNTIMED
        while not self._closed.is_set():
            # A stream is joined at any moment, and only a key frame can be decoded by itself.
            packets = dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))
            offset, start = None, self._number
            # Damaged data costs the frames up to the next key frame, and not the connection.
            with suppress(*(() if self.recording else (av.InvalidDataError,))):
                for page in video_pages(container, stream, packets=packets):
                    if self._closed.is_set():
                        return
                    now = time.time()
                    own = page.time if timed and page.time is not None else now
                    offset = now - own if offset is None else offset
                    if not self.recording:
                        drift = now - own - offset
                        offset += drift if abs(drift) > MAX_DRIFT else DRIFT_GAIN * drift
                    self._number, self._clock = self._number + 1, max(own + offset, self._clock + 1e-3)
                    room = MAX_WAITING_PIXELS // max(stream.width * stream.height, 1)
                    self._add(_Arrival(self._number, page, self._clock, time.monotonic()), room)
                return
            if self._number == start:
                return
            stream.codec_context.flush_buffers()

    def _add(self, arrival: _Arrival, room: int) -> None:
        """Queue a frame, among at most `room` others."""
        with self._changed:
            while self.recording and len(self._waiting) > 2 and not self._closed.is_set():
                self._changed.wait(0.1)
            while (
                not self.recording
                and self._waiting
                and (old := self._waiting[0])
                and (arrival.arrived - old.arrived > MAX_LAG or len(self._waiting) > room)
            ):
                self._waiting.popleft()
            self._waiting.append(arrival)
            self._changed.notify_all()


def _open(clip: LiveClip) -> InputContainer:
    if clip.camera is not None:
        linux = "v4l2", "/dev/video{}" if clip.camera.isdigit() else "{}"
        driver, device = _CAMERA_DRIVERS.get(sys.platform, linux)
        options = {"framerate": "30"} if driver == "avfoundation" else {}  # Its default suits few cameras.
        return av.open(device.format(clip.camera), format=driver, options=options)
    options = OPTIONS | {
        "protocol_whitelist": _PROTOCOLS[clip.address.partition(":")[0]],
        "format_whitelist": OPTIONS["format_whitelist"] + ",rtsp,mpjpeg,mjpeg,jpeg_pipe,nut",
        "max_redirects": "0",
        "rtsp_flags": "prefer_tcp",  # Lost packets leave smears that look like targets.
        "analyzeduration": "300000",  # Microseconds. By default the first frames wait for five seconds.
        "fpsprobesize": "0",
    }
    return av.open(clip.address, options=options, timeout=SILENCE, metadata_errors="replace")


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
