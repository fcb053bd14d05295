"""Plots of detection theory."""

from collections.abc import Mapping
from pathlib import Path

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.pipeline.report.figures import figure


def plot_curves(
    path: Path, title: str, axes: tuple[str, str], curves: Mapping[str, tuple[Array, Array]], log: str = ""
) -> None:
    """`axes` names x and y, and `log` holds the letters of those that are logarithmic."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise DimspotError(f"{path}: a plot is saved as .png or .svg. Give it one of these suffixes.")
    with figure(path, (6, 4)) as drawing:
        plot = drawing.subplots()
        for label, (x, y) in curves.items():
            plot.plot(x, y, label=label)
        plot.set(title=title, xlabel=axes[0], ylabel=axes[1])
        for letter in log:
            plot.set(**{f"{letter}scale": "log"})
            axis = getattr(plot, f"{letter}axis")
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        plot.margins(x=0)
        plot.legend()
