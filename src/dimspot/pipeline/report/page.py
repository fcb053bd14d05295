"""The report's page, which holds all that it shows. The pipeline and `dimspot score` both write it."""

import base64
import mimetypes
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from dimspot.errors import DimspotError
from dimspot.evaluation.breakdown import Breakdown
from dimspot.evaluation.crops import KINDS
from dimspot.evaluation.metrics.scorer import Scores
from dimspot.evaluation.metrics.tally import rows_of
from dimspot.evaluation.names import METRICS
from dimspot.evaluation.tables import read_curve, rounded
from dimspot.io.files import write_text
from dimspot.io.images import read_image, write_image
from dimspot.pipeline.report.curves import CURVES, PLOTS, plot_curves, plot_loss
from dimspot.pipeline.report.folder import NOTES, write_evaluation
from dimspot.pipeline.report.gallery import caption, tile
from dimspot.pipeline.report.table import ResultsTable, number, results_table, write_tables

if TYPE_CHECKING:
    from dimspot.runs.decisions import Decision

WORST_CLIPS = 15
"""Rows of the table by clip. Its CSV file has them all."""
_SCORE = "dimspot score"


@dataclass(frozen=True)
class Model:
    """What the page shows of one model."""

    name: str
    seeds: Sequence[Mapping[str, float]]
    """The metrics of each seed."""
    shown: Mapping[str, float]
    """Those of the seed whose curves and crops are shown."""
    folder: Path | None
    """As `write_evaluation` made it. None where no frame was left to score."""
    link: str = ""
    """That folder's address from the page, ending in a slash."""
    notes: Sequence[str] = ()
    history: Path | None = None


@dataclass(frozen=True)
class Section:
    """The models of one data set."""

    name: str
    summary: str
    models: Sequence[Model]
    notes: Sequence[str] = ()
    pictures: Mapping[str, Path] = field(default_factory=dict)
    """Further ones, by title."""
    best: str | None = None
    """The model whose crops are open at first."""

    @property
    def table(self) -> ResultsTable:
        return results_table({model.name: model.seeds for model in self.models})


def render(
    sections: Sequence[Section], decisions: Mapping[str, "Decision"], subtitle: str, command: str
) -> str:
    """The page as HTML. `command` names what wrote it."""
    pages = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters["number"] = number
    template = pages.from_string((files("dimspot.pipeline.report") / "page.html").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as scratch:
        return template.render(
            sections=sections,
            plots=lambda section: _plots(section, Path(scratch)),
            details=lambda model: _details(model.folder, Path(scratch)),
            decisions=decisions,
            names=METRICS,
            used={key for section in sections for key in section.table.columns},
            subtitle=subtitle,
            command=command,
        )


def check_report_folder(folder: Path) -> None:
    """Refuse a folder in which `write_score_report` might write over a user's own files."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        page = folder / "index.html"
        if not page.is_file() or f'name="generator" content="{_SCORE}"'.encode() not in page.read_bytes():
            raise DimspotError(f"{folder} exists and holds no earlier report. Choose a new or empty folder.")


def write_score_report(
    folder: Path, name: str, scores: Scores, breakdown: Breakdown, notes: Sequence[str]
) -> None:
    """Write index.html for one set of predictions, beside its curves, tables and crops.

    Args:
        folder: New, empty, or one that holds an earlier report.
        name: What the page calls the predictions.
        scores: Their metrics and curves.
        breakdown: Their mistakes and crops.
        notes: Remarks on how the files were read.
    """
    check_report_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    metrics = rounded(scores.metrics)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        draft = Path(scratch, "report")
        write_evaluation(draft, name, scores, breakdown, notes)
        section = Section(
            name, _score_summary(name, metrics, breakdown), [Model(name, [metrics], metrics, draft)]
        )
        write_tables(draft, "table", section.table)
        write_text(
            folder / "index.html", render([section], {}, "Predictions, scored against labels.", _SCORE)
        )
        for plot in PLOTS:
            (folder / f"{plot}.png").unlink(missing_ok=True)
        for path in draft.iterdir():
            path.replace(folder / path.name)


def _score_summary(name: str, metrics: Mapping[str, float], breakdown: Breakdown) -> str:
    clips = breakdown.tables()["by_clip"]
    hits, misses, wrong, false = (sum(clips[kind]) for kind in KINDS.values())
    return (
        f"The predictions in {name} hit {hits:,} of {metrics['targets']:,} targets"
        + (f", give {wrong:,} the wrong class" if wrong else "")
        + f" and miss {misses:,}. They raise {false:,} false alarms in {metrics['frames']:,} frames."
    )


def _plots(section: Section, scratch: Path) -> dict[str, str]:
    curves = {
        model.name: {kind: read_curve(model.folder / f"{kind}.csv") for kind in CURVES}
        for model in section.models
        if model.folder
    }
    plots = {title: _inline(path) for title, path in plot_curves(scratch, curves, ".svg").items()}
    for model in section.models:
        if model.history and (history := read_curve(model.history))["epoch"]:
            plot_loss(scratch / "loss.svg", model.name, history)
            plots[f"Loss of {model.name}"] = _inline(scratch / "loss.svg")
    return plots | {title: _inline(path) for title, path in section.pictures.items()}


def _details(folder: Path, scratch: Path) -> dict[str, Any]:
    clips, classes, pairs, cases = (
        rows_of(read_curve(folder / f"{kind}.csv")) for kind in ("by_clip", "by_class", "confusion", "crops")
    )
    clips.sort(key=lambda row: -(row["misses"] + row["wrong_classes"] + row["false_alarms"]))
    crops: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
    for kind, plural in KINDS.items():
        picture = read_image(folder / f"{plural}.png")
        for index, case in enumerate(case for case in cases if case["kind"] == kind):
            write_image(scratch / "crop.png", tile(picture, index))
            crops.setdefault(plural, []).append((_inline(scratch / "crop.png"), caption(case)))
    return {
        "notes": (folder / NOTES).read_text(encoding="utf-8").splitlines(),
        "classes": classes,
        "clips": clips[:WORST_CLIPS],
        "clip_count": len(clips),
        "confusion": {(row["label"], row["detected"]): row["count"] for row in pairs},
        "labels": sorted({row["label"] for row in pairs} - {""}),
        "detected": sorted({row["detected"] for row in pairs} - {""}),
        "crops": crops,
    }


def _inline(path: Path) -> str:
    return f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
