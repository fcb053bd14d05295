"""Video files through PyAV. Frames are numbered and turned as a player shows them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.io.files import atomic
from dimspot.io.limits import MAX_PIXELS, check_size, reading
from dimspot.pixels import fit

# FFmpeg goes by content, not by suffix, and its playlist formats would open other files and addresses.
OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": (
        "mov,matroska,avi,mpegts,mpeg,mpegvideo,m4v,asf,flv,ogg,mxf,gif,h264,hevc,yuv4mpegpipe"
    ),
    "max_pixels": str(MAX_PIXELS),
}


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
    with _open(path) as (container, stream):
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        return stream.frames or round((container.duration or 0) / av.time_base * rate) or None, rate or None


def read_video(
    path: Path, wanted: Callable[[int], bool] | None = None, threads: int = 1
) -> Iterator[tuple[int, Array]]:
    """The number and pixels of each wanted frame: (H, W) from a grey format, else RGB; uint16 above 8 bits.

    A damaged or truncated file raises DimspotError after the frames that could be read.
    """
    path = Path(path)
    with _open(path) as (container, stream):
        stream.thread_type, stream.thread_count = "AUTO", threads
        reformatter, matrix, count = VideoReformatter(), None, 0
        try:
            for frame in _decode(container, stream):
                if count == 0 and (stored := frame.side_data.get("DISPLAYMATRIX")):
                    matrix = np.frombuffer(bytes(stored), np.int32)
                if wanted is None or wanted(count):
                    yield count, np.ascontiguousarray(_as_shown(_pixels(frame, reformatter), matrix))
                count += 1
        except (av.FFmpegError, EOFError) as error:
            promised = f" of {stream.frames}" if stream.frames > count else ""
            raise DimspotError(
                f"{path}: is truncated or damaged after {count}{promised} frames. Copy it again, "
                "or keep what can be read with `ffmpeg -i OLD NEW`."
            ) from error
        if not count:
            raise ValueError("it has no frames")


def _decode(container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    """Every frame, and then EOFError if the file ended early: decoders often stop without a word."""
    packets, end = 0, 0.0
    # Of all streams, because a file's duration is that of its longest.
    for packet in container.demux():
        if not packet.size:
            continue
        if (start := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, (start + (packet.duration or 0)) * float(packet.time_base))
        if packet.stream_index == stream.index:
            if packet.is_corrupt:
                yield from stream.decode(None)
                raise EOFError
            packets += 1
            yield from stream.decode(packet)
    yield from stream.decode(None)
    if _ended_early(container, stream, packets, end):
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


def _pixels(frame: av.VideoFrame, reformatter: VideoReformatter) -> Array:
    layout = frame.format
    deep = layout.components[0].bits > 8
    if layout.name.startswith("gray") and not layout.name.startswith("grayf"):
        # Straight from the plane: a conversion would rescale the counts of 10, 12 and 14-bit sensors.
        dtype = np.dtype((">u2" if layout.is_big_endian else "<u2") if deep else "u1")
        rows = np.frombuffer(frame.planes[0], dtype).reshape(frame.height, -1)  # type: ignore[call-overload]
        return rows[:, : frame.width].astype(dtype.newbyteorder("="))
    return reformatter.reformat(frame, format="rgb48le" if deep else "rgb24", threads=1).to_ndarray()


def _as_shown(pixels: Array, matrix: Array | None) -> Array:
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
            stream = container.add_stream("libx264", self._rate, {"crf": "16", "preset": "veryfast"})
            # Players prefer 4:2:0, which needs even sides.
            stream.pix_fmt = "yuv444p" if height % 2 or width % 2 else "yuv420p"
            stream.codec_context.color_range = ColorRange.MPEG
            stream.codec_context.colorspace = Colorspace.ITU601
        stream.height, stream.width, stream.thread_count = height, width, 1
        self._exits.callback(lambda: container.mux(stream.encode(None)))
        return stream
