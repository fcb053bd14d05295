"""From a filter's contrast in grey levels to a confidence that ignores gain, offset and bit depth.

All filters share this step, so that what tells them apart in a comparison is their contrast.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dimspot.detections import Array
from dimspot.detectors.filters.tiled import Filter, box_mean, square

_BLOCK = 8
"""Clutter is measured in blocks of this side, in pixels."""
_BLOCKS = 7
"""A block's neighbourhood is this many blocks across."""
_RANK = 10
"""The block of this rank speaks for its neighbourhood: an edge roughens more blocks, a few targets fewer."""
_BACKGROUND = 13
"""The side of the mean that clutter is measured from."""
_MEDIAN_SQUARE = 0.455
"""The median of the square of a Gaussian of unit variance."""
_ROUNDING_POWER = 0.25
"""Rounding to whole grey steps hides noise below about half a step, whose square this is."""
_USUAL_EXTENT = 10
"""The sizes above suit a filter of this extent, in pixels, and grow in proportion for a wider one."""
_MOST_RAISED = 1.5
"""How far the whole frame's clutter may raise a patch, so that sky over rough ground stays sensitive."""


def score_and_confidence(
    method: Filter, image: Array, missing: Array | None, dark: bool, threads: int
) -> tuple[Array, Array]:
    """A filter's (H, W) score map, and its contrast in deviations of the nearby clutter.

    Args:
        method: The filter.
        image: (H, W) grey levels, with the gaps filled.
        missing: (H, W) booleans that mark the gaps, which count for nothing in the clutter, or None.
        dark: Whether targets are darker than their surroundings.
        threads: How many tiles are filtered at once.
    """
    zoom = max(round(method.extent / _USUAL_EXTENT), 1)
    step, block = _grey_step(image, missing), _BLOCK * zoom
    score, contrast, power = _with_outline(method, _BACKGROUND * zoom | 1, step).run(image, 3, dark, threads)
    if max(image.shape) < 3 * block:
        # A target could touch every block of so small a frame.
        power, block = np.median(power, keepdims=True) / _MEDIAN_SQUARE, max(image.shape)
    else:
        power = _ranked_clutter(_block_means(power, missing, block))
    deviation = np.sqrt(np.maximum(power, _ROUNDING_POWER / method.grain))
    # Mirroring turns a slope into a peak at the frame's corner.
    for flip in product((np.s_[:], np.s_[::-1]), repeat=2):
        corner = deviation[flip][:2, :2]
        np.maximum(
            corner, _slope(image[flip][: 3 * block, : 3 * block]) / step * method.extent / 8, out=corner
        )
    # A smooth patch of a cluttered frame still holds specks, so the whole frame has a third of the say.
    known = (
        None if missing is None or missing.all() else _block_means((~missing).astype(np.float32), None, block)
    )
    overall = np.sqrt(np.average(deviation**2, weights=known))
    deviation = np.clip((2 * deviation + overall) / 3, deviation, _MOST_RAISED * deviation)
    contrast *= cv2.resize(1 / step / deviation, None, fx=block, fy=block)[: image.shape[0], : image.shape[1]]
    return score, contrast


def _with_outline(method: Filter, background: int, step: float) -> Filter:
    """Three maps: the score, the contrast within targets' outlines, and the clutter in `step`s, squared."""
    wide, near = 2 * method.extent + 1, method.extent // 2 + 1

    def maps(tile: Array) -> Iterator[Array]:
        own = method.maps(tile)
        yield next(own)
        dip = box_mean(tile, background)
        dip -= tile if method.grain == 1 else box_mean(tile, method.grain)
        # A high-pass also answers on the bright side of edges and corners, which an opening leaves standing,
        contrast = cv2.morphologyEx(tile, cv2.MORPH_TOPHAT, square(wide))
        np.minimum(contrast, next(own), out=contrast)
        # and in a gap between dark spots, which is hardly above the mean around it.
        np.minimum(contrast, -2 * dip, out=contrast)
        # Closing joins the pieces into which noise breaks a target.
        contrast = cv2.morphologyEx(contrast, cv2.MORPH_CLOSE, square(3))
        # A target ends at half its peak. That also drops side lobes, and the bright ring around a dark spot.
        least = cv2.dilate(contrast, square(2 * near + 1))
        np.maximum(least, cv2.dilate(dip, square(wide)), out=least)
        least *= 0.5
        contrast *= contrast > least
        yield np.abs(contrast, out=contrast)
        dip *= 1 / step
        yield np.square(dip, out=dip)

    reach = max(method.reach, wide - 1, method.extent + background // 2) + 2 + near
    return replace(method, maps=maps, reach=reach)


def _slope(patch: Array) -> float:
    """The typical change per pixel down a patch plus that across it. A target in it does not count."""
    total = 0.0
    for values in (patch.astype(np.float64), patch.T.astype(np.float64)):
        if lag := len(values) // 3:
            # The median, but NumPy's own takes longer to start than a frame takes to filter.
            steps = np.sort(values[lag:] - values[:-lag], axis=None)
            total += abs(float(steps[len(steps) // 2] + steps[(len(steps) - 1) // 2]) / 2) / lag
    return total


def _block_means(values: Array, missing: Array | None, block: int) -> Array:
    """The mean of the known pixels in each block."""
    if missing is not None:
        share = _block_means((~missing).astype(np.float32), None, block)
        return _block_means(np.where(missing, 0, values), None, block) / np.maximum(share, 1 / block**2)
    below, beside = (-side % block for side in values.shape)
    if below or beside:
        values = cv2.copyMakeBorder(values, 0, below, 0, beside, cv2.BORDER_REFLECT)
    rows, columns = (side // block for side in values.shape)
    return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)


def _ranked_clutter(blocks: Array) -> Array:
    """For each block, the `_RANK`th largest around it, or the same share of the fewer at the frame's edge."""
    windows = sliding_window_view(np.pad(blocks, _BLOCKS // 2), (_BLOCKS, _BLOCKS))
    ranked = np.sort(windows.reshape(*blocks.shape, -1))
    counts = cv2.boxFilter(
        np.ones_like(blocks), -1, (_BLOCKS,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    # One target can touch four blocks.
    rank = np.clip(np.rint(counts * _RANK / _BLOCKS**2), 5, counts // 2 + 1).astype(int)
    return np.take_along_axis(ranked, -rank[..., None], axis=2)[..., 0]


def _grey_step(image: Array, missing: Array | None) -> float:
    """The least change of grey level that the frame can show, judged from a sample of its rows."""
    low, high = float(image.min()), float(image.max())
    rows = slice(None, None, len(image) // 32 + 1)
    steps = np.abs(np.diff(image[rows].astype(np.float64)))
    if missing is not None:  # A filled gap is smoother than the sensor can be.
        steps = steps[~(missing[rows, 1:] | missing[rows, :-1])]
    changes = steps[steps > 0]
    step, whole = float(changes.min(initial=np.inf)), image.dtype.kind != "f"
    if len(changes) <= steps.size / 20:
        # On a flat background the only changes may be the targets themselves.
        step = min(step, max((high - low) / 64, whole))
    rounding = 0 if whole else 4 * float(np.finfo(image.dtype).eps) * max(-low, high)
    return max(step, rounding, 1e-7 * (high - low), 1e-30)
