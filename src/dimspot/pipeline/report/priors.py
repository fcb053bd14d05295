"""The plot of prior boxes over the training boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dimspot.datasets.priors import MATCH_IOU, Grid
from dimspot.detections import Array
from dimspot.pipeline.report.figures import COLOURS, figure

LABELS = {"clustered": "Clustered", "ssd": "SSD's default"}
MOST_POINTS = 3000


def plot_priors(
    path: Path, sides: Array, grids: Mapping[str, Sequence[Grid]], matched: Mapping[str, float]
) -> None:
    """`sides` is (N, 2): the boxes' widths and heights in the network's input."""
    with figure(path, (7.2, 3.2)) as drawing:
        shapes, shares = drawing.subplots(1, 2, width_ratios=(2, 1))
        shown = sides[:: 1 + len(sides) // MOST_POINTS]
        shapes.scatter(*shown.T, s=8, color="#999999", alpha=0.4, linewidths=0, label="Training boxes")
        for (key, own), marker in zip(grids.items(), "Dx", strict=True):
            shapes.scatter(*np.vstack([cell for _, cell in own]).T, s=22, marker=marker, label=LABELS[key])
        shapes.set(title="Prior shapes", xlabel="Width in the input, pixels", ylabel="Height")
        shapes.set(xscale="log", yscale="log")
        shapes.minorticks_off()
        for axis in (shapes.xaxis, shapes.yaxis):
            axis.set_major_formatter("{x:g}")
        shapes.legend(fontsize=8)
        bars = shares.bar([LABELS[key] for key in matched], list(matched.values()), color=COLOURS[:2])
        shares.bar_label(bars, fmt="{:.1%}")
        shares.set(title=f"Boxes matched at IoU {MATCH_IOU}", ylim=(0, 1.1))
        shares.grid(visible=False, axis="x")
