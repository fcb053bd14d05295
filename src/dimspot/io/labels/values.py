"""Numbers as label files write them."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

MAX_FRAME = 10_000_000


def number(value: Any) -> float:
    """A finite number. Raises ValueError that names the value."""
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(found := float(value)):
            return found
    raise ValueError("a number is missing" if value in (None, "") else f"'{value!s:.40}' is not a number")


def numbers(values: Iterable[Any]) -> list[float]:
    return [number(value) for value in values]


def frame_number(value: Any, first: int = 0) -> int:
    """The number from 0 of a frame that its file counts from `first`."""
    if value in (None, ""):
        raise ValueError("the frame's number is missing")
    if (frame := number(value)) > MAX_FRAME:
        raise ValueError(f"the frame {frame:.0f} is past the limit of {MAX_FRAME:,}")
    if frame < first or frame % 1:
        raise ValueError(f"the frame {frame:g} is not a whole number of {first} or more")
    return int(frame) - first
