"""Metrics, curves and other tables as they are stored."""

import csv
from pathlib import Path

from dimspot.evaluation.metrics.tally import Metrics, Table
from dimspot.io.cells import plain_text, spreadsheet_text

TEXT_COLUMNS = ("class", "range", "clip", "kind", "label", "detected")


def rounded(metrics: Metrics) -> dict[str, float]:
    """The defined metrics, to five figures, so that a processor's last bit does not show as a change."""
    return {key: _round(value) for key, value in metrics.items() if value is not None}


def _round(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.5g}")


def write_curve(path: Path, curve: Table) -> None:
    """Write a table as CSV. None becomes an empty cell, and text is kept from being run as a formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(curve)
        writer.writerows(map(_cell, row) for row in zip(*curve.values(), strict=True))


def _cell(value: str | float | None) -> str | float | None:
    return value and (spreadsheet_text(value) if isinstance(value, str) else _round(value))


def read_curve(path: Path) -> Table:
    """Read what `write_curve` wrote, leaving NaN for an empty cell in a column of numbers."""
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        rows = list(reader)
        return {
            name: [
                plain_text(row[name]) if name in TEXT_COLUMNS else float(row[name] or "nan") for row in rows
            ]
            for name in reader.fieldnames or ()
        }
