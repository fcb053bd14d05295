"""The plots of an evaluation, for one model or for several laid over each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from dimspot.detections import Array
from dimspot.evaluation.metrics.tally import Table, rows_of
from dimspot.evaluation.names import METRICS
from dimspot.pipeline.report.figures import COLOURS, figure


@dataclass(frozen=True)
class Plot:
    title: str
    curve: str
    x: str
    y: str
    x_label: str
    y_label: str


PLOTS = {
    "roc": Plot("Target-level ROC", "roc", "false_alarms_per_frame", "pd", "False alarms per frame", "Pd"),
    "pd_by_scr": Plot("Pd by SCR", "pd_by_scr", "scr", "pd", "SCR, with the targets in each bin", "Pd"),
    "pd_by_size": Plot(
        "Pd by size", "pd_by_size", "size", "pd", "Side in pixels, with the targets in each bin", "Pd"
    ),
    "pr": Plot("Boxes at IoU 0.5", "pr", "recall", "precision", "Recall", "Precision"),
    "pixel_pr": Plot("Pixels", "pixel_pr", "recall", "precision", "Recall", "Precision"),
    "pixel_f": Plot("Pixel F by threshold", "pixel_pr", "threshold", "f", "Threshold", "F"),
}
LONGEST_NAME = 24
"""Letters that fit in a legend."""
CURVES = sorted({plot.curve for plot in PLOTS.values()})


def plot_curves(folder: Path, models: Mapping[str, Mapping[str, Table]], suffix: str) -> dict[str, Path]:
    """Draw each plot that some model has a curve for. Returns their files by title."""
    files = {}
    for key, plot in PLOTS.items():
        curves = {name: own[plot.curve] for name, own in models.items()}
        if any(curve[plot.x] for curve in curves.values()):
            files[plot.title] = folder / f"{key}{suffix}"
            with figure(files[plot.title], (4, 3), layout=None) as drawing:
                draw_curves(drawing.add_axes((0.14, 0.19, 0.82, 0.71)), plot, curves)
    return files


def draw_curves(axes: Axes, plot: Plot, curves: Mapping[str, Table]) -> None:
    """Lay the curves of several models, given by name, over each other."""
    axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label, ylim=(-0.03, 1.03))
    reach = max(1, *(max(curve[plot.x], default=0) for curve in curves.values()))
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        for (label, x, y), dashes in zip(_lines(name, curve, plot), cycle(("-", "--", ":", "-."))):
            style: dict[str, Any] = {"label": label, "color": colour, "linestyle": dashes}
            if plot.curve == "roc":
                axes.step([x[0], *x, 2 * reach], [0, *y, y[-1]], where="post", **style)
            elif "targets" in curve:
                axes.plot(
                    np.searchsorted(_label_bins(axes, plot, curves), x), y, marker="o", markersize=4, **style
                )
            else:
                # A mask has one point for a curve, which a line alone would not show.
                axes.plot(x, y, marker="o" if np.ptp(x) == np.ptp(y) == 0 else "", **style)
                axes.set_xlim(-0.02, 1.02)
    if plot.curve == "roc":
        axes.set_xscale("symlog", linthresh=0.01, linscale=0.5)
        axes.set_xlim(-0.001, 2 * reach)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(fontsize=8)


def _label_bins(axes: Axes, plot: Plot, curves: Mapping[str, Table]) -> list[float]:
    """Give each bin that holds a target one tick, with its range and count. Returns their lower edges."""
    rows = sorted(
        (row for curve in curves.values() for row in rows_of(curve)), key=lambda row: row["targets"]
    )
    bins = dict(sorted({row[plot.x]: row for row in rows}.items()))
    ranges = (row["range"].replace(" to ", "\N{EN DASH}").replace(" and up", "+") for row in bins.values())
    labels = [f"{text}\n({row['targets']:.0f})" for text, row in zip(ranges, bins.values(), strict=True)]
    axes.set_xticks(range(len(bins)), labels, fontsize=7)
    return list(bins)


def _lines(name: str, curve: Table, plot: Plot) -> Iterator[tuple[str, Array, Array]]:
    """One line per class, each with its label."""
    x, y = np.array(curve[plot.x]), np.array(curve[plot.y])
    classes = np.array(curve.get("class", [""] * len(x)))
    for own in (names := np.unique(classes)):
        rows = classes == own
        label = f"{_short(name)}: {_short(own)}" if len(names) > 1 else _short(name)
        yield f"{label} (AP {y[rows].mean():.2f})" if own else label, x[rows], y[rows]


def _short(name: str) -> str:
    """Cut in the middle, since names that are alike often differ at the end."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[1 - half :]}"


def plot_loss(path: Path, name: str, history: Table) -> None:
    """Draw the training loss of the model `name` by epoch, and a validation metric beside it."""
    with figure(path, (4, 3), layout=None) as drawing:
        axes = drawing.add_axes(
            (0.17, 0.19, 0.68, 0.71),
            title=f"Training of {_short(name)}",
            xlabel="Epoch",
            ylabel="Training loss",
        )
        axes.plot(history["epoch"], history["train_loss"], color="k", marker=".")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        for metric in [key for key in ("ap50", "iou", "ap_centre") if f"val_{key}" in history][:1]:
            right = axes.twinx()
            right.plot(history["epoch"], history[f"val_{metric}"], color=COLOURS[0], marker=".")
            right.set_ylabel(f"Validation {METRICS[metric][0]}", color=COLOURS[0])
            right.set_ylim(0, 1)
            right.grid(visible=False)
