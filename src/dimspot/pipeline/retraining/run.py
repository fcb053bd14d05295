"""Pull, reproduce, push and report."""

import os
import subprocess
import sys
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.pipeline.retraining import snapshots
from dimspot.pipeline.retraining.overrides import override
from dimspot.pipeline.retraining.summary import summary
from dimspot.runs.decisions import read_decisions
from dimspot.runs.location import has_registry


def retrain(changes: str) -> str:
    """Pull, run the pipeline and push. Under GitHub Actions, set the job's summary and its output `changed`.

    Args:
        changes: Overrides for params.yaml, as in "seed=1 models.sti.epochs=8".

    Returns:
        The summary, as Markdown.
    """
    before = _results()
    override(changes)
    snapshots.pull()
    if read_decisions() and not has_registry(Path()):
        raise DimspotError(
            f"{layout.PROMOTION} names champions, but the DVC remote holds no store, so a worse model "
            "could become champion. Run `dimspot store push` where they were trained. To start a new "
            f"registry, delete {layout.PROMOTION} and commit that."
        )
    _dvc("pull", "--allow-missing", "--run-cache")
    try:
        _dvc("repro")
    finally:
        # Also after a failure, which so costs no model that was finished.
        if has_registry(Path()):
            snapshots.push()
        _dvc("push", "--run-cache")
    decisions = read_decisions()
    write_text(layout.SUMMARY, text := summary(decisions))
    changed = _results() != before or any(each.promoted for each in decisions.values())
    _tell_github("GITHUB_STEP_SUMMARY", text)
    _tell_github("GITHUB_OUTPUT", f"changed={str(changed).lower()}\n")
    return text


def _dvc(*arguments: str) -> None:
    # The stages call `dimspot`, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if subprocess.call([sys.executable, "-m", "dvc", *arguments], env=os.environ | {"PATH": path}):
        raise DimspotError(f"`dvc {arguments[0]}` failed, as it says above.")


def _results() -> dict[Path, bytes]:
    """What is worth a pull request. dvc.lock changes at every run, since it holds the store's hash."""
    patterns = (layout.PARAMS, layout.splits("*").with_name("*"), layout.metrics("*"))
    return {file: file.read_bytes() for pattern in patterns for file in Path().glob(pattern.as_posix())}


def _tell_github(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8") as file:
            file.write(text)
