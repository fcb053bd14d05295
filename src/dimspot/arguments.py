"""Checking a detector's settings, which arrive from Python, YAML, JSON and the command line."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, TypeVar, cast

import numpy as np

from dimspot.errors import DimspotError, suggest

T = TypeVar("T")

LARGEST_WINDOW = 255


def number(key: str, value: Any, low: float = -1e30, high: float = 1e30) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= cast(float, value) <= high:
        raise DimspotError(f"{key} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def whole(key: str, value: Any, low: int, high: int) -> int:
    if not number(key, value, low, high).is_integer():
        raise DimspotError(f"{key} must be a whole number, not {value!r}.")
    return int(value)


def window(key: str, value: Any, low: int = 3, high: int = LARGEST_WINDOW) -> int:
    """The side of a square, in pixels."""
    if (side := whole(key, value, low, high)) % 2 == 0:
        raise DimspotError(
            f"{key} must be odd, so that the window has a centre: try {side - 1} or {side + 1}."
        )
    return side


def several(key: str, values: Any, check: Callable[..., T], *limits: float) -> list[T]:
    """One value or a list of them, each checked, without repeats."""
    listed = isinstance(values, list | tuple | range) or (isinstance(values, np.ndarray) and values.ndim)
    if listed and not len(values):
        raise DimspotError(f"{key} is empty. Give one value or more, such as [3, 5].")
    return list(
        dict.fromkeys(check(f"Each of {key}", value, *limits) for value in (values if listed else [values]))
    )


def choice(key: str, value: Any, choices: Sequence[str]) -> str:
    if (word := str(value).strip().lower()) not in choices:
        raise DimspotError(f"There is no {key} '{value}'. {suggest(word, choices)}")
    return word
