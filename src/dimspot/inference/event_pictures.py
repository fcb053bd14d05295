"""An event's thumbnail and clip. While it is open, their parts are kept as text that JSON can hold."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.overlay import as_picture, cutout, resized

_HEIGHT, _SCENE_WIDTH = 160, 200
"""A thumbnail shows the whole frame in a panel of this size, and the target in a square beside it."""
_CLIP_SIDE = 256
LEAST_REACH = 12
"""A close-up shows at least this many pixels on each side of the target."""
_PATH_COLOUR, _BLACK = (255, 210, 0), (0, 0, 0)


def close_up(image: Array, centre: Array, size: float) -> str:
    """The surroundings of a target of `size` pixels, packed."""
    square = cutout(image, centre, max(round(size), LEAST_REACH))
    if len(square) > _HEIGHT // 2:  # It will not be magnified enough for JPEG's blocks to show.
        return _pack(resized(square, min(len(square), _CLIP_SIDE)), ".jpg")
    return _pack(square, ".png")


def overview(image: Array) -> str:
    """The whole frame, at the size that a thumbnail shows it, packed."""
    height, width = image.shape[:2]
    scale = min(_HEIGHT / height, _SCENE_WIDTH / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    step = max(int(0.25 / scale), 1)  # Large frames are thinned first, which saves most of the work.
    return _pack(cv2.resize(as_picture(image[::step, ::step]), size, interpolation=cv2.INTER_AREA), ".jpg")


def thumbnail(scene: str, target: str, path: Array, centre: Array) -> bytes:
    """A JPEG of an `overview` with the event's path on it, beside a `close_up`.

    `path` (N, 2) and the target's `centre` (2,) are given as shares of the frame's width and height.
    """
    panel = _unpack(scene)
    height, width = panel.shape[:2]
    points = np.rint(np.clip([*path, centre], -100, 100) * (width, height) - 0.5).astype(np.int32)
    for colour, thickness in ((_BLACK, 2), (_PATH_COLOUR, 1)):
        cv2.polylines(panel, [points[:-1]], False, colour, thickness, cv2.LINE_AA)
        cv2.circle(panel, points[-2].tolist(), thickness + 1, colour, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(panel, points[-1].tolist(), 7, colour, thickness, cv2.LINE_AA)
    picture = np.zeros((_HEIGHT, _SCENE_WIDTH + _HEIGHT, 3), np.uint8)
    picture[(_HEIGHT - height) // 2 :, (_SCENE_WIDTH - width) // 2 :][:height, :width] = panel
    picture[:, _SCENE_WIDTH:] = resized(_unpack(target), _HEIGHT)
    return _encode(picture, ".jpg")


def write_clip(file: Path, close_ups: Sequence[str], fps: float) -> None:
    """Write close-ups as a magnified video."""
    from dimspot.io.video import VideoWriter  # Still images do not wait for PyAV.

    with VideoWriter(file, fps) as video:
        for packed in close_ups:
            video.write(resized(_unpack(packed), _CLIP_SIDE))


def _encode(picture: Array, suffix: str) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, 88] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def _pack(picture: Array, suffix: str) -> str:
    return b64encode(_encode(picture, suffix)).decode()


def _unpack(packed: str) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(b64decode(packed), np.uint8), cv2.IMREAD_COLOR_RGB))
