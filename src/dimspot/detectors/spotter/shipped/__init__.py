"""The trained models that come with the package. Each has its card beside it."""

from functools import partial
from pathlib import Path

from dimspot.detector import Detector
from dimspot.detectors.networks.runtime import as_detector, open_graph
from dimspot.detectors.spotter.detector import SpotterDetector
from dimspot.detectors.spotter.stills.detector import StillsDetector


def _open(name: str, *, min_score: float | None = None, threads: int = 1, device: str = "cpu") -> Detector:
    path = Path(__file__).with_name(f"{name}.onnx")
    graph, info = open_graph(path, min_score=min_score, threads=threads, device=device)
    return as_detector(StillsDetector if info.task == "stills" else SpotterDetector, graph, info, device)


infrared = partial(_open, "spotter-infrared")
infrared_large = partial(_open, "spotter-infrared-large")
aerial = partial(_open, "spotter-aerial")
thermal_video = partial(_open, "spotter-thermal-video")
space = partial(_open, "spotter-space")
