"""Pictures on which a 3-pixel target can be seen."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dimspot.detections import DEFAULT_CLASS, Array, Detections
from dimspot.pixels import as_frame, grey
from dimspot.pixels.missing import fill_missing

Limits = tuple[float, float]

_COLOURS = [(255, 210, 0), (0, 220, 255), (255, 90, 200), (90, 255, 90), (255, 130, 40), (170, 150, 255)]
_BLACK = (0, 0, 0)
_LEAST_INSET, _LEAST_REACH = 96, 8
"""An inset's least side, and the least distance from a target that it shows, in pixels."""
_DRIFT = 0.05
"""The share of the way by which black and white follow the scene in each frame."""


def draw(
    image: ArrayLike, found: Detections, tracks: Array | None = None, limits: Limits | None = None
) -> Array:
    """An 8-bit RGB picture of `image` with a ring round each target, and the best few magnified on its right.

    The insets stand beside the frame, so they hide nothing and the frame's pixels keep their coordinates.

    Args:
        image: An (H, W) or (H, W, bands) frame of any type.
        found: Its N targets.
        tracks: (N,) the numbers to show. By default, these are the detections' own tracks, or their ranks.
        limits: The values that are shown as black and white.

    Returns:
        (H, W + the insets' side, 3), with more rows if the frame is lower than one inset.
    """
    frame = _showable(image)
    height, width = frame.shape[:2]
    side = max(height // 4, _LEAST_INSET)
    picture = np.zeros((max(height, side), width + side, 3), np.uint8)
    picture[:height, :width] = as_picture(frame, limits)

    ranked = np.argsort(-found.scores, kind="stable")
    tracks = found.tracks if tracks is None else tracks
    numbers = np.argsort(ranked) + 1 if tracks is None else tracks
    best = ranked[: len(picture) // side]
    line = max(round(max(height, width) / 800), 1)
    radii = np.hypot(*found.boxes[:, 2:].T) / 2 + 6 * line
    for (x, y), radius, number in zip(found.centres, radii, numbers, strict=True):
        for colour, thickness in ((_BLACK, line + 2), (_colour(number), line)):
            cv2.circle(picture, (round(x), round(y)), round(radius), colour, thickness, cv2.LINE_AA)
    picture[:, width:] = 0

    # In order of number, so that a track's inset keeps its place while scores change.
    for slot, at in enumerate(best[np.argsort(numbers[best])]):
        (x, y), number, name = found.centres[at], numbers[at], found.classes[at]
        left = (
            x + radii[at] + 3
            if x + radii[at] + 30 * line < width
            else x - radii[at] - 9 * line * len(str(number))
        )
        _write(picture, str(number), (round(left), max(round(y), 12 * line)), 0.4 * line, _colour(number))
        inset = resized(
            cutout(frame, found.centres[at], max(round(found.boxes[at, 2:].max()), _LEAST_REACH)), side
        )
        cv2.rectangle(inset, (0, 0), (side - 1, side - 1), _colour(number), line)
        scale = max(side / 380, 0.36)
        _write(inset, f"{number}: {found.scores[at]:.3g}", (4, round(34 * scale)), scale, _colour(number))
        if name != DEFAULT_CLASS:
            _write(inset, str(name), (4, side - round(14 * scale)), scale, _colour(number))
        picture[slot * side : (slot + 1) * side, width:] = inset
    return picture


def steady_limits(image: ArrayLike, earlier: Limits | None = None) -> Limits:
    """The values to show as black and white. They leave `earlier` slowly, or video would flicker."""
    frame = _showable(image)
    step = max(round(np.sqrt(frame.size / 50_000)), 1)
    low, middle, high = np.percentile(frame[::step, ::step], [0.2, 50, 99.8])
    if low == high:
        low, high = frame.min(), frame.max()
    # Past a cut, the old limits would show half of the frame or more as plain black or white.
    if earlier is None or not earlier[0] <= middle <= earlier[1] or earlier[0] == earlier[1]:
        return float(low), float(high)
    return earlier[0] + _DRIFT * (float(low) - earlier[0]), earlier[1] + _DRIFT * (float(high) - earlier[1])


def _showable(image: ArrayLike) -> Array:
    frame, _ = fill_missing(as_frame(image))
    return frame if frame.shape[2:] == (3,) else grey(frame)


def _stretch(frame: Array, limits: Limits) -> Array:
    low, high = limits
    levels = np.subtract(frame, low, dtype=np.result_type(frame.dtype, np.float32)) / (high - low or 1)
    return (np.clip(levels, 0, 1) * 255 + 0.5).astype(np.uint8)


def cutout(frame: Array, centre: Array, reach: int) -> Array:
    """The pixels within `reach` of `centre` (x, y), as an 8-bit RGB square at their own full contrast."""
    x, y = (min(max(round(at), 0), side - 1) for at, side in zip(centre, frame.shape[1::-1], strict=True))
    top, left = max(y - reach, 0), max(x - reach, 0)
    crop = _showable(frame[top : y + reach + 1, left : x + reach + 1])
    square = np.zeros((2 * reach + 1, 2 * reach + 1, 3), np.uint8)
    inside = square[top - y + reach :, left - x + reach :][: crop.shape[0], : crop.shape[1]]
    inside[:] = _rgb(_stretch(crop, (float(crop.min()), float(crop.max()))))
    return square


def resized(square: Array, side: int) -> Array:
    """A cutout at (side, side). When it is magnified, its pixels stay sharp."""
    method = cv2.INTER_NEAREST_EXACT if side >= len(square) else cv2.INTER_AREA
    return cv2.resize(square, (side, side), interpolation=method)


def as_picture(image: ArrayLike, limits: Limits | None = None) -> Array:
    """Any frame as (H, W, 3) 8-bit RGB. `limits` are the values shown as black and white."""
    frame = _showable(image)
    plain = frame.dtype == np.uint8 and limits is None
    return _rgb(frame if plain else _stretch(frame, limits or steady_limits(frame)))


def _rgb(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _colour(number: int) -> tuple[int, int, int]:
    return _COLOURS[(number - 1) % len(_COLOURS)]


def _write(picture: Array, text: str, corner: tuple[int, int], scale: float, colour: tuple[int, ...]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = corner
    picture[max(y - height, 0) : max(y + 3, 0), max(x - 1, 0) : max(x + width + 1, 0)] //= 4
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
