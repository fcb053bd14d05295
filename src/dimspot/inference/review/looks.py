"""The one picture by which an event is shown in a group, and compared with others."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.errors import DimspotError
from dimspot.inference.events import FOLDER
from dimspot.inference.overlay import cutout
from dimspot.inference.review.reading import Event

_LEAST_REACH = 12
"""Pixels on each side of the target, as in a thumbnail."""
_LOOK_SIDE, _LOOK_BLUR = 20, 1.0
"""Close-ups are compared at this size and blur, at which noise and a pixel's jitter count for little."""


def stored_file(folder: Path, event: Event, column: str) -> Path | None:
    """The event's "thumbnail" or "clip". A record may come from anywhere, so it must lie among the events."""
    file = (folder / (event.row.get(column) or "")).resolve()
    return file if file.is_relative_to(folder.resolve() / FOLDER) and file.is_file() else None


def close_up(folder: Path, event: Event) -> Array | None:
    """A square of 8-bit RGB round the target: from its thumbnail, or else from its source's image."""
    if file := stored_file(folder, event, "thumbnail"):
        picture = (
            cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB) if file.stat().st_size else None
        )
        return None if picture is None else picture[:, -len(picture) :]
    if event.source.kind != "video" and (clip := event.source.clip):
        box = event.boxes[[len(event.boxes) // 2]]
        with suppress(DimspotError):
            for frame in clip.frames(lambda number: number == box.frames[0]):
                return cutout(frame.pixels, box.centres[0], max(round(box.sides[0]), _LEAST_REACH))
    return None


def look(folder: Path, event: Event) -> Array | None:
    """The close-up as a vector of length 1, whose product with another is their correlation."""
    if (square := close_up(folder, event)) is None:
        return None
    small = cv2.resize(square.mean(axis=2, dtype=np.float32), (_LOOK_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    vector = cv2.GaussianBlur(small - small.mean(), (0, 0), _LOOK_BLUR).ravel()
    return vector / (np.linalg.norm(vector) or 1)
