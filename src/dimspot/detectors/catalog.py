"""Any detector, by name, class, file or registry address.

Families are named here as `module:Class` and imported only when asked for. That keeps `detect` quick to
start, and keeps an edit to one family from retraining the models of another.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dimspot.arguments import number
from dimspot.detector import Detector
from dimspot.detectors.dinov2.weights import dinov2_weights
from dimspot.detectors.imports import imported, imported_from_project, is_class_path, users_code
from dimspot.errors import DimspotError, call_with, suggest
from dimspot.io.files import file_hash
from dimspot.io.machine import cores

if TYPE_CHECKING:
    from dimspot.training.settings import ModelSettings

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
    "mover": "dimspot.detectors.mover.detector:Mover",
    "spotter-infrared": "dimspot.detectors.spotter.shipped:infrared",
    "spotter-infrared-large": "dimspot.detectors.spotter.shipped:infrared_large",
    "spotter-aerial": "dimspot.detectors.spotter.shipped:aerial",
    "spotter-thermal-video": "dimspot.detectors.spotter.shipped:thermal_video",
    "spotter-space": "dimspot.detectors.spotter.shipped:space",
}
"""The factory of each detector that runs by name. It takes its settings as keywords."""
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*/shipped/*.onnx"))}
"""The file of each built-in detector that is a trained network."""
NETWORKS = {
    "spotter": "dimspot.detectors.spotter.settings:SpotterSettings",
    "fcnn": "dimspot.detectors.papers.settings:FcnnSettings",
    "sti": "dimspot.detectors.papers.settings:StiSettings",
    "ssd": "dimspot.detectors.papers.settings:SsdSettings",
    "faster-rcnn": "dimspot.detectors.papers.settings:FasterRcnnSettings",
    "debris-fcn": "dimspot.detectors.papers.settings:DebrisFcnSettings",
}
"""The settings of each network that `models:` can train. They make its task."""
RUNNERS = {
    "masks": "dimspot.detectors.networks.detectors:MaskNetwork",
    "boxes": "dimspot.detectors.networks.detectors:BoxNetwork",
    "spots": "dimspot.detectors.spotter.detector:SpotterDetector",
    "stills": "dimspot.detectors.spotter.stills.detector:StillsDetector",
}
"""The detector that runs an ONNX file, by the file's `task`."""
_USERS_SETTINGS = "dimspot.detectors.networks.settings:OwnSettings"
_REGISTRY = "models:/"
_LARGEST_KEPT = 64 << 20
"""Bytes. A model's file up to this size is kept in memory, for `detect` to save a copy with its results."""


