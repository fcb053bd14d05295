"""Measuring a residue against what is usual at each place, so that one threshold serves everywhere."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detectors.mover.planes import Plane, deviation, moved, sample

CELL = 4
"""The side of the squares in which the noise is measured, before the median of 5 by 5 of them is taken."""
RESTLESS_FROM = 1.5
"""Groups that stray from the scene by this multiple of their noise show trees, water or twinkling."""
RESTLESS_WEIGHT = 1.5
"""Such clutter lasts for several frames, and so adds up faster than noise of its size."""
CODEC_BLOCKS = 2.5
"""Where a codec has left no noise at all, its blocks are so many times the least noise."""
TAIL = 2.4
"""A little over the deviations within which 98% of Gaussian noise lies."""
DOUBT = 0.25
"""The share by which one frame's noise, measured over 20 pixels, may be off by chance."""
OVER_OPENING = 2
"""How many times noisier than its surroundings a small place may be taken to be."""


def whitened(
    planes: Sequence[Plane], rests: Sequence[Array], pose: Array, scene: Array, spread: Array
) -> Iterator[Plane]:
    """The `planes` of a group, with their (H, W) residues `rests` in deviations as their values.

    `scene` is the (H, W) background and `spread` the groups' median distance from it, seen from `pose`.
    """
    levels = [
        max(deviation(rest), plane.least_noise, 1e-15) for plane, rest in zip(planes, rests, strict=True)
    ]
    spread = cv2.GaussianBlur(1.4826 * spread, None, 1.5)
    restless = RESTLESS_WEIGHT**2 * np.maximum(
        spread**2 - (RESTLESS_FROM * _usual(spread, spread > 0)) ** 2, 0
    )
    edges = cv2.GaussianBlur(cv2.patchNaNs(scene**2, 0), None, 1.5)
    variances = []
    for plane, rest, level in zip(planes, rests, levels, strict=True):
        _remove_stripes(rest, level)
        own_edges, clutter = (
            moved(each, pose, plane.pose, cv2.INTER_NEAREST, 0) for each in (edges, restless)
        )
        variances.append(level**2 + np.maximum(clutter, _edge_share(rest, level**2, own_edges) * own_edges))
    local = _local_variance([rest / cv2.sqrt(each) for rest, each in zip(rests, variances, strict=True)])
    for plane, rest, level, variance in zip(planes, rests, levels, variances, strict=True):
        noise = cv2.sqrt(variance * local)
        if plane.least_noise:  # The less noise is left, the more a codec has taken, and the worse its blocks.
            noise = np.maximum(noise, CODEC_BLOCKS * plane.least_noise - (CODEC_BLOCKS - 1) * noise)
        yield replace(plane, values=rest / noise, missing=None, weight=1 / level)


def _remove_stripes(rest: Array, level: float) -> None:
    """Whole rows and columns of a sensor flicker together."""
    known = rest != 0
    for lines, axis in ((rest[:: len(rest) // 15 + 1], 0), (rest[:, :: rest.shape[1] // 15 + 1], 1)):
        known &= np.abs(np.median(lines, axis=axis, keepdims=True)) < 2.5 * level
        rest -= cv2.reduce(np.clip(rest, -3 * level, 3 * level), axis, cv2.REDUCE_AVG)
        rest *= known


def _usual(sizes: Array, counts: Array) -> Array:
    """(H, W) the usual ratio of `sizes` to `counts` around each pixel. A small target does not raise it."""
    cells = [max(side // CELL, 1) for side in sizes.shape[::-1]]
    small, known = (
        cv2.resize(np.float32(each), cells, interpolation=cv2.INTER_AREA) for each in (sizes, counts)
    )
    enough = known > 0.25 * known.max()
    ratios = np.divide(small, known, out=np.full_like(small, small.sum() / max(known.sum(), 1)), where=enough)
    near = cv2.blur(cv2.medianBlur(ratios, 5), (3, 3))
    # A bright target with its ring may fill the median's square, but not a square twice as wide.
    near = np.minimum(
        near, OVER_OPENING * cv2.morphologyEx(near, cv2.MORPH_OPEN, np.ones((11, 11), np.uint8))
    )
    # The near measure is uncertain by itself, so it counts only as far as it clearly differs from a wide one.
    doubt = DOUBT / max(float(known.max()), 1) ** 0.5
    return cv2.resize(
        np.clip(cv2.blur(near, (15, 15)), near * (1 - doubt), near * (1 + doubt)), sizes.shape[::-1]
    )


def _local_variance(rests: Sequence[Array]) -> Array:
    """(H, W) the variance of a group's residues around each pixel."""
    sizes, counts = (
        reduce(np.add, map(np.abs, rests)),
        reduce(np.add, ((rest != 0).view(np.uint8) for rest in rests)),
    )
    variance = _usual(sizes, counts) ** 2 + 1e-6
    squares = np.concatenate([(sample(rest) ** 2 / sample(variance))[sample(rest) != 0] for rest in rests])
    if not squares.size:
        return variance
    # Thresholds lie far out in the tail, so a tail that is longer than a Gaussian's sets the scale.
    return variance * np.float32(max(np.minimum(squares, 16).mean(), np.quantile(squares, 0.98) / TAIL**2))


def _edge_share(rest: Array, noise: float, edges: Array) -> float:
    """The share of the scene's energy that is left in the residue, by errors of alignment and of sampling."""
    rest, edges = sample(rest), sample(edges)
    strong = edges > max(16 * noise, np.quantile(edges, 0.9))
    if np.count_nonzero(strong) < 10:
        return 0.0
    return max(float(np.minimum((rest**2 - noise)[strong] / edges[strong], 0.1).mean()), 0.0)
