"""Values that stand for "no data" in a frame of more than 8 bits, though its file does not say so."""

import cv2
import numpy as np

from dimspot.detections import Array

_MARKERS = (-99, -99.9, -99.99, -273.15, -999, -999.9, -999.99, -8888, -9999, -9999.9, -99999, -999999, 1e20)
"""Values that programs write for no data, and that no sensor measures by chance."""
_HUGE = 1e30
"""From here on lie the limits of float32 and float64, and netCDF's fill value."""
_LIMITS = (0, -1, 9999, 32767, -32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1)
"""Values that mean either no data, or a sensor at the end of its range."""
_FAR_BELOW, _FAR_ABOVE = 1e3, 1e5
"""Any value this many usual spans from the scene is treated as a limit. No 16-bit sensor has that range."""
_MOST_VALUES = 3
"""How many different sentinels are looked for, at each end of the range."""
_LARGEST_TARGET = 32
"""A blob at a limit is a target only if its sides are within this many pixels."""
_MOST_POINTS = 8
"""More lone pixels at the upper limit than this are defects of the sensor."""
_HEADROOM = 4
"""A possible target at a limit is brought to within this many spans of the scene."""


def usual_levels(values: Array) -> tuple[float, float, float]:
    """The tenth, fiftieth and ninetieth centiles of a few hundred of `values`, which has 1 or 2 axes."""
    # An odd stride, so that the sample of a flattened frame does not stay in one column.
    strides = (side // (20 if values.ndim == 2 else 400) | 1 for side in values.shape)
    sample = np.sort(values[tuple(slice(None, None, stride) for stride in strides)], axis=None)
    return (
        float(sample[len(sample) // 10]),
        float(sample[len(sample) // 2]),
        float(sample[-1 - len(sample) // 10]),
    )


def find_sentinels(cube: Array, gaps: Array | None) -> tuple[Array, Array | None]:
    """Find the sentinels that lie further from the rest of a frame than the rest is wide.

    A small blob at a sensor's limit may be a saturated target, so it is no gap. It is brought nearer to the
    scene, where it still outshines all else but sets no detector's scale.

    Args:
        cube: (H, W, bands).
        gaps: (H, W, bands) booleans that mark what is already known to be missing, or None.

    Returns:
        The frame, which is a copy if it was changed, and `gaps` with the sentinels added.
    """
    suspects, rest = _split_extremes(cube.reshape(-1) if gaps is None else cube[~gaps])
    if not suspects or not rest.size:
        return cube, gaps
    low, high = float(rest.min()), float(rest.max())
    # A bright target says nothing of how dark the scene can be.
    bulk = usual_levels(rest)[2] - low
    for value in suspects:
        dark = float(value) < low
        if not (low - float(value) > bulk if dark else float(value) - high > high - low):
            continue
        found = cube == value
        if _is_marker(value):
            if abs(float(value)) >= _HUGE and abs(float(value)) < 1e6 * max(-low, high):
                continue  # The whole frame is in huge units.
        elif rest.size < cube.size / 5 or _has_islands(found if gaps is None else found | gaps):
            continue  # The limit is the background, as in a black sky.
        else:
            found &= ~found.all(axis=(0, 1))  # An empty band is flat, which does no harm.
            targets = found & _could_be_targets(found.any(axis=2), dark, high > low)[..., None]
            found &= ~targets
            level = low - _HEADROOM * (high - low) if dark else high + _HEADROOM * (high - low)
            if high > low and abs(level - low) < abs(float(value) - low) and targets.any():
                cube = np.where(targets, cube.dtype.type(level), cube)
        if found.any():
            gaps = found if gaps is None else gaps | found
    return cube, gaps


def _split_extremes(values: Array) -> tuple[list[np.generic], Array]:
    """The least and greatest of (N,) values that could be sentinels, and all the other values."""
    suspects: list[np.generic] = []
    if not values.size:
        return suspects, values
    low, _, high = usual_levels(values)
    span = high - low or np.inf
    for extreme in (np.min, np.max):
        for _ in range(_MOST_VALUES):
            value = extreme(values)
            usual = low - _FAR_BELOW * span < float(value) < high + _FAR_ABOVE * span
            if usual and not _is_marker(value) and float(value) not in _LIMITS:
                break
            suspects.append(value)
            if not (values := values[values != value]).size:
                return suspects, values
    return suspects, values


def _is_marker(value: np.generic) -> bool:
    number = float(value)
    return abs(number) >= _HUGE or any(abs(number / marker - 1) < 1e-7 for marker in _MARKERS)


def _has_islands(gaps: Array) -> bool:
    """Whether (H, W, bands) gaps would surround something as small as a target."""
    scene = ~gaps.all(axis=2)
    areas = cv2.connectedComponentsWithStats(scene.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return bool(len(areas) > 1 and areas.min() < min(_LARGEST_TARGET**2, areas.max() / 10))


def _could_be_targets(found: Array, dark: bool, noisy: bool) -> Array:
    """Which of the (H, W) pixels at a limit lie in blobs that have the size of a target."""
    _, blobs, sizes, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    possible = sizes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) <= min(
        _LARGEST_TARGET, min(found.shape) / 2
    )
    lone = sizes[:, cv2.CC_STAT_AREA] == 1
    if noisy and (dark or np.count_nonzero(lone) > _MOST_POINTS):
        possible &= ~lone
    # A blob in a corner is where a mosaic or a rotation left nothing.
    possible[blobs[[0, 0, -1, -1], [0, -1, 0, -1]]] = False
    return possible[blobs]
