"""Video files through PyAV. Frames are numbered, deinterlaced and turned as a player shows them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.files import atomic
from dimspot.io.interlace import deinterlaced
from dimspot.io.limits import MAX_PIXELS, check_size, reading, unusable
from dimspot.io.pages import Bookmark, Page
from dimspot.io.ser import is_ser, open_ser
from dimspot.pixels import fit

# FFmpeg goes by content, not by suffix, and its playlist formats would open other files and addresses.
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": (
        "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,asf,flv,ogg,mxf,gif,h264,hevc,yuv4mpegpipe"
    ),
    "max_pixels": str(MAX_PIXELS),
}
_MOST_HELD_PACKETS = 2000
"""A video whose key frames lie further apart is decoded all the way to a bookmark, to bound the memory."""


@contextmanager
def _open(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    address = f"file:{path.absolute()}"
    with reading(path, "a video"), av.open(address, options=OPTIONS, metadata_errors="replace") as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise ValueError("it has no video stream in a known codec")
        check_size(path, (stream.height, stream.width))
        yield container, stream


def probe(path: Path) -> tuple[int | None, float | None]:
    """The number of frames and the frames per second, as far as the header tells. It can be wrong."""
    if is_ser(path):
        with open_ser(path) as pages:
            return len(pages), (len(pages) - 1) / pages[-1].time if pages[-1].time else None
    with _open(path) as (container, stream):
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        return stream.frames or round((container.duration or 0) / av.time_base * rate) or None, rate or None


def read_video(
    path: Path | str, wanted: Callable[[int], bool] | None = None, threads: int = 1
) -> Iterator[tuple[int, Array]]:
    """Read a video, one frame at a time.

    Args:
        path: A video file.
        wanted: Is given each frame's number, in order, and says whether to yield that frame.
        threads: How many threads decode.

    Yields:
        Each frame's number from 0, and its pixels: (H, W) from a grey format, and otherwise (H, W, 3) RGB.
        They are uint16 where the video has more than 8 bits.

    Raises:
        DimspotError: The file is damaged or truncated. The frames that could be read come first.
    """
    with open_video(Path(path), threads) as pages:
        yield from ((number, page()) for number, page in enumerate(pages) if not wanted or wanted(number))


@contextmanager
def open_video(path: Path, threads: int = 1, start: Bookmark | None = None) -> Iterator[Iterable[Page]]:
    """The frames of a video file, with their times. For `start`, see `video_pages`."""
    if is_ser(path):
        with open_ser(path) as pages:
            yield pages
    else:
        with _open(path) as (container, stream):
            stream.thread_type, stream.thread_count = "AUTO", threads
            yield _file_pages(path, container, stream, start)


def _file_pages(
    path: Path, container: InputContainer, stream: av.VideoStream, start: Bookmark | None
) -> Iterator[Page]:
    began, first = _recording_start(container), start[0] if start else 0
    count = first
    try:
        for page in video_pages(container, stream, _whole_packets(container, stream), start):
            yield replace(page, clock=began + timedelta(seconds=page.time or 0)) if began else page
            count += 1
    except (av.FFmpegError, EOFError) as error:
        promised = f" of {stream.frames}" if stream.frames > count else ""
        raise unusable(
            path,
            f"is truncated or damaged after {count}{promised} frames. Copy it again, "
            "or keep what can be read with `ffmpeg -i OLD NEW`.",
        ) from error
    if count == first:
        raise ValueError("it has no frames")


def _recording_start(container: InputContainer) -> datetime | None:
    # An iPhone keeps the moment of recording in its own tag, and rewrites the usual one at each export.
    for tag in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(KeyError, ValueError):
            moment = datetime.fromisoformat(container.metadata[tag])
            if moment.year > 1970:  # A clock that was never set counts from 1904 or 1970.
                return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def video_pages(
    container: InputContainer,
    stream: av.VideoStream,
    packets: Iterable[av.Packet] | None = None,
    start: Bookmark | None = None,
) -> Iterator[Page]:
    """Decode, deinterlace and turn the frames of an open file or live stream.

    Args:
        container: The open container. What FFmpeg raises comes through, after the frames before it.
        stream: Its video stream.
        packets: The stream's packets, for a caller that demuxes them itself.
        start: The bookmark of the first page to give. Few frames before it are decoded.

    Yields:
        A page for each frame, whose pixels are converted only when it is called. Times start at 0 and rise.
    """
    packets = iter(container.demux(stream) if packets is None else packets)
    first, first_stamp, first_time = start or (0, None, "0")
    frames = deinterlaced(_decoded(stream, _from_key_frame(packets, first)))
    if start:
        frames = dropwhile(lambda each: each[0].pts != first_stamp, frames)
    usual_step = 1 / Fraction(stream.guessed_rate or stream.average_rate or 25)
    reformatter, matrix = VideoReformatter(), None
    time, last, avi = Fraction(first_time), None, container.format.name == "avi"
    for number, (frame, picture) in enumerate(frames, first):
        # AVI stores no presentation times, and those that FFmpeg makes up are out of order with B-frames.
        stamp = frame.dts if avi else frame.pts
        step = 0 if stamp is None or last is None else (stamp - last) * (stream.time_base or 0)
        if number > first:
            time += step if step > 0 else usual_step  # Timestamps start again where recordings were joined.
        elif stored := frame.side_data.get("DISPLAYMATRIX"):
            matrix = np.frombuffer(bytes(stored), np.int32)
        last = stamp
        bookmark = (number, stamp, str(time)) if stamp is not None and step > 0 and not avi else None
        yield Page(partial(_shown, picture, reformatter, matrix), float(time), bookmark=bookmark)


def _from_key_frame(packets: Iterator[av.Packet], number: int) -> Iterator[av.Packet]:
    """The packets from the last key frame but one before frame `number`, which may refer past the last."""
    earlier: list[av.Packet] = []
    latest: list[av.Packet] = []
    for packet in islice(packets, number):
        if packet.is_keyframe:
            earlier, latest = latest, []
        latest.append(packet)
        if len(latest) > _MOST_HELD_PACKETS:
            break
    yield from chain(earlier, latest, packets)


def _decoded(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
    """Every frame, with those that the decoder still holds when the packets end or fail."""
    try:
        for packet in packets:
            if packet.size:
                yield from stream.decode(packet)
    except (av.FFmpegError, EOFError):
        yield from stream.decode(None)
        raise
    yield from stream.decode(None)


def _whole_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """The stream's packets, and then EOFError if the file ended early: decoders often stop without a word."""
    count, end = 0, 0.0
    # Of all streams, because a file's duration is that of its longest.
    for packet in container.demux():
        if not packet.size:
            continue
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, (start + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream_index == stream.index:
            if packet.is_corrupt:
                raise EOFError
            count += 1
            yield packet
    if _ended_early(container, stream, count, end):
        raise EOFError


def _ended_early(container: InputContainer, stream: av.VideoStream, packets: int, end: float) -> bool:
    """Compare what was read, up to `end` seconds, with the part of each header that can be trusted."""
    slack = 1.5 / float(stream.guessed_rate or stream.average_rate or 1)
    match container.format.name.split(",")[0]:
        case "mov":  # Its frame count includes frames that an edit list leaves out; its index does not.
            return packets < len(stream.index_entries)
        case "avi":  # Its frame count includes dropped frames, so it is really a duration.
            return end + slack < stream.frames * float(stream.time_base or 0)
        case "matroska" | "flv":  # The last frame or sound may have no duration of its own.
            return end + max(slack, 0.25) < (container.duration or 0) / av.time_base
    return False


def _shown(frame: av.VideoFrame, reformatter: VideoReformatter, matrix: Array | None) -> Array:
    return _turned(_pixels(frame, reformatter), matrix)


def _pixels(frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
    layout = frame.format
    deep = layout.components[0].bits > 8
    if layout.name.startswith("gray") and not layout.name.startswith("grayf"):
        # Straight from the plane: a conversion would rescale the counts of 10, 12 and 14-bit sensors.
        dtype = np.dtype((">u2" if layout.is_big_endian else "<u2") if deep else "u1")
        rows = np.frombuffer(frame.planes[0], dtype).reshape(frame.height, -1)  # type: ignore[call-overload]
        return rows[:, : frame.width].astype(dtype.newbyteorder("="))
    return reformatter.reformat(frame, format="rgb48le" if deep else "rgb24", threads=1).to_ndarray()


def _turned(pixels: Array, matrix: Array | None) -> Array:
    """Apply the quarter turns and mirroring of FFmpeg's 3x3 display matrix."""
    if matrix is None:
        return pixels
    across, down = matrix[0], matrix[4]
    if abs(int(matrix[1])) > abs(int(across)):
        pixels, across, down = pixels.swapaxes(0, 1), matrix[3], matrix[1]
    return pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]


class VideoWriter:
    """Writes 8-bit grey or RGB frames as H.264 or, if `lossless`, these and 16-bit grey as FFV1 (use .mkv).

    Use it in a `with` block; the file appears when that ends well. The same frames give the same bytes.
    The first frame sets the size, to which later ones are cropped or extended.
    """

    def __init__(self, path: Path, fps: float, lossless: bool = False) -> None:
        self._path, self._rate, self._lossless = path, Fraction(fps).limit_denominator(1001), lossless
        self._exits = ExitStack()
        self._stream: av.VideoStream | None = None
        self._reformatter = VideoReformatter()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._exits.__exit__(*error)

    def write(self, frame: Array) -> None:
        """Add one (H, W) or (H, W, 3) frame."""
        formats = {("uint8", ()): "gray", ("uint8", (3,)): "rgb24"}
        if self._lossless:
            formats["uint16", ()] = "gray16le"
        if not (source := formats.get((frame.dtype.name, frame.shape[2:]))):
            raise DimspotError(f"{self._path} cannot hold {frame.dtype} frames of shape {frame.shape}.")
        stream = self._stream = self._stream or self._start(source, *frame.shape[:2])
        pixels = np.ascontiguousarray(fit(frame, (stream.height, stream.width)))
        picture = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(pixels, format=source),
            format=stream.pix_fmt,
            dst_colorspace=None if self._lossless else Colorspace.ITU601,
            dst_color_range=ColorRange(stream.codec_context.color_range),
            threads=1,
        )
        self._container.mux(stream.encode(picture))

    def _start(self, source: str, height: int, width: int) -> av.VideoStream:
        draft = self._exits.enter_context(atomic(self._path))
        container = av.open(f"file:{draft.absolute()}", "w", container_options={"fflags": "+bitexact"})
        self._container = self._exits.enter_context(container)
        stream: av.VideoStream
        if self._lossless:
            stream = container.add_stream("ffv1", self._rate)
            stream.pix_fmt = "bgr0" if source == "rgb24" else source
            stream.codec_context.color_range = ColorRange.JPEG
        else:
            # With its macroblock tree, x264 does not always give the same bytes for small frames.
            settings = {"crf": "16", "preset": "veryfast", "mbtree": "0"}
            stream = container.add_stream("libx264", self._rate, settings)
            # Players prefer 4:2:0, which needs even sides.
            stream.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"
            stream.codec_context.color_range = ColorRange.MPEG
            stream.codec_context.colorspace = Colorspace.ITU601
        stream.height, stream.width, stream.thread_count = height, width, 1
        self._exits.callback(lambda: container.mux(stream.encode(None)))
        return stream
