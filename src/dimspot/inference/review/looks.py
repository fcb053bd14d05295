"""The one picture by which an event is shown in a group, and compared with others."""

from pathlib import Path

import cv2
import numpy as np

from dimspot.detections import Array
from dimspot.inference.event_pictures import LEAST_REACH
from dimspot.inference.events import FOLDER
from dimspot.inference.overlay import cutout
from dimspot.inference.review.frames import Frames
from dimspot.inference.review.reading import Event

_LOOK_SIDE, _LOOK_BLUR = 20, 1.0
"""Close-ups are compared at this size and blur, at which noise and a pixel's jitter count for little."""
_GROUND_BLUR, _CENTRE_WIDTH = 4.0, 5.0
"""The smooth ground is taken away and the edges are faded, or all before one cloud would look alike."""


def stored_file(folder: Path, event: Event, column: str) -> Path | None:
    """The event's "thumbnail" or "clip". A record may come from anywhere, so it must lie among the events."""
    file = (folder / (event.row.get(column) or "")).resolve()
    return file if file.is_relative_to(folder.resolve() / FOLDER) and file.is_file() else None


def close_up(folder: Path, event: Event) -> Array | None:
    """A square of 8-bit RGB round the target: from its thumbnail, or else from the footage."""
    if file := stored_file(folder, event, "thumbnail"):
        picture = (
            cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB) if file.stat().st_size else None
        )
        return None if picture is None else picture[:, -len(picture) :]
    if clip := event.source.clip:
        box = event.boxes[[len(event.boxes) // 2]]
        for _, frame in Frames(clip, event.source.bookmarks).read(box.frames.tolist()):
            return cutout(frame, box.centres[0], max(round(box.sides[0]), LEAST_REACH))
    return None


def look(folder: Path, event: Event) -> Array | None:
    """The close-up as a vector of length 1, whose product with another is their correlation."""
    # With no thumbnails, as in the first release's folders, a video would be decoded once for each event.
    slow = event.source.kind == "video" and "thumbnail" not in event.row
    if slow or (square := close_up(folder, event)) is None:
        return None
    small = cv2.resize(square.mean(axis=2, dtype=np.float32), (_LOOK_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(small, (0, 0), _LOOK_BLUR) - cv2.GaussianBlur(small, (0, 0), _GROUND_BLUR)
    bell = cv2.getGaussianKernel(_LOOK_SIDE, _CENTRE_WIDTH, cv2.CV_32F)
    vector = (detail * bell * bell.T).ravel()
    return vector / (np.linalg.norm(vector) or 1)
