"""What a project holds for its runners: the workflows, and the environment that the project was made with."""

import re
import sys
from importlib.metadata import Distribution, distributions, version
from pathlib import Path

from packaging.utils import canonicalize_name

from dimspot.io.files import write_text
from dimspot.io.progress import console
from dimspot.io.text import read_text
from dimspot.runs.wheel import whole_wheel

PINNED = Path("pinned")
CONSTRAINTS = PINNED / "constraints.txt"
REQUIREMENTS = Path("requirements.txt")
WORKFLOWS = (".github/workflows/ci.yml", ".github/workflows/retrain.yml")

_INSTALL = f"""|
          python -m venv .venv
          .venv/bin/python -m pip install --quiet --constraint {CONSTRAINTS.as_posix()} uv
          .venv/bin/uv pip install --python .venv --constraint {CONSTRAINTS.as_posix()} \\
            --requirement {REQUIREMENTS} {PINNED}/dimspot-*.whl"""
_CHECK = """
      - name: Check params.yaml and dvc.yaml
        run: .venv/bin/dimspot fingerprint && .venv/bin/dvc stage list"""
_IN_A_PROJECT = {
    "make install": _INSTALL,
    ".ci/run": _INSTALL + _CHECK,
    "requirements.lock": CONSTRAINTS.as_posix(),
    'python-version: "3.11"': f"python-version-file: {PINNED}/python-version",
}
"""How a project's workflows differ from those of dimspot's own repository."""
_UNPINNED_INSTALL = ".venv/bin/python -m pip install --requirement requirements.txt"
"""Marks a workflow from before projects had pins."""
_OUR_LINE = re.compile(
    rf"""(?ix) \s* (-e \s+)? (?!-) (
        dimspot (?![\w.-]) | \S* \#egg=dimspot (?![\w.-])  # By its name,
        | \S* /dimspot (\.git)? /? (@\S+)? (\s|$)          # as a repository or a folder,
        | (\S*/)? dimspot-\d\S* \.(whl|tar\.gz|zip)        # or as a file.
    ) | \#\ For\ GitHub\ Actions, | .* \b{PINNED}/constraints"""
)
"""In requirements.txt, one that names a dimspot, or that `init` wrote."""
_OF_TORCHS_BUILD = re.compile(r"nvidia-|cuda-|triton")
"""Each build of torch names its own, and a runner may need another build than this machine."""


def add_runner_files(folder: Path, template: Path) -> None:
    """Give the project `folder` whichever it lacks of the workflows, the pins and requirements.txt.

    Args:
        folder: The project's folder.
        template: The folder that holds dimspot's own workflows.
    """
    if not (folder / CONSTRAINTS).exists():
        _pin(folder)
    files = {name: _workflow(template / name) for name in WORKFLOWS}
    for name, text in (files | {str(REQUIREMENTS): _requirements(folder)}).items():
        if not (folder / name).exists():
            write_text(folder / name, text)
        elif (folder / name).read_bytes() != text.encode():
            console.print(f"Kept your {name}.")


def upgrade_runner_files(folder: Path, template: Path) -> None:
    """Pin today's environment, and replace the workflows that install without pins. It says what it did.

    Args:
        folder: The project's folder.
        template: The folder that holds dimspot's own workflows.
    """
    if folder.resolve() == template.resolve():  # dimspot's own repository has a lock.
        return
    lines = read_text(folder / REQUIREMENTS).splitlines() if (folder / REQUIREMENTS).exists() else []
    _pin(folder)
    own = "".join(f"{line}\n" for line in lines if not _OUR_LINE.match(line))
    write_text(folder / REQUIREMENTS, _requirements(folder) + own)
    console.print(f"Pinned this environment in {PINNED}/ and {REQUIREMENTS}. Commit them for your runners.")
    for name in WORKFLOWS:
        if (path := folder / name).is_file() and _UNPINNED_INSTALL in (old := read_text(path)):
            # GitHub runs only the files that end in .yml.
            write_text(path.with_name(f"{path.name}.old"), old)
            write_text(path, _workflow(template / name))
            console.print(
                f"Updated {name}. If you had edited it, make those edits again: see {path.name}.old."
            )


def warn_of_another_mlflow() -> None:
    """Runners with an older MLflow than this machine's cannot open the store that it pushes."""
    pins = read_text(CONSTRAINTS).split() if CONSTRAINTS.is_file() else None
    installed = f"mlflow=={version('mlflow')}"
    if pins and not {installed, f"{installed}.*"}.intersection(pins):
        console.print(
            f"Warning: this machine has {installed}, and {CONSTRAINTS} gives your runners another version. "
            "Run `dimspot upgrade` and commit the result, so that both can open the store."
        )


def _workflow(original: Path) -> str:
    text = original.read_text(encoding="utf-8")
    for ours, theirs in _IN_A_PROJECT.items():
        text = text.replace(ours, theirs)
    return text


def _requirements(folder: Path) -> str:
    wheels = (
        f"./{wheel.relative_to(folder).as_posix()}\n" for wheel in (folder / PINNED).glob("dimspot-*.whl")
    )
    return f"--constraint {CONSTRAINTS.as_posix()}\n{''.join(wheels)}"


def _pin(folder: Path) -> None:
    wheel = whole_wheel(folder / PINNED)
    for earlier in set(wheel.parent.glob("dimspot-*.whl")) - {wheel}:
        earlier.unlink()
    write_text(folder / PINNED / "python-version", "{}.{}\n".format(*sys.version_info))
    header = "# The versions that were installed beside dimspot. `dimspot upgrade` writes this file again."
    write_text(folder / CONSTRAINTS, "\n".join([header, *_installed(), ""]))


def _installed() -> list[str]:
    """As constraints, which fix a package's version but install it only where something needs it."""
    pins: dict[str, str | None] = {}
    for package in distributions():
        # An interrupted uninstall leaves one with no name.
        name = canonicalize_name(package.metadata["Name"] or "")
        if name not in ("", "dimspot") and not _OF_TORCHS_BUILD.match(name):
            pins.setdefault(
                name, _on_the_index(package)
            )  # The first on the path is the one that is imported.
    return [f"{name}=={pins[name]}" for name in sorted(pins) if pins[name]]


def _on_the_index(package: Distribution) -> str | None:
    """The version by which the index knows it. One from git or from a folder may be another package there."""
    if (package.read_text("INSTALLER") or "").strip() == "conda":
        # conda builds each package from a folder, and may leave off the last number, as with OpenCV's.
        release = re.match(r"\d+(\.\d+)*", package.version)
        return f"{release[0]}.*" if release else None
    if re.search("vcs_info|dir_info", package.read_text("direct_url.json") or ""):
        return None
    return package.version.partition("+")[0]  # A suffix such as +cpu names a build.
