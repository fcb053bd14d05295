"""Writing a project's files. They are the ones at the root of dimspot's own repository."""

import io
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import atomic, write_text
from dimspot.io.progress import console
from dimspot.io.text import read_text
from dimspot.pipeline.retraining.runner import add_runner_files

_PACKAGE = Path(__file__).parents[2]
# A wheel carries copies (see pyproject.toml); a checkout has the originals.
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
COPIED = (
    "dvc.yaml",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvc/plots/by-model.json",
)
RAW = Path("data/raw")
PUBLIC_DATA = ("real", "spotter")
"""The presets whose `data` is a folder of public data sets."""


def create(folder: Path, preset: str, data: Path | None, labels: str | None = None) -> None:
    """Write whichever files `folder` lacks. Of those that it has, only .gitignore may gain lines.

    A reviewed folder joins a project that exists already, and is then added to its params.yaml.

    Args:
        folder: The project's folder. It is made if it is missing.
        preset: "default", or the name of a file under pipelines/presets.
        data: The user's footage, a reviewed folder or, for a preset of `PUBLIC_DATA`, the public data sets.
        labels: The format of the labels in `data`, where it holds several.
    """
    if data and not data.is_dir():
        raise DimspotError(
            f"{data} is not a folder. Give --data the folder that holds the footage and labels."
        )
    reviewed = data is not None and preset == "default" and _is_reviewed(data, labels)
    if data and reviewed and (folder / layout.PARAMS).exists():
        _join(folder, data, labels)
        return
    if (folder / layout.PARAMS).exists() and (data or preset != "default"):
        raise DimspotError(
            f"{folder / layout.PARAMS} exists, and would be lost. Give a new folder, or move it away."
        )
    if data and preset == "paper":
        raise DimspotError("The paper preset simulates its data. Leave out --data.")
    params = _yaml().load(
        TEMPLATE / (layout.PARAMS if preset == "default" else f"pipelines/presets/{preset}.yaml")
    )
    copies: dict[Path, Path] = {}
    if preset in PUBLIC_DATA:
        copies = {
            layout.CATALOGUES / each.name: each for each in _point_at(params, data or folder / RAW, folder)
        }
    elif data and reviewed:
        from dimspot.pipeline.project.from_review import params_for_review

        params, copies = params_for_review(data, _as_source(data, folder), labels)
    elif data:
        from dimspot.pipeline.project.discover import params_for

        params = params_for(data, _as_source(data, folder), labels)

    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in COPIED}
    files |= {str(layout.PARAMS): _text(params)}
    files |= {str(empty / ".gitkeep"): "" for empty in (RAW, layout.CATALOGUES)}
    _ignore(folder, files.pop(".gitignore"), data)
    for name, content in files.items():
        if not (folder / name).exists():
            write_text(folder / name, content)
        elif (folder / name).read_bytes() != content.encode():
            console.print(f"Kept your {name}.")
    add_runner_files(folder, TEMPLATE)
    for path, original in copies.items():
        if not (folder / path).exists():
            with atomic(folder / path) as draft:
                shutil.copyfile(original, draft)
    # Under the dvc.yaml of an earlier dimspot, only their absence makes DVC hash the code again.
    shutil.rmtree(folder / layout.FINGERPRINTS, ignore_errors=True)
    _start_git(folder)


def _is_reviewed(data: Path, labels: str | None) -> bool:
    from dimspot.pipeline.reviewed import is_reviewed  # A project without data needs none of its imports.

    return is_reviewed(data, labels)


def _join(folder: Path, data: Path, labels: str | None) -> None:
    from dimspot.pipeline.params import load_params
    from dimspot.pipeline.project.from_review import join

    path = folder / layout.PARAMS
    load_params(path)  # A faulty file gets its usual message, and stays as it is.
    params = _yaml().load(read_text(path))
    join(params, folder, data, _as_source(data, folder), labels)
    _ignore(folder, (TEMPLATE / ".gitignore").read_text(encoding="utf-8"), data)
    write_text(path, _text(params))


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 200, True
    return yaml


def _text(params: Any) -> str:
    text = io.StringIO()
    _yaml().dump(params, text)
    return text.getvalue()


def _ignore(folder: Path, rules: str, data: Path | None) -> None:
    """`dvc exp run` commits whatever a stage uses and git does not ignore.

    That would be the footage, and an empty mlflow.db that `dvc exp apply` puts in the place of the store.
    """
    path = folder / ".gitignore"
    own = path.read_bytes() if path.exists() else b""
    added = "" if f"/{layout.STORE}*".encode() in own.splitlines() else rules
    if data and data.resolve().is_relative_to(folder.resolve()):
        inside = data.resolve().relative_to(folder.resolve())
        if not inside.is_relative_to(RAW) and inside.parts:
            pattern = re.sub(r"[\\*?\[ ]", r"\\\g<0>", inside.as_posix())
            added += f"\n# Footage belongs to DVC.\n/{pattern}\n"
    if added:
        with atomic(path) as draft:
            draft.write_bytes(own + b"\n" * bool(own) + added.encode())
        if own:
            console.print("Added to your .gitignore what must stay out of git.")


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
    catalogues = [
        data / "space" / scene["catalogue"] for scene in params["simulate"].values() if "catalogue" in scene
    ]
    wanted = list(catalogues)
    trained = {model["dataset"] for model in params["models"].values()}
    for name, dataset in list(params["datasets"].items()):
        if not Path(dataset["source"]).is_relative_to(RAW):
            continue
        source = data / Path(dataset["source"]).relative_to(RAW)
        if source.exists() or name in trained:
            wanted.append(source)
            dataset["source"] = _as_source(source, folder)
        else:
            console.print(f"There is no {source}, so the models train without it, and may be a little worse.")
            lent = (each.get("train_with", {}) for each in params["datasets"].values())
            for block in (params["datasets"], params["inject"], params["priors"], *lent):
                block.pop(name, None)
    if missing := [path.relative_to(data).as_posix() for path in sorted(set(wanted)) if not path.exists()]:
        raise DimspotError(
            f"This preset needs {', '.join(missing)} in {data}. Give --data a folder that holds them."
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
