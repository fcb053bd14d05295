"""One look for every plot."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from dimspot.io.files import atomic

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.edgecolor": "#8a929c",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.size": 9,
    "grid.color": "#e6e9ed",
    "legend.edgecolor": "none",
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",
    "svg.hashsalt": "dimspot",
    # A `$` in a user's class name is not mathematics. So log axes need a plain formatter, such as "{x:g}".
    "text.parse_math": False,
}


@contextmanager
def figure(path: Path, size: tuple[float, float], layout: str | None = "constrained") -> Iterator[Figure]:
    """Yield a figure of `size` inches to draw on, then save it as PNG or SVG, the same bytes each time."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # The report shows SVG, whose text the browser draws with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        drawing = Figure(figsize=size, dpi=130, layout=layout)  # type: ignore[arg-type]
        yield drawing
        with atomic(path) as draft:
            unset = ("Creator", "Date", "Format", "Type") if path.suffix == ".svg" else ("Software",)
            drawing.savefig(draft, metadata=dict.fromkeys(unset))
