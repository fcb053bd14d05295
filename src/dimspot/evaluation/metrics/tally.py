"""What all metrics share."""

from collections.abc import Mapping, Sequence
from typing import Any

Metrics = dict[str, float | None]
"""Figures by name. One that the data does not define is None, never NaN."""

Table = Mapping[str, Sequence[Any]]
"""Columns of numbers or text, of equal length, by name."""


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
