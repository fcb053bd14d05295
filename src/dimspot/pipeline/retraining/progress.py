"""How far a retraining got, kept in the DVC remote for the next runner: dvc.lock and the checkpoints.

Git has dvc.lock only once a pull request is merged, and an unfinished run opens none.
"""

import hashlib
import shlex
import shutil
import zipfile
from pathlib import Path

from dimspot.io import layout
from dimspot.io.files import atomic, file_hash
from dimspot.io.progress import console
from dimspot.io.text import read_yaml
from dimspot.pipeline.retraining.remote import remote_folder

_LOCK = Path("dvc.lock")
_BASE = "base"
"""In the archive, the hash of the dvc.lock that the run began with."""
_CHECKPOINTS = f"{layout.training_state('*').as_posix()}/*.ckpt"
_EVER_NEW = ("promote", "fingerprint")
"""Stages whose outputs differ on every runner: the store, and the times of large files."""


def lock_hash() -> str:
    """That of dvc.lock, or "" if there is none."""
    return file_hash(_LOCK) if _LOCK.is_file() else ""


def pull(changes: str) -> None:
    """Take over from the last run that had the overrides `changes`."""
    with remote_folder() as remote:
        if (last := remote.unpack(_archive_name(changes))) is None:
            return
        # If another dvc.lock has been committed since, that one is the newer.
        if (last / _LOCK).is_file() and (last / _BASE).read_text() == lock_hash():
            (last / _LOCK).replace(_LOCK)
        # A checkpoint is named after its params, data and code, so training ignores those that no longer fit.
        for checkpoint in last.glob(_CHECKPOINTS):
            if not (own := checkpoint.relative_to(last)).exists():
                with atomic(own) as draft:
                    shutil.move(checkpoint, draft)
                console.print(f"Pulled a checkpoint of {own.parent.name}.")


def push(changes: str, base: str, finished: bool) -> None:
    """Keep this run's progress for the next one that has the same overrides.

    Args:
        changes: The run's overrides.
        base: What `lock_hash` gave before the run.
        finished: Whether every stage ran, so that no checkpoint is of use any more.
    """
    with remote_folder() as remote:
        with zipfile.ZipFile(file := remote.scratch / _archive_name(changes), "w") as archive:
            archive.writestr(_BASE, base)
            for path in filter(Path.is_file, [_LOCK, *([] if finished else Path().glob(_CHECKPOINTS))]):
                archive.write(path)
        remote.put(file)


def reached() -> object:
    """A value that changes whenever a stage or an epoch is finished."""
    stages = read_yaml(_LOCK).get("stages", {}) if _LOCK.is_file() else {}
    lasting = {name: stage.get("outs") for name, stage in stages.items() if name not in _EVER_NEW}
    return lasting, {file_hash(path) for path in Path().glob(_CHECKPOINTS)}


def _archive_name(changes: str) -> str:
    """Runs with other overrides may come in between, so each set of them has its own archive."""
    overrides = "\n".join(shlex.split(changes))
    return f"progress-{hashlib.sha256(overrides.encode()).hexdigest()[:16]}.zip"
