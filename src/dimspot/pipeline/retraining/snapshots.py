"""The MLflow store and the record of splits, kept as numbered archives in the DVC remote.

DVC's own outputs will not do: they follow dvc.lock, which lags until a pull request is merged.
"""

import os
import re
import shutil
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dimspot.datasets.split import adopt_splits
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import write_text
from dimspot.io.progress import console
from dimspot.runs.location import has_registry, holds_store, journal

FOLDER = "dimspot-store-1"
"""In the remote. Its number is the format's version."""
KEPT = 5
"""How many snapshots the remote keeps."""
_SCRATCH = layout.SNAPSHOT.parent
_SPLITS = layout.splits("any").parent


@dataclass(frozen=True)
class _RemoteFolder:
    fs: Any
    folder: str

    def numbers(self) -> list[int]:
        names = map(self.fs.name, self.fs.find(self.folder)) if self.fs.exists(self.folder) else ()
        return sorted(int(name[:-4]) for name in names if re.fullmatch(r"\d+\.zip", name))

    def path(self, number: int) -> str:
        return self.fs.join(self.folder, f"{number:06}.zip")


def pull() -> bool:
    """Take the newest archive. Returns whether there is one. A store that it replaces is set aside."""
    with _remote_folder() as archives, tempfile.TemporaryDirectory(dir=_SCRATCH) as name:
        if not (newest := max(archives.numbers(), default=0)) or (
            newest == _base() and holds_store(layout.STORE)
        ):
            return bool(newest)
        scratch = Path(name)
        archives.fs.get_file(archives.path(newest), str(scratch / "store.zip"))
        with zipfile.ZipFile(scratch / "store.zip") as archive:
            archive.extractall(scratch)
        for theirs in (scratch / _SPLITS).glob("*.csv"):
            adopt_splits(theirs, layout.splits(theirs.stem))
        if (scratch / layout.STORE).exists():
            _set_aside()
            if (scratch / layout.ARTIFACTS).exists():
                (scratch / layout.ARTIFACTS).rename(layout.ARTIFACTS)
            (scratch / layout.STORE).replace(layout.STORE)
        write_text(layout.SNAPSHOT, str(newest))
    console.print(f"Pulled snapshot {newest} of the store.")
    return True


def push() -> None:
    """Add an archive, unless another machine has added one since this folder's `pull`."""
    if not has_registry(Path()):
        raise DimspotError(f"There is no {layout.STORE} here to push. Run `dvc repro` first.")
    with _remote_folder() as archives, tempfile.TemporaryDirectory(dir=_SCRATCH) as name:
        _pack(file := Path(name, "store.zip"))
        numbers = archives.numbers()
        if numbers and numbers[-1] != _base():
            raise DimspotError(
                f"The DVC remote has snapshot {numbers[-1]} of the store, which this folder does not carry "
                "on from, so pushing would lose its champions. Run `dimspot store pull`, and try again."
            )
        number = max(numbers, default=0) + 1
        archives.fs.makedirs(archives.folder, exist_ok=True)
        archives.fs.put_file(str(file), archives.path(number))
        write_text(layout.SNAPSHOT, str(number))
        for old in numbers[: 1 - KEPT]:
            archives.fs.remove(archives.path(old))
    console.print(f"Pushed snapshot {number} of the store.")


@contextmanager
def _remote_folder() -> Iterator[_RemoteFolder]:
    from dvc.config import NoRemoteError
    from dvc.repo import Repo

    if not layout.PARAMS.is_file():
        raise DimspotError(f"There is no {layout.PARAMS} here. Run this in a project's folder.")
    _SCRATCH.mkdir(exist_ok=True)
    try:
        with Repo() as repo:
            remote = repo.cloud.get_remote()
            yield _RemoteFolder(remote.fs, remote.fs.join(remote.path, FOLDER))
    except NoRemoteError:
        raise DimspotError("The project has no DVC remote. Add one: dvc remote add -d NAME URL") from None
    except DimspotError:
        raise
    except Exception as error:  # Each kind of remote raises its own library's errors.
        raise DimspotError(
            f"Cannot use {FOLDER} in the DVC remote: {error}. Check `dvc remote list`."
        ) from error


def _pack(file: Path) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in _SPLITS.glob("[!.]*"):
            archive.write(path)
        if holds_store(layout.STORE):
            copy = file.with_name(layout.STORE.name)
            with closing(sqlite3.connect(layout.STORE)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            archive.write(copy, layout.STORE)
            for path in layout.ARTIFACTS.glob("[!.]*/**/*"):
                archive.write(path)


def _set_aside() -> None:
    # With its journal, which SQLite would otherwise play back into the database that takes its place.
    parts = (layout.STORE, journal(layout.STORE), layout.ARTIFACTS)
    if own := [path for path in parts if path.exists()]:
        aside = tempfile.mkdtemp(prefix="earlier-store-", dir=_SCRATCH)
        for path in own:
            shutil.move(path, aside)
        console.print(f"This folder's own store is now in {os.path.relpath(aside)}.")


def _base() -> int:
    return int(layout.SNAPSHOT.read_text()) if layout.SNAPSHOT.is_file() else 0
