"""Hash what DVC cannot watch itself: the code of each stage and model, and files beside the data."""

import hashlib
import json
from collections import defaultdict
from pathlib import Path

from dimspot.datasets.outside import files_outside
from dimspot.datasets.settings import DatasetSettings
from dimspot.detectors.catalog import BUILT_IN, RUNNERS, SHIPPED, code_of, files_of
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic, file_hash
from dimspot.io.progress import console
from dimspot.pipeline.fingerprints import digest, sources
from dimspot.pipeline.params import Params
from dimspot.pipeline.project.upgrade import is_outdated
from dimspot.training.settings import ModelSettings

_CANNOT_CHANGE_OUTPUTS = ("dimspot.pipeline.params", "dimspot.pipeline.startup", "dimspot.io.progress")
_MLFLOW = ("dimspot.runs.tracking", "dimspot.runs.registry", "dimspot.runs.receipt")
_LARGE_BYTES = 1 << 20
"""A file past this is taken for footage, which is too slow to read at every `dvc repro`."""


def run(params: Params) -> None:
    stages = (file.stem for file in Path(__file__).parent.glob("[!_]*.py"))
    hashes = {stage: digest(stage_files(stage)) for stage in stages}
    # The seeds of a model are compared by its rule's metric, and `evaluate` does not watch `promote:`.
    compared_by = {name: params.rule(name).metric for name, each in params.models.items() if each.seeds > 1}
    hashes["evaluate"] += json.dumps(compared_by)
    hashes |= {f"models/{name}": digest(model_files(each)) for name, each in params.models.items()}
    hashes |= {f"datasets/{name}": _outside(each) for name, each in params.datasets.items()}
    if is_outdated(layout.PIPELINE):
        hashes |= _by_detector(params)
        console.print(
            f"{layout.PIPELINE} is from an earlier dimspot. It works, but `dvc repro` does not notice "
            "new code with it. Run `dimspot upgrade`."
        )
    with atomic(layout.FINGERPRINTS) as folder:
        for name, text in hashes.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


def stage_files(stage: str) -> list[Path]:
    """The files that can change a stage's outputs, whichever model it works on."""
    module = f"dimspot.pipeline.stages.{stage}"
    if stage != "promote":
        return sources(module, _CANNOT_CHANGE_OUTPUTS + _MLFLOW)
    # A champion may be of any family.
    detectors = (path.partition(":")[0] for path in (*BUILT_IN.values(), *RUNNERS.values()))
    files = (file for each in {module, *detectors} for file in sources(each, _CANNOT_CHANGE_OUTPUTS))
    return [*files, *SHIPPED.values()]


def model_files(settings: ModelSettings) -> list[Path]:
    """The code of one model's family or of its user, and the model files that it is or starts from."""
    code = (
        file for module in code_of(settings) for file in sources(module, _CANNOT_CHANGE_OUTPUTS + _MLFLOW)
    )
    return [*code, *files_of(settings)]


def _outside(settings: DatasetSettings) -> str:
    def state(file: Path) -> object:
        status = file.stat()
        return (status.st_size, status.st_mtime_ns) if status.st_size > _LARGE_BYTES else file_hash(file)

    states = [(file.name, state(file)) for file in files_outside(settings)]
    return hashlib.sha256(json.dumps(states).encode()).hexdigest()


def _by_detector(params: Params) -> dict[str, str]:
    """The hashes that the dvc.yaml of dimspot 0.1 watches: one for each detector, in a file of its name."""
    files: dict[str, list[Path]] = defaultdict(list)
    for name, model in params.models.items():
        if not model.detector.replace("-", "").isalnum():
            raise DimspotError(
                f"{layout.PIPELINE} is from an earlier dimspot, and cannot watch the detector "
                f"'{model.detector}' of models.{name}. Run `dimspot upgrade`."
            )
        files[f"detectors/{model.detector}"] += model_files(model)
    return {name: digest(each) for name, each in files.items()}