def load(
    model: str | os.PathLike[str],
    *,
    threads: int | None = None,
    code: str | Iterable[str] = (),
    dinov2: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Detector:
    """Make a detector.

    Args:
        model: A built-in detector ("mpcm"), a model file, a registered model ("models:/sti@champion"), or
            a `Detector` class of your own ("mydetector:Ring").
        threads: By default, the cores that this process may use.
        code: The `module:Class` paths that a model file may import. A file that names any other is refused.
        dinov2: A folder with DINOv2's weights, for a model that needs them, in place of the download.
        **settings: The detector's keywords. Every detector takes `min_score`, and networks take
            `device="cuda"`. An ONNX mask model from elsewhere needs `mean` and `std`.

    Example:
        >>> load("cfar", pfa=1e-6).name
        'cfar'
    """
    if dinov2 is not None:
        dinov2_weights(str(dinov2))
    keywords = {**settings, "threads": threads or cores()}
    origin: dict[str, Any] = {"model": str(model), "settings": settings}
    if isinstance(model, str) and (model.lower() in BUILT_IN or is_class_path(model)):
        detector, digest = _untrained(model, keywords), None
    else:
        with model_file(model) as path:
            if path.suffix.lower() == ".json":
                detector = _from_json(path, keywords, [code] if isinstance(code, str) else list(code))
            else:
                detector = _from_onnx(path, keywords)
            digest = file_hash(path)
            if not str(model).startswith(_REGISTRY):
                origin["model"] = str(path.absolute())
            if path.stat().st_size <= _LARGEST_KEPT:
                origin["file"] = path.suffix, path.read_bytes()
    deciding = sorted(
        (key, np.asarray(value, object).tolist()) for key, value in settings.items() if key != "device"
    )
    detector.identity = repr((detector.identity, digest, deciding))
    detector.loaded_from = origin
    return detector


@contextmanager
def model_file(model: str | os.PathLike[str]) -> Iterator[Path]:
    """The file of a shipped model's name, of a path, or of a models:/ address, which is a temporary copy."""
    if str(model).startswith(_REGISTRY):
        from dimspot.runs.registry import fetch_model

        with fetch_model(str(model)) as path:
            yield path
    elif (path := _local_file(str(model))).is_file():
        yield path
    else:
        raise DimspotError(
            f"'{model}' is not a built-in detector, a model file or a models:/ address. "
            + suggest(str(model), BUILT_IN)
        )


def factory_of(detector: str) -> Callable[..., Any]:
    """What makes a built-in detector, or a `module:Class` that the user named."""
    if detector.lower() in BUILT_IN:
        return imported(BUILT_IN[detector.lower()])
    return imported_from_project(detector)


def threshold_keywords(detector: str) -> set[str]:
    """The settings by which a user fixes a detector's threshold: `min_score`, and any false-alarm rate."""
    named = detector.lower() in BUILT_IN or is_class_path(detector)
    rate = getattr(factory_of(detector), "rate_setting", None) if named else None
    return {"min_score", rate} if rate else {"min_score"}


def model_settings(given: Any) -> "ModelSettings":
    """An entry under `models:` as the settings of its family. Raises `ValueError`, for pydantic."""
    detector = str(given.get("detector") or "") if isinstance(given, dict) else ""
    if not detector:
        raise ValueError("needs a detector and a data set, as in {detector: mpcm, dataset: mine}")
    if detector in NETWORKS or is_class_path(detector):
        kind = NETWORKS.get(detector, _USERS_SETTINGS)
    elif detector in BUILT_IN or detector.lower().endswith(".onnx"):
        kind = "dimspot.training.settings:ModelSettings"
    else:
        raise ValueError(
            f"there is no detector '{detector}'. {suggest(detector, NETWORKS | BUILT_IN)} "
            "Write a class of your own as module:Class, and a model as the path of its .onnx file"
        )
    return imported(kind).model_validate(given)


def code_of(settings: "ModelSettings") -> list[str]:
    """The modules from which a model is trained and run, beside shared code. Nothing is imported."""
    detector = settings.detector
    if detector in NETWORKS:
        paths = [NETWORKS[detector], settings.network]  # type: ignore[attr-defined]
    elif is_class_path(detector):
        paths = [_USERS_SETTINGS, detector]
    else:
        paths = [BUILT_IN[detector]] if detector in BUILT_IN else list(RUNNERS.values())
    return sorted({path.partition(":")[0] for path in paths})


def files_of(settings: "ModelSettings") -> list[Path]:
    """The model files that a model is made from: its detector's, and its starting model's."""
    names = [getattr(settings, "start_from", None) or _REGISTRY]
    if settings.detector in SHIPPED or settings.detector.lower().endswith(".onnx"):
        names.append(settings.detector)
    return [_local_file(name) for name in names if not name.startswith(_REGISTRY)]


def _local_file(model: str) -> Path:
    return SHIPPED.get(model.lower(), Path(model))


def _untrained(name: str, settings: Mapping[str, Any]) -> Detector:
    factory = factory_of(name)
    if name.lower() in BUILT_IN:
        detector: Detector = call_with(name.lower(), factory, settings)
        detector.identity = file_hash(SHIPPED[name.lower()]) if name.lower() in SHIPPED else name.lower()
        return detector
    # A user's class need not take the two keywords that all of ours do.
    absent = {"threads", "min_score"} - inspect.signature(factory).parameters.keys()
    with users_code(name, "could not be made"):
        detector = call_with(name, factory, {key: settings[key] for key in settings.keys() - absent})
    if not isinstance(detector, Detector):
        raise DimspotError(
            f"{name} is not a dimspot.Detector. If it is a network, train it under `models:` in params.yaml, "
            "and give the model.onnx that this writes."
        )
    detector.name = getattr(detector, "name", name)
    detector.identity = f"{name} {file_hash(Path(inspect.getfile(type(detector))))}"
    if "min_score" in absent:
        given = settings.get("min_score", getattr(detector, "min_score", None))
        detector.min_score = number(f"The min_score of {name}", given)
    return detector


def _from_json(path: Path, settings: Mapping[str, Any], trusted: list[str]) -> Detector:
    from dimspot.io.model_info import ModelInfo

    info = ModelInfo.from_json(path.read_bytes(), path)
    if is_class_path(info.detector) and info.detector not in trusted:
        raise DimspotError(
            f"{path} needs the code {info.detector}, and a model file may not import code by itself. If you "
            f"trust that code, name it too: --set code={info.detector}, or load(..., code='{info.detector}')."
        )
    if not is_class_path(info.detector) and info.detector not in BUILT_IN:
        raise DimspotError(
            f"{path} needs the detector '{info.detector}', which is not here. Upgrade dimspot."
        )
    given = settings.keys() & threshold_keywords(info.detector)
    threshold = {} if given else {"min_score": info.min_score}
    detector = _untrained(info.detector, {**info.settings, **threshold, **settings})
    if len(info.classes) != len(detector.classes):
        raise DimspotError(
            f"{path} lists {len(info.classes)} classes, and {info.detector} has {len(detector.classes)}. "
            "Correct that, or train the model again."
        )
    detector.classes = tuple(info.classes)
    return detector


def _from_onnx(path: Path, settings: Mapping[str, Any]) -> Detector:
    from dimspot.detectors.networks.runtime import as_detector, open_graph

    graph, info = open_graph(path, **settings)
    if info.task not in RUNNERS:
        raise DimspotError(f"{path} has the task '{info.task}', which is not known here. Upgrade dimspot.")
    try:
        return as_detector(imported(RUNNERS[info.task]), graph, info, settings.get("device"))
    except DimspotError as error:
        raise DimspotError(f"{path}: {error}") from error
