"""A model file, packed so that MLflow can load it, and serve it in a new environment."""

import tempfile
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from dimspot.io.model_info import ModelInfo
from dimspot.runs.artifacts import Artifacts
from dimspot.runs.wheel import detection_wheel

ARTIFACTS = "artifacts"
"""The folder in which MLflow puts the model file itself."""
LIBRARIES = (
    "astropy",
    "av",
    "filelock",
    "imagecodecs",
    "mat-io",
    "mlflow-skinny",
    "numpy",
    "onnxruntime",
    "opencv-python-headless",
    "pandas",
    "pillow",
    "pydantic",
    "rich",
    "scipy",
    "spectral",
    "tifffile",
)
"""What a served model needs to read a request's files and to detect."""
_WHEELS = "wheels"
_CODE = """from mlflow.models import set_model

from dimspot.serving import ServedDetector

set_model(ServedDetector())
"""


def log_pyfunc(files: Artifacts, model_file: Path) -> str:
    """Store `model_file` in `files` as a model that `mlflow.pyfunc` loads, with a wheel of dimspot.

    Returns:
        The wheel's file name.
    """
    import mlflow.pyfunc

    # An untrained detector's file may name a shipped model, which must then go with it.
    untrained = model_file.suffix == ".json"
    detector = ModelInfo.from_json(model_file.read_bytes(), model_file).detector if untrained else ""
    with tempfile.TemporaryDirectory() as scratch:
        code, folder = Path(scratch, "served.py"), Path(scratch, "model")
        code.write_text(_CODE, encoding="utf-8")
        wheel = detection_wheel(Path(scratch, _WHEELS), detector)
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(code),
            artifacts={"model": str(model_file)},
            # MLflow installs these from within the model's folder.
            pip_requirements=[*map(_pinned, LIBRARIES), f"{_WHEELS}/{wheel.name}"],
            # One schema cannot admit frames of every size and type, and files too.
            signature=False,
        )
        files.upload(wheel, _WHEELS)
        files.upload(folder)
    return wheel.name


def _pinned(library: str) -> str:
    try:
        return f"{library}=={version(library)}"
    except PackageNotFoundError:  # Another build stands in for it, such as onnxruntime-gpu.
        return library
