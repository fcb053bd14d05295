"""Numbers as label files write them."""

import math
from collections.abc import Sequence
from typing import Any

MAX_FRAME = 10_000_000


def numbers(values: Sequence[Any]) -> list[float]:
    """Raises ValueError that names the value."""
    try:
        if math.isfinite(sum(found := list(map(float, values)))):
            return found
    except (TypeError, ValueError, OverflowError):
        pass
    return list(map(number, values))


def number(value: Any) -> float:
    try:
        if math.isfinite(found := float(value)):
            return found
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("a number is missing" if value in (None, "") else f"'{value!s:.40}' is not a number")


def frame_number(value: float, first: int = 0) -> int:
    """The number from 0 of a frame that its file counts from `first`."""
    if first <= value <= MAX_FRAME and (number := int(value)) == value:
        return number - first
    if value > MAX_FRAME:
        raise ValueError(f"the frame {value:.0f} is past the limit of {MAX_FRAME:,}")
    if math.isnan(value):
        raise ValueError("the frame's number is missing")
    raise ValueError(f"the frame {value:g} is not a whole number of {first} or more")
