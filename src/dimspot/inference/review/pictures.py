"""What the page plays: frames and close-ups, as `data:` addresses."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.overlay import as_picture, steady_limits
from dimspot.inference.review.boxes import Boxes
from dimspot.inference.review.frames import Frames, square

_LOOP_FRAMES, _LEAST_LOOP_FRAMES, _LOOP_PIXELS = 40, 7, 60_000_000
"""A loop holds over a second of video, or as many large frames as can be decoded without a long wait."""
_LEAD = 3
"""Frames before and after a brief event, which show whether it was there already."""
_LEAST_REACH, _REACH_IN_SIDES = 14, 1.5
"""A close-up shows this many pixels on each side of the target, or this many times its size."""
_CLOSE_UP_SIDE, _SCENE_SIDE, _FRAME_SIDE = 384, 960, 8192
"""The most pixels along a side. Browsers refuse pictures that are much larger than the last."""
_MOST_LOSSLESS_PIXELS = 1_000_000
"""JPEG blurs a faint point, but a larger PNG takes too long to make and to send."""
_CONTRAST_PERCENTILE = 80
"""Something bright that passes in a few frames must not dim all the others."""
_STRIP_LENGTH = 12


def encoded(picture: Array, side: int, suffix: str = ".png") -> bytes:
    """8-bit RGB as a PNG or JPEG file, made smaller if it is longer than `side`."""
    if (scale := side / max(picture.shape)) < 1:
        size = [max(round(length * scale), 1) for length in picture.shape[1::-1]]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def _address(picture: Array, side: int, suffix: str = ".png") -> str:
    kind = "jpeg" if suffix == ".jpg" else "png"
    return f"data:image/{kind};base64,{b64encode(encoded(picture, side, suffix)).decode()}"


def whole_frame(frame: Array) -> dict[str, Any]:
    """The `picture` of a frame, with its `size` as width and height."""
    height, width = frame.shape[:2]
    suffix = ".png" if height * width <= _MOST_LOSSLESS_PIXELS else ".jpg"
    return {"picture": _address(as_picture(frame), _FRAME_SIDE, suffix), "size": [width, height]}


def loop(frames: Frames, boxes: Boxes, middle: int) -> dict[str, Any] | None:
    """Consecutive frames of an event round frame `middle`, or None if none can be read.

    Returns:
        The frames' `size`, the close-ups' `side` in pixels, and `frames`: each one's `number`, `scene`,
        `closeUp`, that close-up's `centre`, and the event's `box` if it has one there. `mean` is the mean
        close-up, in which a target below the noise of one frame shows.
    """
    first = max(boxes.frames[0] - _LEAD, min(middle - _LOOP_FRAMES // 2, boxes.frames[-1] - _LOOP_FRAMES), 0)
    numbers = range(first, min(first + _LOOP_FRAMES, boxes.frames[-1] + _LEAD) + 1)
    own, reach = dict(zip(boxes.frames.tolist(), boxes.table[:, 1:].tolist(), strict=True)), _reach(boxes)
    shown: list[dict[str, Any]] = []
    crops, limits = [], None
    for number, frame in frames.read(numbers):
        centre = np.array([np.interp(number, boxes.frames, axis) for axis in boxes.centres.T]).round()
        limits = None if frame.dtype == np.uint8 else steady_limits(frame, limits)
        scene, size = _address(as_picture(frame, limits), _SCENE_SIDE, ".jpg"), frame.shape[1::-1]
        shown.append({"number": number, "scene": scene, "centre": centre.tolist(), "box": own.get(number)})
        crops.append(square(frame, centre, reach))
        if len(shown) >= max(_LOOP_PIXELS / np.prod(size), _LEAST_LOOP_FRAMES):
            break
    if not shown:
        return None
    for each, close_up in zip(shown, _close_ups(crops), strict=True):
        each["closeUp"] = close_up
    on_target = [crop for crop, each in zip(crops, shown, strict=True) if each["box"]]
    mean = _close_ups([np.mean(on_target, axis=0)])[0] if on_target[1:] else None
    return {"size": size, "side": 2 * reach + 1, "frames": shown, "mean": mean}


def stored_loop(frames: Frames) -> dict[str, Any] | None:
    """The start of an event's stored clip, as a `loop` that has only close-ups."""
    shown = [
        {"closeUp": _address(frame, _CLOSE_UP_SIDE, ".jpg")} for _, frame in frames.read(range(_LOOP_FRAMES))
    ]
    return {"frames": shown} if shown else None


def strip(frames: Frames, boxes: Boxes) -> list[dict[str, Any]]:
    """Close-ups from the first of `boxes` to the last, evenly spaced, each with its frame's `number`."""
    chosen = boxes[np.unique(np.linspace(0, len(boxes) - 1, _STRIP_LENGTH).round().astype(int))]
    centres = dict(zip(chosen.frames.tolist(), chosen.centres, strict=True))
    return [
        {"number": number, "closeUp": _close_ups([square(frame, centres[number], _reach(boxes))])[0]}
        for number, frame in frames.read(list(centres))
    ]


def _reach(boxes: Boxes) -> int:
    return max(round(_REACH_IN_SIDES * np.median(boxes.sides)), _LEAST_REACH)


def _close_ups(crops: Sequence[Array]) -> list[str]:
    """At one contrast for all, so that they do not flicker."""
    levels = [np.median(crop) for crop in crops]
    spans = [(level - crop.min(), crop.max() - level) for crop, level in zip(crops, levels, strict=True)]
    below, above = np.percentile(spans, _CONTRAST_PERCENTILE, axis=0)
    # Each keeps its own level, since a telescope's sky can change by more than a target's brightness.
    return [
        _address(as_picture(crop, (level - below, level + above)), _CLOSE_UP_SIDE)
        for crop, level in zip(crops, levels, strict=True)
    ]
