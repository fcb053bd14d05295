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
_LEAST_INSET = 96


def draw(
    image: ArrayLike, found: Detections, tracks: Array | None = None, limits: Limits | None = None
) -> Array:
    """An 8-bit RGB picture of `image` with a ring round each target, and the best few magnified on its right.

    The insets stand beside the frame, so they hide nothing and the frame's pixels keep their coordinates.
    Targets are numbered by `tracks` (N,), or else by rank. `limits` are the values shown as black and white.
    """
    frame = _showable(image)
    height, width = frame.shape[:2]
    side = max(height // 4, _LEAST_INSET)
    picture = np.zeros((max(height, side), width + side, 3), np.uint8)
    plain = frame.dtype == np.uint8 and limits is None
    picture[:height, :width] = _rgb(frame if plain else _stretch(frame, limits or steady_limits(frame)))

    ranked = np.argsort(-found.scores, kind="stable")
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
        inset = _magnify(frame, found.centres[at], found.boxes[at, 2:].max(), side)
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
    return earlier[0] + 0.05 * (float(low) - earlier[0]), earlier[1] + 0.05 * (float(high) - earlier[1])


def _showable(image: ArrayLike) -> Array:
    frame, _ = fill_missing(as_frame(image))
    return frame if frame.shape[2:] == (3,) else grey(frame)


def _stretch(frame: Array, limits: Limits) -> Array:
    low, high = limits
    levels = np.subtract(frame, low, dtype=np.result_type(frame.dtype, np.float32)) / (high - low or 1)
    return (np.clip(levels, 0, 1) * 255 + 0.5).astype(np.uint8)


def _magnify(frame: Array, centre: Array, size: float, side: int) -> Array:
    """A (side, side, 3) view of the pixels round `centre`, at their own full contrast."""
    reach = max(round(size), 8)
    rows, columns = (
        np.clip(round(at) + np.arange(-reach, reach + 1), -1, length)
        for at, length in zip(centre[::-1], frame.shape, strict=False)
    )
    crop = frame[np.ix_(rows.clip(0, frame.shape[0] - 1), columns.clip(0, frame.shape[1] - 1))]
    crop = _stretch(crop, (float(crop.min()), float(crop.max())))
    crop[(rows < 0) | (rows == frame.shape[0])] = crop[:, (columns < 0) | (columns == frame.shape[1])] = 0
    return _rgb(cv2.resize(crop, (side, side), interpolation=cv2.INTER_NEAREST_EXACT))


def _rgb(pixels: Array) -> Array:
    return pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _colour(number: int) -> tuple[int, int, int]:
    return _COLOURS[(number - 1) % len(_COLOURS)]


def _write(picture: Array, text: str, corner: tuple[int, int], scale: float, colour: tuple[int, ...]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = corner
    picture[max(y - height, 0) : max(y + 3, 0), max(x - 1, 0) : max(x + width + 1, 0)] //= 4
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
