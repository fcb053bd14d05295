"""The blobs of a score map at every threshold at once."""

from dataclasses import dataclass

import numpy as np

from dimspot.detections import Array


@dataclass(frozen=True, eq=False)
class BlobTree:
    """Each row is one 8-connected blob, which has this very shape at the levels `low` to `high` inclusive.

    A level is an index into the thresholds.
    """

    boxes: Array
    centres: Array
    peaks: Array
    low: Array
    high: Array
    floor: int
    """The lowest level that was explored."""


def blob_tree(scores: Array, thresholds: Array, budget: int) -> BlobTree:
    """Lower the threshold on (H, W) float `scores` until more than `budget` pixels would pass."""
    flat = scores.ravel()
    # In the map's own precision, which is how `scores >= threshold` compares.
    thresholds = thresholds.astype(flat.dtype)
    floor = 0
    if np.count_nonzero(flat >= thresholds[0]) > budget:
        floor = int(np.searchsorted(thresholds, np.partition(flat, -budget - 1)[-budget - 1], "right"))
    pixels = np.flatnonzero(flat >= thresholds[floor]) if floor < len(thresholds) else np.empty(0, int)
    pixels = pixels[np.argsort(-flat[pixels], kind="stable")]
    rows, columns = np.divmod(pixels, scores.shape[1])
    parent, first, area, *moments = _grow(rows, columns, _links(rows, columns, scores.shape))
    levels = np.searchsorted(thresholds, flat[pixels], "right") - 1
    low = np.where(parent < 0, floor, levels[parent] + 1)
    seen = low <= levels
    sums, start, stop = np.split(np.column_stack(moments)[seen].astype(np.float64), 3, axis=1)
    boxes = np.hstack([start, stop - start + 1])
    peaks = flat[pixels[first[seen]]].astype(np.float64)
    return BlobTree(boxes, sums / area[seen, None], peaks, low[seen], levels[seen], floor)


def _links(rows: Array, columns: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Pairs (pixel, an earlier neighbour), in order of the pixel, enough to connect every blob."""
    width, own = shape[1] + 2, np.arange(1, len(rows) + 1)
    at = (rows + 1) * width + columns + 1
    rank = np.zeros((shape[0] + 2) * width, np.int32)
    rank[at] = own
    # Clockwise from above, so that each diagonal lies between the two sides that touch it.
    ring = np.array([-width, 1 - width, 1, 1 + width, width, width - 1, -1, -1 - width])
    around = rank[at[:, None] + ring]
    earlier = (around > 0) & (around < own[:, None])
    sides = earlier[:, ::2]
    earlier[:, 1::2] &= ~(sides | np.roll(sides, -1, axis=1))
    return np.nonzero(earlier)[0], around[earlier] - 1


def _grow(rows: Array, columns: Array, links: tuple[Array, Array]) -> list[Array]:
    """Add pixels in order, by union-find. Pixel i stands for the blob that holds it just after it is added.

    Returns for each: the pixel that next enlarges the blob (or -1), its first pixel, its area, the sums of
    its x and y, and its least and greatest x and y.
    """
    count = len(rows)
    parent, area = [-1] * count, [1] * count
    root, first = list(range(count)), list(range(count))
    sum_x, left, right = (columns.tolist() for _ in range(3))
    sum_y, top, bottom = (rows.tolist() for _ in range(3))
    for new, old in zip(links[0].tolist(), links[1].tolist(), strict=True):
        while (above := root[old]) != old:
            root[old], old = new, above
        if old == new:
            continue
        root[old] = parent[old] = new
        area[new] += area[old]
        sum_x[new] += sum_x[old]
        sum_y[new] += sum_y[old]
        # Comparisons, because calls to min and max would double the time of this loop.
        if first[old] < first[new]:
            first[new] = first[old]
        if left[old] < left[new]:
            left[new] = left[old]
        if top[old] < top[new]:
            top[new] = top[old]
        if right[old] > right[new]:
            right[new] = right[old]
        if bottom[old] > bottom[new]:
            bottom[new] = bottom[old]
    return [np.array(column, int) for column in (parent, first, area, sum_x, sum_y, left, top, right, bottom)]
