"""What is known of one frame."""

from dataclasses import dataclass
from pathlib import Path

from dimspot.detections import Array, Detections
from dimspot.io.clips import Clip


@dataclass(frozen=True, eq=False)
class FrameResult:
    clip: Clip
    """The still image, video or sequence that the frame belongs to."""
    source: Path
    """The file that holds the frame."""
    frame: int
    """From 0 in each clip."""
    image: Array
    detections: Detections
    mask: Array
    """(H, W) booleans. A box detector's boxes are filled."""
    score_map: Array | None
    """(H, W), or None from a box detector."""
    tracks: Array | None = None
    """(N,) the detections' track ids, or None in a still image."""
