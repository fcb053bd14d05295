"""SER video, as astronomy cameras record it: a header, bare frames, and then a timestamp for each."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.io.limits import check_size, reading
from dimspot.io.pages import Page

_HEADER = struct.Struct("<14s4xi4xIIII136x")
"""The signature, colour id, width, height, bits and number of frames."""
_RGB, _BGR = 100, 101
_BAYER = {
    8: cv2.COLOR_BayerRGGB2RGB,
    9: cv2.COLOR_BayerGRBG2RGB,
    10: cv2.COLOR_BayerGBRG2RGB,
    11: cv2.COLOR_BayerBGGR2RGB,
}
_EPOCH = datetime(1, 1, 1, tzinfo=UTC)
_TICKS = 10_000_000
"""Timestamps count this many to the second, from `_EPOCH`."""


def is_ser(path: Path) -> bool:
    """Whether the file is named as a SER video."""
    return path.suffix.lower() == ".ser"


@contextmanager
def open_ser(path: Path) -> Iterator[list[Page]]:
    """The frames as grey or RGB. Where the file is cut short, a last page raises the error."""
    with reading(path, "a SER video"), path.open("rb") as file:
        if len(header := file.read(_HEADER.size)) < _HEADER.size:
            raise ValueError("it is shorter than a header")
        _, colour, width, height, bits, promised = _HEADER.unpack(header)
        if not (width and height and 1 <= bits <= 16):
            raise ValueError("its header is damaged")
        shape = (height, width, 3 if colour in (_RGB, _BGR) else 1)
        check_size(path, shape)
        size = height * width * shape[2] * (2 if bits > 8 else 1)
        held = (path.stat().st_size - _HEADER.size) // size
        # A recorder that was killed has not written the number of frames.
        count = min(promised, held) if promised else held
        if not count:
            raise ValueError("it has no frames")
        dtype = _byte_order(file.read(size)) if bits > 8 else "u1"

        def read(number: int) -> Array:
            if number == count:
                raise ValueError(f"it is cut short after {count} of {promised} frames")
            file.seek(_HEADER.size + number * size)
            pixels = np.frombuffer(file.read(size), dtype).reshape(shape).astype(dtype[-2:])
            if colour in _BAYER:
                return cv2.cvtColor(pixels, _BAYER[colour])
            return pixels[..., ::-1] if colour == _BGR else pixels

        times = _times(file, _HEADER.size + count * size, count) if count == promised else []
        times = times or [(None, None)] * count
        pages = [Page(partial(read, number), time, clock) for number, (time, clock) in enumerate(times)]
        yield pages + [Page(partial(read, count))] * (count < promised)


def _byte_order(frame: bytes) -> str:
    """The order that gives the smoother picture. Recorders disagree on what the header's flag means."""
    return min(
        ("<u2", ">u2"), key=lambda dtype: np.abs(np.diff(np.frombuffer(frame, dtype).astype(np.int32))).sum()
    )


def _times(file: BinaryIO, trailer: int, count: int) -> list[tuple[float | None, datetime | None]]:
    """Each frame's seconds since the first, and its moment. It is empty where there are no timestamps."""
    file.seek(trailer)
    if len(stored := file.read(8 * count)) < 8 * count:
        return []
    ticks = np.frombuffer(stored, "<i8")
    if ticks.min() <= 0 or ticks.max() / _TICKS > (datetime.max - datetime.min).total_seconds():
        return []
    rising = (np.diff(ticks) > 0).all()
    return [
        ((tick - int(ticks[0])) / _TICKS if rising else None, _EPOCH + timedelta(microseconds=tick // 10))
        for tick in ticks.tolist()
    ]
