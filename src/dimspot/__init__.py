"""Find dim, small targets in images and video."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dimspot.detections import Detections as Detections
    from dimspot.detector import Detector as Detector
    from dimspot.detectors.catalog import load as load
    from dimspot.errors import DimspotError as DimspotError
    from dimspot.evaluation.compare import Comparison as Comparison
    from dimspot.evaluation.compare import score as score
    from dimspot.inference.overlay import draw as draw
    from dimspot.inference.results import FrameResult as FrameResult
    from dimspot.inference.run import Summary as Summary
    from dimspot.inference.run import detect_files as detect_files
    from dimspot.inference.stream import detect_stream as detect_stream
    from dimspot.inference.tracks import Tracker as Tracker
    from dimspot.io.images import read_image as read_image
    from dimspot.io.video import read_video as read_video
    from dimspot.pixels.stream import TimedFrame as TimedFrame

# Each of these libraries calls home unless told not to before it is imported.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    NO_ALBUMENTATIONS_UPDATE="1",
    ORT_DISABLE_TELEMETRY="1",
)

# Imported on first use, so that `dimspot --help` does not wait for NumPy.
_PUBLIC = {
    "load": "dimspot.detectors.catalog",
    "Detections": "dimspot.detections",
    "Detector": "dimspot.detector",
    "DimspotError": "dimspot.errors",
    "Comparison": "dimspot.evaluation.compare",
    "score": "dimspot.evaluation.compare",
    "draw": "dimspot.inference.overlay",
    "FrameResult": "dimspot.inference.results",
    "Summary": "dimspot.inference.run",
    "detect_files": "dimspot.inference.run",
    "detect_stream": "dimspot.inference.stream",
    "Tracker": "dimspot.inference.tracks",
    "TimedFrame": "dimspot.pixels.stream",
    "read_image": "dimspot.io.images",
    "read_video": "dimspot.io.video",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'dimspot' has no attribute {name!r}")
    return getattr(importlib.import_module(_PUBLIC[name]), name)
