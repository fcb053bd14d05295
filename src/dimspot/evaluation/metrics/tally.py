"""What all metrics share."""

from collections.abc import Mapping, Sequence
from typing import Any

Metrics = dict[str, float | None]
"""Figures by name. One that the data does not define is None, never NaN."""

Table = Mapping[str, Sequence[Any]]
"""Columns of numbers or text, of equal length, by name."""


def ratio(part: float, whole: float) -> float | None:
    """None where `whole` is 0."""
    return float(part / whole) if whole else None


def from_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    """The table whose rows hold a value for each of `columns`, in order."""
    return {name: [row[at] for row in rows] for at, name in enumerate(columns)}


def rows_of(table: Table) -> list[dict[str, Any]]:
    """Each row, by column name."""
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
