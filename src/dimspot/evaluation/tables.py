"""Metrics and curves as they are stored."""

import csv
from collections.abc import Sequence
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.evaluation.names import METRICS
from dimspot.files import write_json
from dimspot.io.cells import plain_text, spreadsheet_text
from dimspot.metrics.scorer import Scores
from dimspot.metrics.tally import Metrics, Table

TEXT_COLUMNS = ("class", "range")
SCORES_KEY, SCORES_FORMAT = "dimspot_scores", 1


def rounded(metrics: Metrics) -> dict[str, float]:
    """The defined metrics, to five figures, so that a processor's last bit does not show as a change."""
    return {key: _round(value) for key, value in metrics.items() if value is not None}


def _round(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.5g}")


def as_text(metrics: Metrics) -> str:
    """One line for each defined metric: its key, value and meaning."""
    return "\n".join(
        f"{key:<22} {value:>9{',' if isinstance(value, int) else '.4g'}}  {METRICS[key][1]}"
        for key, value in metrics.items()
        if value is not None
    )


def check_replaceable(path: Path) -> None:
    """Labels and predictions are often JSON too, and one slip would put scores in their place."""
    if path.exists():
        with path.open("rb") as file:
            if SCORES_KEY.encode() not in file.read(64):
                raise DimspotError(f"{path} exists and does not hold earlier scores. Choose another name.")


def write_scores(path: Path, scores: Scores, notes: Sequence[str]) -> None:
    metrics = {key: value for key, value in scores.metrics.items() if value is not None}
    write_json(path, {SCORES_KEY: SCORES_FORMAT, "metrics": metrics, "notes": notes, "curves": scores.curves})


def write_curve(path: Path, curve: Table) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(curve)
        for row in zip(*curve.values(), strict=True):
            writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else _round(cell) for cell in row)


def read_curve(path: Path) -> Table:
    """Read a curve, or a training history, leaving NaN for an empty cell."""
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        rows = list(reader)
        return {
            name: [
                plain_text(row[name]) if name in TEXT_COLUMNS else float(row[name] or "nan") for row in rows
            ]
            for name in reader.fieldnames or ()
        }
