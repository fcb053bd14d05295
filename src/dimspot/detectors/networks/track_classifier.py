"""Naming a track by a small network, which sees three crops of its target and its recent path.

A trained graph depends on the constants here. To change one, raise the model file's format.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.detector import Sighting
from dimspot.errors import DimspotError
from dimspot.io.model_info import ModelInfo
from dimspot.pixels import as_frame, grey

CROPS, SIDE = 3, 32
"""The network sees this many consecutive crops, each of this many pixels a side."""
CROP_BOXES = 1.15
"""A crop's width, in longer sides of the target's box. So little background says little of the class."""
INTERVAL = 0.06
"""The least seconds between crops, so that three of them span about one wingbeat at any frame rate."""
PATH_SECONDS, PATH_POINTS = 3.0, 9
"""The network sees the path of this many seconds, as this many evenly timed points."""
_LEAST_PROBABILITY = 0.02
"""Added to what the frames say of each class. On a new camera they can be sure and wrong."""


@dataclass(frozen=True)
class _Memory:
    """What is kept of one track. JSON can hold every field."""

    crops: list[str] = field(default_factory=list)
    """The latest, in base64."""
    path: list[list[float]] = field(default_factory=list)
    """Seconds, x and y at each crop of the last `PATH_SECONDS`."""
    runs: int = 0
    logits: list[float] | float = 0
    """The network's mean output over its runs."""


class CropClassifier:
    """A `TrackClassifier` that weighs its network's mean opinion with that of the frames.

    Args:
        graph: Takes (1, CROPS, SIDE, SIDE) crops and a (1, PATH_POINTS, 3) `resampled_path`, and gives
            (1, K) logits.
        order: For each of the detector's classes, its place among the logits.
        frames_weight: The power to which the frames' probabilities are raised.
    """

    def __init__(self, graph: Callable[..., Sequence[Array]], order: list[int], frames_weight: float) -> None:
        self._graph, self._order, self._frames_weight = graph, order, frames_weight

    def __call__(self, sighting: Sighting, memory: dict[str, Any]) -> tuple[Array, dict[str, Any]]:
        known = _Memory(**memory)
        # A clock that is set back must not stop the crops.
        if not known.path or not 0 <= sighting.time - known.path[-1][0] < INTERVAL:
            known = self._run(sighting, known)
        frames = (sighting.class_probabilities + _LEAST_PROBABILITY) ** self._frames_weight
        odds = np.exp(known.logits - np.max(known.logits)) * frames
        return odds / odds.sum(), vars(known)

    def _run(self, sighting: Sighting, known: _Memory) -> _Memory:
        latest = b64encode(crop(sighting.image, sighting.centre, CROP_BOXES * sighting.size, SIDE).tobytes())
        crops = [*(known.crops or [latest.decode()] * (CROPS - 1)), latest.decode()]
        path = [point for point in known.path if 0 < sighting.time - point[0] <= PATH_SECONDS]
        path.append([sighting.time, *sighting.travelled.tolist()])
        pixels = np.frombuffer(b"".join(map(b64decode, crops)), np.uint8).reshape(1, CROPS, SIDE, SIDE)
        (logits,) = self._graph(
            pixels.astype(np.float32), resampled_path(np.array(path), sighting.size)[None]
        )
        mean = (known.runs * np.asarray(known.logits) + logits[0, self._order]) / (known.runs + 1)
        return _Memory(crops[1:], path, known.runs + 1, mean.tolist())


def open_track_classifier(
    info: ModelInfo, load_graph: Callable[[bytes, str, int], Callable[..., Sequence[Array]]]
) -> CropClassifier | None:
    """The track classifier that a model's file holds, if any. `load_graph` is that of `runtime`."""
    if (stored := info.track_classifier) is None:
        return None
    name, fix = "its track classifier", "Correct that, or set `track_classifier` to null in its metadata."
    if sorted(stored.classes) != sorted(info.classes):
        raise DimspotError(f"its classes are {info.classes}, but {name} knows {stored.classes}. {fix}")
    try:
        content = b64decode(stored.graph)
    except ValueError as error:
        raise DimspotError(f"{name} is damaged ({error}). {fix}") from error
    order = [stored.classes.index(each) for each in info.classes]
    return CropClassifier(load_graph(content, name, 1), order, stored.frames_weight)


def resampled_path(path: Array, size: float) -> Array:
    """A path at even times, in units that do not depend on the camera.

    Args:
        path: (N, 3) rising seconds, and x and y in pixels.
        size: The longer side of the target's box, in pixels.

    Returns:
        (PATH_POINTS, 3) float32: seconds, and x and y in sizes, all counted from the last point.
    """
    times, x, y = ((path - path[-1]) / (1, max(size, 1), max(size, 1))).T
    even = np.linspace(times[0], 0, PATH_POINTS)
    return np.column_stack([even, np.interp(even, times, x), np.interp(even, times, y)]).astype(np.float32)


def crop(image: Array, centre: Array, width: float, side: int) -> Array:
    """A square of a frame, in grey levels from 0 to 255 at its own full contrast.

    Args:
        image: (H, W) or (H, W, bands), as it was read. Beyond its edges, their pixels are repeated.
        centre: (2,) x, y in pixel indices.
        width: The square's side in the frame, in pixels.
        side: Its side in the result.

    Returns:
        (side, side) uint8.
    """
    pixels = max(round(width), 2)
    centre = np.clip(centre, 0, np.array(image.shape[1::-1]) - 1)
    reach = pixels / 2 + 2
    (left, top), (right, bottom) = np.maximum([centre - reach, centre + reach], 0).astype(int)
    part = grey(as_frame(image[top:bottom, left:right])).astype(np.float64)
    known = np.isfinite(part)
    # About the mean, so that gaps are plain grey and float32 loses no faint contrast.
    part = np.where(known, part - part[known].sum() / max(known.sum(), 1), 0).astype(np.float32)
    square = cv2.getRectSubPix(part, (pixels, pixels), (centre - (left, top)).tolist())
    method = cv2.INTER_AREA if pixels > side else cv2.INTER_LINEAR
    square = cv2.resize(square, (side, side), interpolation=method)
    return np.rint((square - square.min()) / (np.ptp(square) or 1) * 255).astype(np.uint8)
