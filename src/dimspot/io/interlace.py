"""Interlaced frames hold two moments, and would show a moving target twice."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.filter import Graph


def deinterlaced(frames: Iterator[av.VideoFrame]) -> Iterator[tuple[av.VideoFrame, av.VideoFrame]]:
    """Each frame as it was decoded, and as it is shown. An interlaced one shows its first field's moment."""
    graph, layout = None, None
    waiting: deque[av.VideoFrame] = deque()

    def push(frame: av.VideoFrame | None) -> Iterator[tuple[av.VideoFrame, av.VideoFrame]]:
        """The filter answers one frame late, so None is pushed to get the last."""
        if graph:
            graph.vpush(frame)
            with suppress(av.BlockingIOError, av.EOFError):
                while picture := graph.vpull():
                    yield waiting.popleft(), picture

    try:
        for frame in frames:
            if graph and layout != (frame.width, frame.height, frame.format.name):
                yield from push(None)
                graph = None
            if frame.interlaced_frame and not graph:
                graph, layout = _deinterlacer(frame), (frame.width, frame.height, frame.format.name)
            if graph:
                waiting.append(frame)
                yield from push(frame)
            else:
                yield frame, frame
    except (av.FFmpegError, EOFError):
        yield from push(None)
        raise
    yield from push(None)


def _deinterlacer(frame: av.VideoFrame) -> Graph:
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)),
        # yadif would leave a second target in the first frame, which has no frame before it.
        graph.add("bwdif", "mode=send_frame:deint=interlaced"),
        graph.add("buffersink"),
    ).configure()
    return graph
