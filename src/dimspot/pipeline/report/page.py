"""The report: one page that holds all that it shows."""

import base64
import mimetypes
import tempfile
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from dimspot.errors import DimspotError
from dimspot.evaluation.examples import KINDS
from dimspot.evaluation.names import METRICS
from dimspot.evaluation.score import LOWER_IS_BETTER
from dimspot.evaluation.tables import read_curve
from dimspot.io import layout
from dimspot.io.progress import track
from dimspot.io.text import read_json
from dimspot.pipeline.report.curves import PLOTS, plot_curves, plot_loss
from dimspot.runs.decisions import read_decisions

GROUPS = {
    "Targets": ("target_f1", "target_recall", "false_alarms_per_frame", "ap_centre"),
    "Boxes": ("ap", "ap50", "ap75"),
    "Pixels": ("iou", "pd", "fa", "f_max", "mae"),
    "Clutter": ("scrg", "bsf", "bsf_local"),
    "Model": ("parameters", "flops"),
}


class Cell(NamedTuple):
    text: str
    best: bool


def render(datasets: Mapping[str, Sequence[str]], with_priors: Sequence[str]) -> str:
    """The page for the models of each data set, from their files in the project."""
    sections = [
        _section(dataset, models, dataset in with_priors)
        for dataset, models in track(datasets.items(), "report")
    ]
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["number"] = _number
    template = pages.from_string((files("dimspot.pipeline.report") / "page.html").read_text(encoding="utf-8"))
    shown = {key for section in sections for keys in section["groups"].values() for key in keys}
    return template.render(sections=sections, decisions=read_decisions(), names=METRICS, shown=shown)


def _section(dataset: str, models: Sequence[str], with_priors: bool) -> dict[str, Any]:
    for name in models:
        if not layout.metrics(name).is_file() or not layout.evaluation(name).is_dir():
            raise DimspotError(f"{name} has not been evaluated. Run `dvc repro evaluate@{name}`.")
    metrics = {name: read_json(layout.metrics(name)) for name in models}
    defined = {key for own in metrics.values() for key in own}
    groups = {group: [key for key in keys if key in defined] for group, keys in GROUPS.items()}
    priors, checked = layout.priors(dataset) / "priors.png", layout.validated(dataset)
    return {
        "name": dataset,
        "warning": read_json(checked).get("warning") if checked.is_file() else None,
        "metrics": metrics,
        "groups": {group: keys for group, keys in groups.items() if keys},
        "cells": {
            key: _column(key, metrics, ranked=group != "Model") for group in groups for key in groups[group]
        },
        "plots": _plots(models),
        "priors": _inline(priors) if with_priors and priors.is_file() else None,
        "pictures": {
            name: {kind: _inline(layout.evaluation(name) / f"{kind}.png") for kind in KINDS}
            for name in models
        },
    }


def _column(key: str, metrics: Mapping[str, Mapping[str, float]], ranked: bool) -> dict[str, Cell]:
    """Each model's cell. None is best where all are equal."""
    values = {own[key] for own in metrics.values() if key in own}
    best = (min if key in LOWER_IS_BETTER else max)(values) if ranked and len(values) > 1 else None
    return {
        name: Cell(_number(own.get(key)), key in own and own[key] == best) for name, own in metrics.items()
    }


def _number(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}\N{NO-BREAK SPACE}{unit}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.3f}" if abs(value) <= 1 else f"{value:.3g}"


def _plots(models: Sequence[str]) -> dict[str, str]:
    kinds = {plot.curve for plot in PLOTS.values()}
    curves = {
        name: {kind: read_curve(layout.evaluation(name) / f"{kind}.csv") for kind in kinds} for name in models
    }
    with tempfile.TemporaryDirectory() as scratch:
        plots = plot_curves(Path(scratch), curves, ".svg")
        for name in models:
            if (history := read_curve(layout.history(name)))["epoch"]:
                plots[f"Loss of {name}"] = path = Path(scratch, f"loss-{name}.svg")
                plot_loss(path, name, history)
        return {title: _inline(path) for title, path in plots.items()}


def _inline(path: Path) -> str:
    return f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
