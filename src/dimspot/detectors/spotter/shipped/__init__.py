"""The trained models that come with the package. Each has its card beside it."""

from functools import partial
from pathlib import Path

from dimspot.detectors.networks.detectors import open_network


def model_file(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.onnx")


infrared = partial(open_network, model_file("spotter-infrared"))
aerial = partial(open_network, model_file("spotter-aerial"))
thermal_video = partial(open_network, model_file("spotter-thermal-video"))
space = partial(open_network, model_file("spotter-space"))
