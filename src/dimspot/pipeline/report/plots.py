"""Every model's curves in one table per kind, for `dvc plots`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dimspot.evaluation.tables import read_curve, write_curve
from dimspot.io.files import atomic
from dimspot.pipeline.report.curves import CURVES, PLOTS
from dimspot.pipeline.report.page import Model


def write_plots(folder: Path, models: Sequence[Model]) -> None:
    """Replace `folder` by one with a CSV file for each kind of curve, and history.csv."""
    with atomic(folder) as draft:
        draft.mkdir()
        for kind in CURVES:
            files = {model.name: model.folder / f"{kind}.csv" for model in models if model.folder}
            columns = [axis for plot in PLOTS.values() if plot.curve == kind for axis in (plot.x, plot.y)]
            _join(draft / f"{kind}.csv", files, columns)
        histories = {model.name: model.history for model in models if model.history}
        _join(draft / "history.csv", histories, ["epoch", "train_loss"])


def _join(path: Path, files: dict[str, Path], columns: Sequence[str]) -> None:
    table: dict[str, list[Any]] = {column: [] for column in ("model", "point", *columns)}
    for name, file in files.items():
        curve = read_curve(file)
        count = len(curve[columns[0]])
        table["model"] += [f"{name} {own}".strip() for own in curve.get("class", [""] * count)]
        table["point"] += range(count)
        for column in dict.fromkeys(columns):
            table[column] += curve[column]
    write_curve(path, table)
