"""Writing a project's files. They are the ones at the root of dimspot's own repository."""

import io
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from dimspot import layout
from dimspot.errors import DimspotError
from dimspot.files import write_text
from dimspot.progress import console

_PACKAGE = Path(__file__).parents[1]
# A wheel carries copies (see pyproject.toml); a checkout has the originals.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
COPIED = (".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".dvc/plots/by-model.json")
RAW = Path("data/raw")


def create(folder: Path, preset: str, data: Path | None, labels: str | None = None) -> None:
    """Write whichever files `folder` lacks. None that it has is changed."""
    if data and not data.is_dir():
        raise DimspotError(
            f"{data} is not a folder. Give --data the folder that holds the footage and labels."
        )
    if (folder / layout.PARAMS).exists() and (data or preset != "default"):
        raise DimspotError(
            f"{folder / layout.PARAMS} exists, and would be lost. Give a new folder, or move it away."
        )
    yaml = YAML()
    yaml.width = 120
    params = yaml.load(
        TEMPLATE / (layout.PARAMS if preset == "default" else f"pipelines/presets/{preset}.yaml")
    )
    catalogues = []
    if preset == "real":
        catalogues = _point_at(params, data or folder / RAW, folder)
    elif data:
        from dimspot.project.discover import params_for

        params = params_for(data, _as_source(data, folder), labels, params, fit_length=preset == "default")
    text = io.StringIO()
    yaml.dump(params, text)

    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in (*COPIED, "dvc.yaml")}
    # Outside the repository, the code is the installed package, which DVC cannot watch.
    files["dvc.yaml"] = files["dvc.yaml"].replace("    deps: [src/dimspot]\n", "")
    files |= {str(layout.PARAMS): text.getvalue()}
    files |= {str(empty / ".gitkeep"): "" for empty in (RAW, layout.CATALOGUES)}
    for name, content in files.items():
        if not (folder / name).exists():
            write_text(folder / name, content)
        elif (folder / name).read_bytes() != content.encode():
            console.print(f"Kept your {name}.")
    for catalogue in catalogues:
        shutil.copyfile(catalogue, folder / layout.CATALOGUES / catalogue.name)
    shutil.rmtree(folder / layout.FINGERPRINTS, ignore_errors=True)
    _start_git(folder)


def _as_source(path: Path, folder: Path) -> str:
    """Relative within the project, so that the project can be moved, and otherwise absolute."""
    path, folder = path.resolve(), folder.resolve()
    if folder.is_relative_to(path):
        raise DimspotError(
            f"The project {folder} would lie in its own data, {path}. Give it a folder beside the data."
        )
    # DVC would read ${...} in a folder's name as a variable.
    if "${" in str(path):
        raise DimspotError(f"DVC cannot name {path}. Rename it without '${{'.")
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _point_at(params: Any, data: Path, folder: Path) -> list[Path]:
    """Move the preset's sources from data/raw to `data`. Returns the star catalogues that it needs."""
    catalogues = [data / "space" / scene["catalogue"] for scene in params["simulate"].values()]
    wanted = list(catalogues)
    for dataset in params["datasets"].values():
        if Path(dataset["source"]).is_relative_to(RAW):
            wanted.append(data / Path(dataset["source"]).relative_to(RAW))
            dataset["source"] = _as_source(wanted[-1], folder)
    if missing := [path.relative_to(data).as_posix() for path in wanted if not path.exists()]:
        raise DimspotError(
            f"The real preset needs {', '.join(missing)} in {data}. Give --data a folder that holds them."
        )
    return catalogues


def _start_git(folder: Path) -> None:
    """DVC needs a repository that does not ignore the project, or to be told that there is none."""
    if not shutil.which("git"):
        write_text(folder / ".dvc/config.local", "[core]\n    no_scm = true\n")
    # 1 is for a file in a repository that does not ignore it.
    elif (
        subprocess.run(["git", "check-ignore", "-q", "dvc.yaml"], cwd=folder, capture_output=True).returncode
        != 1
    ):
        subprocess.run(["git", "init", "--quiet"], cwd=folder, capture_output=True, check=True)
