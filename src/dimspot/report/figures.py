"""One look for every plot."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from dimspot.files import atomic

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.cycler(color=COLOURS),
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
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    # A `$` in a user's class name is not mathematics. So log axes need a plain formatter, such as "{x:g}".
    "text.parse_math": False,
}


@contextmanager
def figure(path: Path, size: tuple[float, float], layout: str | None = "constrained") -> Iterator[Figure]:
    """Yield a figure of `size` inches to draw on, then save it as a PNG whose bytes depend on it alone."""
    with mpl.rc_context(STYLE):
        drawing = Figure(figsize=size, dpi=130, layout=layout)  # type: ignore[arg-type]
        yield drawing
        with atomic(path) as draft:
            drawing.savefig(draft, metadata={"Software": None})
