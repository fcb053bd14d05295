"""Fit prior boxes to a data set's training boxes, and compare them with SSD's."""

from dataclasses import asdict

import numpy as np

from dimspot.datasets.priors import FILE, FORMAT, Priors, matched_share, ssd_grids
from dimspot.datasets.settings import PriorSettings
from dimspot.datasets.subset import open_subsets
from dimspot.io import layout
from dimspot.io.files import atomic, write_json
from dimspot.io.progress import track
from dimspot.pipeline.params import Params
from dimspot.pipeline.report.priors import plot_priors


def run(params: Params, name: str) -> None:
    settings = params.priors.get(name, PriorSettings())
    frames = [frame for frame in open_subsets(name)["train"].frames if frame.boxes]
    with atomic(layout.priors(name)) as folder:
        if not frames:  # A built-in detector needs none, and a network's training says what is missing.
            write_json(folder / FILE, {"format": FORMAT, "boxes": 0})
            return
        boxes = np.vstack([frame.relative_boxes for frame in frames])
        priors, pixels = Priors.fit(boxes, settings.clusters), boxes * settings.size
        grids = {"clustered": priors.grids(settings.size), "ssd": ssd_grids(settings.size)}
        matched = {key: round(matched_share(pixels, grids[key]), 4) for key in track(grids, f"priors {name}")}
        write_json(
            folder / FILE, {"format": FORMAT, "boxes": len(boxes), **asdict(priors), "matched": matched}
        )
        plot_priors(folder / "priors.png", pixels[:, 2:], grids, matched)
