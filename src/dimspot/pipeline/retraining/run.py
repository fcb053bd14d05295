"""Pull, reproduce, push and report."""

import math
import os
import time
from contextlib import ExitStack
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.pipeline.retraining import progress, snapshots
from dimspot.pipeline.retraining.commands import dvc
from dimspot.pipeline.retraining.overrides import override
from dimspot.pipeline.retraining.summary import summary
from dimspot.runs.decisions import read_decisions
from dimspot.runs.location import has_registry

_UNFINISHED = (
    "## Not finished yet\n\nThe {minutes:g} minutes are up. The finished stages and epochs are in the DVC "
    "remote, and the next run with the same overrides carries on from there.\n"
)


def retrain(changes: str, minutes: float = math.inf) -> str:
    """Pull, run the pipeline and push. Under GitHub Actions, set the job's summary and outputs.

    Args:
        changes: Overrides for params.yaml, as in "seed=1 models.sti.epochs=8".
        minutes: After this long the pipeline is stopped, and its progress is pushed for the next run.

    Returns:
        The summary, as Markdown.
    """
    deadline, before, base = time.monotonic() + 60 * minutes, _results(), progress.lock_hash()
    override(changes)
    snapshots.pull()
    if read_decisions() and not has_registry(Path()):
        raise DimspotError(
            f"{layout.PROMOTION} names champions, but the DVC remote holds no store, so a worse model "
            "could become champion. Run `dimspot store push` where they were trained."
        )
    progress.pull(changes)
    dvc("pull", "--allow-missing", "--run-cache")
    start, finished = progress.reached(), False
    try:
        finished = dvc("repro", deadline=deadline)
    finally:
        # Also after a failure, which so costs no finished epoch. They run last to first, and all are tried.
        with ExitStack() as pushes:
            pushes.callback(progress.push, changes, base, finished)
            pushes.callback(dvc, "push", "--run-cache")
            if has_registry(Path()):
                pushes.callback(snapshots.push)
    if not finished:
        # The workflow would otherwise start one run after another for ever.
        if progress.reached() == start:
            raise DimspotError(
                f"No stage and no epoch was finished in {minutes:g} minutes, so another run would get no "
                "further. Give the model fewer `steps` and more `epochs`, or raise RETRAIN_MINUTES on a "
                "runner of your own."
            )
        _tell_github("GITHUB_STEP_SUMMARY", text := _UNFINISHED.format(minutes=minutes))
        _tell_github("GITHUB_OUTPUT", "unfinished=true\n")
        return text
    decisions = read_decisions()
    write_text(layout.SUMMARY, text := summary(decisions))
    changed = _results() != before or any(each.promoted for each in decisions.values())
    _tell_github("GITHUB_STEP_SUMMARY", text)
    _tell_github("GITHUB_OUTPUT", f"changed={str(changed).lower()}\n")
    return text


def _results() -> dict[Path, bytes]:
    """What is worth a pull request. dvc.lock changes at every run, since it holds the store's hash."""
    patterns = (layout.PARAMS, layout.splits("*").with_name("*"), layout.metrics("*"))
    return {file: file.read_bytes() for pattern in patterns for file in Path().glob(pattern.as_posix())}


def _tell_github(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8") as file:
            file.write(text)
