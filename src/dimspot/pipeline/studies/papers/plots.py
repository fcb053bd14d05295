"""A study's figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator

from dimspot.detections import Array
from dimspot.evaluation.metrics.tally import Table
from dimspot.pipeline.report.curves import PLOTS, draw_curves
from dimspot.pipeline.report.figures import COLOURS, figure
from dimspot.pipeline.studies.papers.resampling import RATIOS
from dimspot.pipeline.studies.papers.tables import in_units, label
from dimspot.pipeline.studies.papers.verdicts import Scored, validation_scores

SURFACE_CELLS = 64


def plot_scores(path: Path, metrics: Sequence[str], scores: Mapping[str, Scored]) -> None:
    """Each model's value and interval, one panel to a metric. An infinite one is an arrow at the edge."""
    with figure(path, (1.3 + 2 * len(metrics), 0.9 + 0.27 * len(scores))) as drawing:
        panels = drawing.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
        panels[0].set(yticks=range(len(scores)), yticklabels=list(scores), ylim=(len(scores) - 0.5, -0.5))
        for axes, metric in zip(panels, metrics, strict=True):
            rows = {
                row: own.estimate(metric) for row, own in enumerate(scores.values()) if metric in own.draws
            }
            figures = np.reshape(
                [[in_units(metric, value) for value in row] for row in rows.values()], (-1, 3)
            )
            positive = figures[np.isfinite(figures) & (figures > 0)]
            shown = figures.clip(None, 3 * positive.max(initial=1))
            if metric in (*RATIOS, "mae") and positive.max(initial=0) > 30 * positive.min(initial=np.inf):
                shown = shown.clip(positive.min() / 3)
                axes.set_xscale("log")
                axes.xaxis.get_major_locator().set_params(numticks=4)
                axes.xaxis.set_major_formatter("{x:g}")
                axes.minorticks_off()
            axes.hlines(list(rows), shown[:, 1], shown[:, 2], color=COLOURS[5], linewidth=3)
            for row, value, place in zip(rows, figures[:, 0], shown[:, 0], strict=True):
                axes.plot(place, row, "o" if value == place else "><"[int(value < place)], color=COLOURS[0])
            axes.set_title(label(metric))


def plot_rivals(path: Path, kind: str, curves: Mapping[str, Table]) -> None:
    """The plots of every model's curve `kind`, with a panel to each class where it has classes."""
    classes = sorted({name for curve in curves.values() for name in curve.get("class", [""])})
    panels = [(plot, name) for plot in PLOTS.values() if plot.curve == kind for name in classes]
    with figure(path, (3.8 * len(panels) + 1.7 * len(classes), 3.5)) as drawing:
        grid = drawing.subplots(1, len(panels), squeeze=False)[0]
        for axes, (plot, name) in zip(grid, panels, strict=True):
            own = {model: _of_class(curve, name) for model, curve in curves.items()}
            draw_curves(axes, replace(plot, title=f"{plot.title}: {name}") if name else plot, own)
            # With this many rivals, a legend would cover their curves. A class's has their APs.
            axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1)).set_visible(
                bool(name) or axes is grid[-1]
            )


def _of_class(curve: Table, name: str) -> Table:
    rows = np.array(curve["class"]) == name if name else slice(None)
    return {key: np.array(column)[rows].tolist() for key, column in curve.items()}


def plot_training(path: Path, histories: Mapping[str, Table]) -> None:
    """The loss and the validation score of each network, by epoch."""
    with figure(path, (9, 3.4)) as drawing:
        losses, scores = drawing.subplots(1, 2)
        styles = ((colour, dashes) for dashes in cycle(("-", "--", ":")) for colour in COLOURS)
        for (name, history), (colour, dashes) in zip(histories.items(), styles, strict=False):
            style = {"color": colour, "linestyle": dashes, "marker": "."}
            losses.plot(history["epoch"], history["train_loss"], label=name, **style)
            scores.plot(history["epoch"], validation_scores(history), **style)
        losses.set(title="Training loss, each network's own", xlabel="Epoch", yscale="log")
        losses.yaxis.set_major_formatter("{x:g}")
        losses.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        losses.minorticks_off()
        scores.set(title="The validation score that picks the epoch", xlabel="Epoch", ylim=(0, 1))
        for axes in (losses, scores):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        drawing.legend(loc="outside right upper")


def plot_panels(path: Path, panels: Mapping[str, Mapping[str, Array]]) -> None:
    """A few frames' input and each model's output: as a picture with the targets boxed, and in 3-D."""
    first = next(iter(panels.values()))
    frames = [key.removeprefix("input") for key in first if key.startswith("input")]
    shape = 2 * len(frames), 1 + len(panels)
    with figure(path, (1.7 * shape[1], 1.4 * shape[0]), layout=None) as drawing:
        grid = drawing.add_gridspec(
            *shape, left=0.005, right=0.995, bottom=0, top=0.965, wspace=0.04, hspace=0
        )
        for row, frame in enumerate(frames):
            maps = [
                ("Input", first[f"input{frame}"]),
                *((key, own[f"output{frame}"]) for key, own in panels.items()),
            ]
            for column, (name, values) in enumerate(maps):
                picture = drawing.add_subplot(grid[2 * row, column], title="" if row else name)
                # A frame has more pixels than its panel, and averaging them would hide a small target.
                shown = _peaks(values, 200) if column else values
                picture.imshow(shown, cmap="gray", extent=(0, values.shape[1], values.shape[0], 0))
                for x, y, w, h in first[f"boxes{frame}"]:
                    box = Rectangle(
                        (x - 6, y - 6), w + 12, h + 12, fill=False, color=COLOURS[4], linewidth=0.6
                    )
                    picture.add_patch(box)
                picture.set_axis_off()
                heights = _peaks(values, SURFACE_CELLS)[::-1]
                surface: Any = drawing.add_subplot(grid[2 * row + 1, column], projection="3d")
                x, y = np.meshgrid(*map(np.arange, heights.shape[::-1]))
                surface.plot_surface(x, y, heights, rstride=1, cstride=1, cmap="viridis", antialiased=False)
                surface.set_box_aspect(None, zoom=1.2)
                surface.set_axis_off()


def _peaks(values: Array, cells: int) -> Array:
    """The greatest value in each of at most `cells` blocks to a side."""
    step = -(-max(values.shape) // cells)
    for axis, side in enumerate(values.shape):
        values = np.maximum.reduceat(values, np.arange(0, side, step), axis)
    return values.astype(float)
