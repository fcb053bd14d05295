"""The table that compares a data set's models, for the page and as Markdown, CSV and LaTeX."""

import math
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from scipy.special import stdtrit
from tabulate import LATEX_ESCAPE_RULES, tabulate

from dimspot.evaluation.metrics.tally import Table
from dimspot.evaluation.names import METRICS
from dimspot.evaluation.score import LOWER_IS_BETTER
from dimspot.evaluation.tables import write_curve
from dimspot.io.files import write_text

GROUPS = {
    "Scored on": ("frames", "targets"),
    "Targets": ("target_f1", "target_recall", "false_alarms_per_frame", "ap_centre"),
    "Boxes": ("ap", "ap50", "ap75"),
    "Pixels": ("iou", "pd", "fa", "f_max", "mae"),
    "Clutter": ("scrg", "bsf", "bsf_local"),
    "Model": ("parameters", "flops"),
}
UNRANKED = (*GROUPS["Scored on"], *GROUPS["Model"])
CONFIDENCE = 0.95
UNDEFINED, PLUS_MINUS = "\N{EN DASH}", "\N{PLUS-MINUS SIGN}"


class Cell(NamedTuple):
    mean: float | None = None
    margin: float | None = None
    """Half of the confidence interval of the mean over seeds. None for one seed."""
    best: bool = False
    whole: bool = False
    """Whether it is a count, which is shown in full."""

    @property
    def value(self) -> str:
        return f"{self.mean:,.0f}" if self.whole and self.mean is not None else number(self.mean)

    @property
    def interval(self) -> str:
        return "" if self.margin is None else f"{PLUS_MINUS} {number(self.margin)}"


@dataclass(frozen=True)
class ResultsTable:
    groups: dict[str, list[str]]
    """The metrics that some model has, under their headings."""
    rows: dict[str, dict[str, Cell]]
    """Each model's cell for each of those metrics."""
    seeds: dict[str, int]
    scored_on: dict[str, str]
    """The numbers of frames and targets, where all models share them and so they need no columns."""

    @property
    def columns(self) -> list[str]:
        return [key for keys in self.groups.values() for key in keys]


def results_table(models: Mapping[str, Sequence[Mapping[str, float]]]) -> ResultsTable:
    """The table of `models`, each given as one mapping of metrics for each of its seeds."""
    groups = {
        group: defined
        for group, keys in GROUPS.items()
        if (defined := [key for key in keys if any(key in seed for own in models.values() for seed in own)])
    }
    keys = [key for own in groups.values() for key in own]
    rows = {name: {key: _cell(key, seeds) for key in keys} for name, seeds in models.items()}
    # A model that was scored on fewer frames than the others cannot be ranked against them.
    most = max(row["frames"].mean or 0 for row in rows.values())
    rivals = [row for row in rows.values() if row["frames"].mean == most]
    for key in set(keys) - set(UNRANKED):
        if len(means := {mean for row in rivals if (mean := row[key].mean) is not None}) > 1:
            best = min(means) if key in LOWER_IS_BETTER else max(means)
            for row in rivals:
                row[key] = row[key]._replace(best=row[key].mean == best)
    shared = {}
    if len(rivals) == len(rows):
        shared = {key: rivals[0][key].value for key in groups.pop("Scored on")}
        rows = {name: {key: row[key] for key in row if key not in shared} for name, row in rows.items()}
    return ResultsTable(groups, rows, {name: len(seeds) for name, seeds in models.items()}, shared)


def _cell(key: str, seeds: Sequence[Mapping[str, float]]) -> Cell:
    if not all(key in seed for seed in seeds):
        return Cell()
    values = [seed[key] for seed in seeds]
    if len(values) == 1 or key in UNRANKED:
        return Cell(values[0], whole=key in GROUPS["Scored on"])
    error = statistics.stdev(values) / math.sqrt(len(values))
    return Cell(statistics.mean(values), float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)) * error)


def number(value: float | None) -> str:
    """Three figures, with a prefix such as M for millions."""
    if value is None or math.isnan(value):
        return UNDEFINED
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}\N{NO-BREAK SPACE}{unit}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.3f}" if abs(value) <= 1 else f"{value:.3g}"


def write_tables(folder: Path, name: str, table: ResultsTable) -> None:
    """Write `name`.md, `name`.csv and `name`.tex into `folder`."""
    header = ["Model", *(METRICS[key][0] for key in table.columns)]
    write_text(folder / f"{name}.md", markdown(header, _texts(table, _markdown_text, "**{}**")) + "\n")
    rows, sides = _texts(table, _latex_text, r"\textbf{{{}}}"), ["left", *["right"] * len(table.columns)]
    write_text(
        folder / f"{name}.tex",
        tabulate(rows, header, "latex_raw", disable_numparse=True, colalign=sides) + "\n",
    )
    write_curve(folder / f"{name}.csv", _numbers(table))


def markdown(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """A Markdown table of cells that are Markdown already."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    return tabulate(cells, header, "github", disable_numparse=True)


def _texts(table: ResultsTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    def text(cell: Cell) -> str:
        return (bold if cell.best else "{}").format(escape(f"{cell.value} {cell.interval}".strip()))

    return [[escape(name), *map(text, row.values())] for name, row in table.rows.items()]


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", text)


def _latex_text(text: str) -> str:
    signs = {"|": r"\textbar{}", PLUS_MINUS: r"$\pm$", UNDEFINED: "--", "\N{NO-BREAK SPACE}": r"\,"}
    return text.translate(str.maketrans(LATEX_ESCAPE_RULES | signs))


def _numbers(table: ResultsTable) -> Table:
    columns: dict[str, list[str | float | None]] = {"model": [*table.rows], "seeds": [*table.seeds.values()]}
    for key in table.columns:
        cells = [row[key] for row in table.rows.values()]
        columns[key] = [cell.mean for cell in cells]
        if any(cell.margin is not None for cell in cells):
            columns[f"{key}_margin"] = [cell.margin for cell in cells]
    return columns
