"""Any detector, by name, file or registry address."""

import importlib
import os
from pathlib import Path
from typing import Any

from dimspot.detector import Detector
from dimspot.errors import DimspotError, call_with, suggest
from dimspot.io.machine import cores
from dimspot.io.model_info import ModelInfo

# Name: "module:factory". A factory takes its settings as keywords, `min_score` and `threads` among them.
BUILT_IN = {
    "top-hat": "dimspot.detectors.filters.detectors:top_hat",
    "max-median": "dimspot.detectors.filters.detectors:max_median",
    "butterworth": "dimspot.detectors.filters.detectors:butterworth",
    "local-mean": "dimspot.detectors.filters.detectors:local_mean",
    "log": "dimspot.detectors.filters.detectors:log",
    "aagd": "dimspot.detectors.filters.detectors:aagd",
    "lcm": "dimspot.detectors.filters.detectors:lcm",
    "mpcm": "dimspot.detectors.filters.detectors:mpcm",
    "cfar": "dimspot.detectors.statistical.cfar:Cfar",
    "glrt": "dimspot.detectors.statistical.glrt:Glrt",
    "rx": "dimspot.detectors.statistical.rx:Rx",
    "spotter-infrared": "dimspot.detectors.spotter.shipped:infrared",
    "spotter-aerial": "dimspot.detectors.spotter.shipped:aerial",
    "spotter-thermal-video": "dimspot.detectors.spotter.shipped:thermal_video",
    "spotter-space": "dimspot.detectors.spotter.shipped:space",
}


def load(model: str | os.PathLike[str], *, threads: int | None = None, **settings: Any) -> Detector:
    """A built-in detector ("mpcm"), a model file, or a registered model ("models:/sti@champion").

    Every detector takes `min_score`; the built-in ones have more settings, such as `pfa` for "cfar".
    Networks take `device="cuda"`. `threads` defaults to the cores that this process may use.
    """
    settings = {**settings, "threads": threads or cores()}
    if isinstance(model, str) and model.lower() in BUILT_IN:
        return _built_in(model.lower(), settings)
    if str(model).startswith("models:/"):
        from dimspot.runs.registry import fetch_model

        with fetch_model(str(model)) as path:
            return _from_file(path, settings)
    if not Path(model).is_file():
        raise DimspotError(
            f"'{model}' is not a built-in detector, a model file or a models:/ address. "
            + suggest(str(model), BUILT_IN)
        )
    return _from_file(Path(model), settings)


def _built_in(name: str, settings: dict[str, Any]) -> Detector:
    module, _, factory = BUILT_IN[name].partition(":")
    return call_with(name, getattr(importlib.import_module(module), factory), settings)


def _from_file(path: Path, settings: dict[str, Any]) -> Detector:
    if path.suffix.lower() != ".json":
        from dimspot.detectors.networks.detectors import open_network

        return call_with(str(path), open_network, settings, path)
    info = ModelInfo.from_json(path.read_bytes(), path)
    if info.detector not in BUILT_IN:
        raise DimspotError(
            f"{path} needs the detector '{info.detector}', which is not here. Upgrade dimspot."
        )
    # The stored threshold would override a false-alarm rate that the caller asks for.
    threshold = {} if "pfa" in settings else {"min_score": info.min_score}
    detector = _built_in(info.detector, {**info.settings, **threshold, **settings})
    detector.classes = tuple(info.classes)
    return detector
