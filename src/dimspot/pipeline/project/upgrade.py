"""Bringing a project's dvc.yaml up to this dimspot's, with the user's own stages kept."""

import io
import shutil
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.text import read_text, read_yaml
from dimspot.pipeline.project.create import TEMPLATE

_OLD_DEPENDENCY = b".dimspot/code/detectors/"
_BACKUPS = layout.FINGERPRINTS.parent


def is_outdated(pipeline: Path) -> bool:
    """Whether this is the dvc.yaml of dimspot 0.1, which watches a hash of each detector, not each model."""
    return pipeline.is_file() and _OLD_DEPENDENCY in pipeline.read_bytes()


def upgrade(folder: Path) -> Path | None:
    """Replace dimspot's stages in the dvc.yaml of the project `folder`. All else in the file stays.

    Returns:
        A copy of the file as it was, or None if its stages were up to date.
    """
    path = folder / layout.PIPELINE
    stages = read_yaml(path).get("stages") if path.is_file() else None
    if not isinstance(stages, dict) or "dimspot fingerprint" not in str(stages.get("fingerprint")):
        raise DimspotError(f"{folder} has no {layout.PIPELINE} of dimspot's. Run this in a project's folder.")
    if read_yaml(TEMPLATE / layout.PIPELINE)["stages"].items() <= stages.items():
        return None
    yaml, text = YAML(), io.StringIO()
    yaml.width = 120
    yaml.indent(sequence=4, offset=2)
    pipeline = yaml.load(read_text(path))
    for place, (name, stage) in enumerate(yaml.load(TEMPLATE / layout.PIPELINE)["stages"].items()):
        if name in pipeline["stages"]:
            pipeline["stages"][name] = stage
        else:  # DVC runs stages that do not depend on each other in the file's order.
            pipeline["stages"].insert(place, name, stage)
    yaml.dump(pipeline, text)

    (folder / _BACKUPS).mkdir(exist_ok=True)
    # Not under its own name, or DVC would take the copy for a second pipeline.
    backup = Path(tempfile.mkdtemp(prefix="before-upgrade-", dir=folder / _BACKUPS), "dvc.yaml.old")
    shutil.copy(path, backup)
    write_text(path, text.getvalue())
    return backup
