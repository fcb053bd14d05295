"""Prior boxes for STI, fitted to the training boxes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError

FILE, FORMAT = "priors.json", 1
STRIDES = (4, 8, 16, 16, 32, 64)
"""Of STI's six detection maps, in input pixels."""
SIZE_STEP = 1.5
"""The greatest ratio between neighbouring prior sizes."""
MATCH_IOU = 0.5

Grid = tuple[float, Array]
"""A map's stride, and the (A, 2) widths and heights of the priors in each of its cells, in input pixels."""


@dataclass(frozen=True)
class Priors:
    ratios: list[float]
    """Width over height, in the square input."""
    scales: list[float]
    """The square root of box area over image area, smallest first."""

    @classmethod
    def fit(cls, boxes: Array, clusters: int) -> "Priors":
        """From (N, 4) boxes as shares of their images' sides."""
        ratios = k_medoids(boxes[:, 2] / boxes[:, 3], clusters)
        # A stray label would stretch the range, and every size costs time at every position.
        low, high = np.quantile(np.sqrt(boxes[:, 2] * boxes[:, 3]), [0.01, 0.99])
        scales = np.geomspace(low, high, 1 + int(np.ceil(np.log(high / low) / np.log(SIZE_STEP))))
        return cls(ratios.round(4).tolist(), scales.round(6).tolist())

    @classmethod
    def read(cls, folder: Path) -> "Priors":
        if not (folder / FILE).is_file():
            raise DimspotError(f"{folder} holds no priors. Run `dimspot priors {folder.name}`.")
        stored = json.loads((folder / FILE).read_text())
        return cls(stored["ratios"], stored["scales"])

    def grids(self, size: int) -> list[Grid]:
        """The six maps' priors for a square input of side `size`.

        A size goes to the coarsest map with three cells to its side; on a coarser one, most targets would
        fall between priors. A map left with none takes the greatest size.
        """
        sides = np.array(self.scales) * size
        home = np.array([max((s for s in STRIDES if 3 * s <= side), default=STRIDES[0]) for side in sides])
        own = [sides[home == stride] for stride in STRIDES]
        return [
            (stride, _shapes(mine if len(mine) else sides[-1:], self.ratios))
            for stride, mine in zip(STRIDES, own, strict=True)
        ]


def ssd_grids(size: int) -> list[Grid]:
    """SSD300's default priors. Its last two maps have three cells and one to a side."""
    sides = np.array([0.1, *np.linspace(0.2, 0.9, 5), 1.075]) * size
    grids = []
    for k, stride in enumerate((8, 16, 32, 64, size / 3, size)):
        ratios = [1, 2, 1 / 2, *([3, 1 / 3] if 1 <= k <= 3 else [])]
        between = _shapes(np.sqrt(sides[k : k + 1] * sides[k + 1]), [1])
        grids.append((stride, np.vstack([_shapes(sides[k : k + 1], ratios), between])))
    return grids


def _shapes(sides: Array, ratios: Sequence[float]) -> Array:
    return np.array([(side * np.sqrt(ratio), side / np.sqrt(ratio)) for side in sides for ratio in ratios])


def prior_boxes(grids: Sequence[Grid], height: int, width: int) -> Array:
    """(P, 4) centre x, centre y, w, h of every prior of an input, in the order of map, row, column, shape."""
    parts = []
    for stride, shapes in grids:
        # Half a pixel short, lest rounding add a cell where a fractional stride divides the side.
        columns, rows = np.meshgrid(*(np.arange(0, side - 0.5, stride) for side in (width, height)))
        centres = np.column_stack([columns.ravel(), rows.ravel()]) + stride / 2
        parts.append(np.hstack([centres.repeat(len(shapes), axis=0), np.tile(shapes, (len(centres), 1))]))
    return np.vstack(parts).astype(np.float32)


def matched_share(boxes: Array, grids: Sequence[Grid]) -> float:
    """The share of (N, 4) boxes, in input pixels, that some prior overlaps by MATCH_IOU."""
    sides, best = boxes[:, 2:], np.zeros(len(boxes))
    for stride, shapes in grids:
        # Of all priors of one shape, the one with the nearest centre overlaps most.
        apart = np.abs((boxes[:, :2] + sides / 2) % stride - stride / 2)
        for shape in shapes:
            shared = np.clip((sides + shape) / 2 - apart, 0, np.minimum(sides, shape)).prod(axis=1)
            best = np.maximum(best, shared / (sides.prod(axis=1) + shape.prod() - shared))
    return float(np.mean(best >= MATCH_IOU))


def k_medoids(values: Array, clusters: int) -> Array:
    """The members of `values` with the least total distance to the rest.

    On a line, clusters are runs of the sorted values, so dynamic programming finds the true optimum. More
    than 1,000 values are first thinned to 1,000 evenly spaced quantiles.
    """
    x = np.sort(values)[np.linspace(0, len(values) - 1, min(len(values), 1000)).round().astype(int)]
    total = np.concatenate([[0], x.cumsum()])
    start, stop = np.ogrid[: len(x) + 1, : len(x) + 1]
    medoid = np.clip((start + stop - 1) // 2, 0, len(x) - 1)
    cost = total[start] + total[stop] - 2 * total[medoid] + x[medoid] * (2 * medoid - start - stop)
    cost = np.where(stop > start, cost, np.inf)

    best, cuts = cost[0], [np.zeros(len(x) + 1, int)]
    for _ in range(min(clusters, len(np.unique(x))) - 1):
        options = best[:, None] + cost
        best = options.min(axis=0)
        cuts.append(options.argmin(axis=0))
    medoids, end = [], len(x)
    for cut in reversed(cuts):
        medoids.append(x[medoid[cut[end], end]])
        end = cut[end]
    return np.array(medoids[::-1])
