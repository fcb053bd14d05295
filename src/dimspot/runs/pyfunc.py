"""A model file, packed so that MLflow can load and serve it."""

import tempfile
from importlib.metadata import version
from pathlib import Path

from mlflow.store.artifact.artifact_repo import ArtifactRepository

ARTIFACTS = "artifacts"
"""The folder in which MLflow puts the model file itself."""
_CODE = """from mlflow.models import set_model

from dimspot.serving import ServedDetector

set_model(ServedDetector())
"""


def log_pyfunc(files: ArtifactRepository, model_file: Path) -> None:
    """Store `model_file` in `files` as a model that `mlflow.pyfunc` loads."""
    import mlflow.pyfunc

    with tempfile.TemporaryDirectory() as scratch:
        code, folder = Path(scratch, "served.py"), Path(scratch, "model")
        code.write_text(_CODE, encoding="utf-8")
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(code),
            artifacts={"model": str(model_file)},
            # Left to itself, MLflow finds these by loading the model in another process.
            pip_requirements=[f"{name}=={version(name)}" for name in ("mlflow", "dimspot")],
            # One schema cannot admit frames of every size and type, and files too.
            signature=False,
        )
        files.log_artifacts(str(folder))
