"""An installed dimspot has all that the checkout has."""

import ast
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dimspot.pipeline.project.create import COPIED
from dimspot.pipeline.retraining.runner import WORKFLOWS

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/dimspot"


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_the_source_imports_only_what_it_declares():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {canonicalize_name(Requirement(line).name) for line in listed}
    modules = {name.partition(".")[0] for file in PACKAGE.rglob("*.py") for name in imported(file)}
    providers = packages_distributions()
    assert not [
        module
        for module in modules - sys.stdlib_module_names - {"dimspot"}
        if declared.isdisjoint(map(canonicalize_name, providers[module]))
    ]


def test_the_wheel_carries_every_module_model_page_and_template(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = [file for file in PACKAGE.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    presets = [file.relative_to(ROOT).as_posix() for file in ROOT.glob("pipelines/presets/*")]
    wanted = {file.relative_to(PACKAGE.parent).as_posix() for file in files}
    wanted |= {f"dimspot/template/{name}" for name in (*COPIED, *WORKFLOWS, *presets, "params.yaml")}
    with zipfile.ZipFile(wheel) as archive:
        assert not wanted - set(archive.namelist())
