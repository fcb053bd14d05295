"""Parts of a frame that their shape gives away: telemetry, overscan, blank lines, bars and black corners.

Each test starts with a few samples, so a clean frame is never read whole. A strip or a corner that is
large enough to hold a target is taken only where it holds none.
"""

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.pixels.sentinels import usual_levels

_LEAST_SIDE = 32
"""In a smaller frame, a target can be as large as a border."""
_THIN = 4
"""Telemetry takes at most this many lines."""
_THICKEST = 64
"""Overscan takes at most this many lines, and at most an eighth of the frame."""
_SAMPLES = 15
"""The places along each side at which steps between lines are measured."""
_ABRUPT = 8
"""The step at a border is this many times those inside it. Optics blur the edges of a scene more."""
_BLACK = 16
"""The lightest black of 8-bit video, and the least step between integers that counts as a border."""
_LEAST_WORDS = 6
"""Fewer wild pixels in an outer line could be a target, and not a counter or a timestamp."""
_NOISE = 5.5
"""Noise in a strip stays within this many deviations."""
_RINGING = 8
"""A codec's ripples reach this many pixels from an edge, which is the side of its blocks."""


def find_borders(cube: Array) -> Array | None:
    """(H, W) booleans that mark the borders of an (H, W, bands) frame, or None where it has none."""
    if min(cube.shape[:2]) < _LEAST_SIDE:
        return None
    borders = np.zeros(cube.shape[:2], bool)
    found = False
    with np.errstate(invalid="ignore", over="ignore"):  # NaN fails each test, and is a gap in any case.
        for marks, *depths in zip(_sides(borders), _strip_depths(cube), _counter_depths(cube), strict=True):
            if any(depths):
                marks[: max(depths)] = found = True
        for lines, marks in ((cube, borders), (cube.swapaxes(0, 1), borders.T)):
            if (blank := _blank_lines(lines)) is not None:
                marks[blank] = found = True
        if (surround := _black_surround(cube, borders)) is not None:
            return borders | surround
    return borders if found else None


def _sides(frame: Array) -> tuple[Array, ...]:
    """Views of the frame whose first line is its top, bottom, left and right."""
    across = frame.swapaxes(0, 1)
    return frame, frame[::-1], across, across[::-1]


