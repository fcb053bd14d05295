"""What is known of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dimspot.detections import Array, Detections
from dimspot.io.clips import Clip

if TYPE_CHECKING:
    from dimspot.inference.tracks import TrackStep


@dataclass(frozen=True, eq=False)
class FrameResult:
    """One frame with all that was found in it, as `detect_stream` yields it."""

    clip: Clip
    """The still image, video, sequence or live stream that the frame belongs to."""
    source: Path | str
    """The file that holds the frame, or a live stream's address without its password."""
    frame: int
    """From 0 in each clip. A frame that was unreadable or dropped keeps its number."""
    image: Array
    """(H, W) or (H, W, bands), as it was read."""
    detections: Detections
    mask: Array
    """(H, W) booleans. A box detector's boxes are filled."""
    score_map: Array | None
    """(H, W), or None from a box detector."""
    tracks: Array | None = None
    """(N,) the detections' track ids, or None in a still image."""
    time: float | None = None
    """Seconds since the clip's first frame, where the source knows."""
    clock: datetime | None = None
    """The moment in UTC, where the source knows."""
    header: Mapping[str, Any] | None = None
    """A FITS image's header."""
    motion: Array | None = None
    """(3, 3) takes x, y, 1 in the frame before to this one. None in a scene's first frame."""
    weak: Detections | None = None
    """Targets a little below the detector's `min_score`, which may continue a track but get no row."""
    step: "TrackStep | None" = None
    """What the tracker made of this frame."""
    track_classes: list[dict[str, Any]] | None = None
    """What a track classifier knew just after this frame. If set, detections have their tracks' classes."""