def _strip_depths(cube: Array) -> list[int]:
    """For each side, how many lines lie outside a step that runs its whole length."""
    reach = min(_THICKEST, min(cube.shape[:2]) // 8)
    sides = _sides(cube[..., cube.shape[2] // 2])
    lines = np.array(
        [side[: reach + 5, :: side.shape[1] // _SAMPLES][:, :_SAMPLES] for side in sides], np.float64
    )
    # The lower third, so that a step must run along most of the side.
    steps = np.sort(np.abs(lines[:, 1:] - lines[:, :-1]))
    outer, usual = steps[:, :reach, _SAMPLES // 3], steps[..., 2 * _SAMPLES // 3]
    inner = sum(usual[:, ahead : reach + ahead] for ahead in (2, 3, 4)) / 3
    # A smooth sky changes by one grey level at a time, with no steps at all in between.
    grey_level = steps.min(where=steps > 0, initial=np.inf)
    least = np.maximum(_ABRUPT * np.maximum(inner, grey_level), _BLACK * (cube.dtype.kind != "f"))
    depths = [0] * len(sides)
    for at, line in np.argwhere(outer > least).tolist():
        low, _, high = usual_levels(lines[at, line + 2 :])
        if outer[at, line] > (high - low) / _ABRUPT and (
            line < _THIN or _is_empty(_sides(cube)[at][: line + 1], low)
        ):
            depths[at] = line + 1
    return depths


def _is_empty(strip: Array, darkest: float) -> bool:
    """Whether a strip is of one value, or is overscan: deep, darker than the scene, and nothing but noise."""
    if (strip == strip[0, 0]).all():
        return True
    # The median takes out hot pixels and cosmic rays, which overscan has too.
    plane = cv2.medianBlur(np.ascontiguousarray(strip.mean(axis=2, dtype=np.float32)), 3)[1:-1, 1:-1]
    if strip.itemsize == 1 or not plane.max() < darkest:
        return False
    return bool(plane.max() - plane.mean() <= _NOISE * max(plane.std(), strip.dtype.kind != "f"))


def _counter_depths(cube: Array) -> list[int]:
    """For each side, how many lines hold a few words of telemetry, far outside a deep frame's scene."""
    depths = [0] * 4
    if cube.itemsize == 1:
        return depths
    low, middle, high = usual_levels(cube[..., 0])
    for at, side in enumerate(_sides(cube[..., 0]) if high > low else ()):
        lines = side[: _THIN + 1].astype(np.float64) - middle
        wild = np.abs(lines[:-1]) > _ABRUPT * np.maximum(np.abs(lines[1:]), high - low)
        for line in np.flatnonzero(wild.sum(axis=1) >= _LEAST_WORDS).tolist():
            words = lines[line, wild[line]]
            # A bright target at the edge is level, or rises and falls once.
            if words.min() < 0 or words.min() / 4 < np.ptp(words) < np.abs(np.diff(words)).sum() / 2:
                depths[at] = line + 1
    return depths


def _blank_lines(lines: Array) -> Array | None:
    """Which of (lines, length, bands) are all zeros, and end abruptly at lines that are not."""
    ends = (lines[:, 0, 0] == 0) & (lines[:, -1, 0] == 0)
    if not ends.any():
        return None
    blank = ends & ~lines[:, :: lines.shape[1] // _SAMPLES].any(axis=(1, 2))
    if not blank.any() or np.count_nonzero(~blank) < _LEAST_SIDE:
        return None
    beside = ~blank & (np.convolve(blank, [1, 1, 1], "same") > 0)
    lit = _lit(lines[beside], 0, _BLACK * (lines.itemsize == 1))
    return blank if lit.mean(axis=1).min() > 0.75 and not lines[blank].any() else None


def _lit(cube: Array, black: float, tolerance: int) -> Array:
    """Where any band differs from `black`, or in 8 bits is more than `tolerance` above it."""
    lit = cube > black + tolerance if cube.dtype == np.uint8 else cube != black
    return np.logical_or.reduce(list(np.moveaxis(lit, 2, 0)))


def _black_surround(cube: Array, known: Array) -> Array | None:
    """The black outside a convex picture, as letterboxing, a round field stop or a rotation leave it.

    A black sky is no such thing: the hull of its stars, or of a skyline, runs through black. `known` marks
    the borders that were found already.
    """
    shallow = cube.dtype == np.uint8
    black = np.abs(cube[:: len(cube) - 1, :: cube.shape[1] - 1]).max(axis=2).min()
    if not black <= _BLACK * shallow:
        return None
    edge = np.concatenate(
        [side[0][~marks[0]] for side, marks in zip(_sides(cube), _sides(known), strict=True)]
    )
    if np.count_nonzero(~_lit(edge[None], black, 0)) < _LEAST_SIDE / 2:
        return None
    small = np.ascontiguousarray(cube[::_RINGING, ::_RINGING])
    for tolerance in (0, _BLACK)[: 1 + shallow]:  # A lossy codec leaves ripples in the black.
        # A thumbnail rejects a night sky or dark ground at little cost.
        hull = _hull(_lit(small, black, tolerance), 0)
        if hull is None or (_lit(small, black, 0) & (_grown(hull, 3) == 0)).any():
            continue
        lit = _lit(cube, black, tolerance)
        if (hull := _hull(lit, _LEAST_SIDE**2)) is None or hull.size - cv2.countNonZero(hull) < _LEAST_SIDE:
            continue
        if _ends_abruptly(cube, hull, black, tolerance) and (
            not tolerance or _only_ripples(cube, hull, black)
        ):
            return (_grown(hull, -1) == 0) & ~lit
    return None


def _grown(hull: Array, pixels: int) -> Array:
    """A mask of 0 and 1, wider by `pixels` on each side, or narrower where that is negative."""
    return (cv2.dilate if pixels > 0 else cv2.erode)(hull, np.ones((2 * abs(pixels) + 1,) * 2, np.uint8))


def _ring(hull: Array, depth: int) -> Array:
    """The flat indices of the pixels that lie `depth` inside a hull. The frame's edge is no part of it."""
    return np.flatnonzero(_grown(hull, -depth) > _grown(hull, -depth - 1))


def _ends_abruptly(cube: Array, hull: Array, black: float, tolerance: int) -> bool:
    """Whether the picture is as bright at its rim as further in, and so does not fade to black."""
    places = (np.unravel_index(_ring(hull, depth), hull.shape) for depth in (1, _RINGING))
    rim, within = (np.abs(cube[place], dtype=np.float64).max(axis=1) - black for place in places)
    return bool(len(within) and np.mean(rim > tolerance) > 0.8 and np.median(rim) > 0.7 * np.median(within))


def _only_ripples(cube: Array, hull: Array, black: float) -> bool:
    """Whether the faint marks outside the picture run along its rim, as a dim target would not."""
    marks = _lit(cube, black, 0) & (hull == 0)
    far = marks & (_grown(hull, 2 * _RINGING) == 0)
    return bool(np.count_nonzero(marks) > len(_ring(hull, 0)) / 2 and not far.any())


def _hull(lit: Array, least_area: int) -> Array | None:
    """The convex hull of the lit pixels as 0 and 1, if they fill most of it and a good part of the frame."""
    count = np.count_nonzero(lit)
    if count < max(lit.size / 5, least_area):
        return None
    rows = np.flatnonzero(lit.any(axis=1))
    first, last = lit.argmax(axis=1)[rows], lit.shape[1] - 1 - lit[:, ::-1].argmax(axis=1)[rows]
    corners = cv2.convexHull(np.column_stack([np.r_[first, last], np.r_[rows, rows]]).astype(np.int32))
    hull = cv2.fillConvexPoly(np.zeros(lit.shape, np.uint8), corners, 1)
    return hull if count > 0.8 * cv2.countNonZero(hull) else None
