"""The MLflow store and the record of splits, kept as numbered archives in the DVC remote.

DVC's own outputs will not do: they follow dvc.lock, which lags until a pull request is merged.
"""

import os
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

from dimspot.datasets.split import adopt_splits
from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash, write_text
from dimspot.io.progress import console
from dimspot.pipeline.retraining.remote import FOLDER, SCRATCH, RemoteFolder, remote_folder
from dimspot.runs.location import copy_database, has_registry, holds_store, is_sound, journal

KEPT = 5
"""How many snapshots the remote keeps, if it can delete."""
_NEWEST = "newest"
"""The file that holds the last number, for those who read the remote over HTTP."""
_SPLITS = layout.splits("any").parent


def pull() -> bool:
    """Take the newest archive. Returns whether there is one. A store that it replaces is set aside."""
    with remote_folder() as remote:
        if not (newest := _newest(remote)):
            return False
        if _is_base(newest, archive := _fetched(remote, newest)) and is_sound(layout.STORE):
            console.print(f"This folder's store already carries on from snapshot {newest}.")
            return True
        theirs = remote.unpacked(archive)
        for splits in (theirs / _SPLITS).glob("*.csv"):
            adopt_splits(splits, layout.splits(splits.stem))
        if (theirs / layout.STORE).exists():
            _set_aside()
            if (theirs / layout.ARTIFACTS).exists():
                (theirs / layout.ARTIFACTS).rename(layout.ARTIFACTS)
            (theirs / layout.STORE).replace(layout.STORE)
        _set_base(newest, archive)
    console.print(f"Pulled snapshot {newest} of the store.")
    return True


def push() -> None:
    """Add an archive, unless another machine has added one since this folder's `pull`."""
    if not has_registry(Path()):
        raise DimspotError(f"There is no {layout.STORE} here to push. Run `dvc repro` first.")
    if holds_store(layout.STORE) and not is_sound(layout.STORE):
        raise DimspotError(f"{layout.STORE} is damaged. Put back a copy of it, or run `dimspot store pull`.")
    with remote_folder() as remote:
        # Packed first, to leave little time between the check and the upload.
        _pack(file := remote.scratch / "store.zip")
        if (newest := _newest(remote)) and not _is_base(newest, _fetched(remote, newest)):
            raise DimspotError(
                f"The DVC remote has snapshot {newest} of the store, which this folder does not carry "
                "on from, so pushing would lose its champions. Run `dimspot store pull`, and try again."
            )
        number = newest + 1
        remote.put(file := file.rename(file.with_name(_name(number))), new=True)
        _set_base(number, file)
        write_text(pointer := remote.scratch / _NEWEST, str(number))
        remote.put(pointer)
        for old in _listed(remote) if remote.can_list else ():
            if old <= number - KEPT:
                remote.remove(_name(old))
    console.print(f"Pushed snapshot {number} of the store.")


def _name(number: int) -> str:
    return f"{number:06}.zip"


def _listed(remote: RemoteFolder) -> list[int]:
    return [int(name[:-4]) for name in remote.names() if re.fullmatch(r"\d+\.zip", name)]


def _newest(remote: RemoteFolder) -> int:
    """The last snapshot's number, or 0. Listings and caches lag, so the next ones are asked for by name."""
    if remote.can_list:
        number = max(_listed(remote), default=0)
    else:
        pointer = remote.get(_NEWEST)
        text = pointer.read_bytes().strip() if pointer else b""
        number = int(text) if text.isdigit() else 0
    # Unpacking refuses the page that some servers give for any address.
    while remote.unpack(_name(number + 1)):
        number += 1
    return number


def _fetched(remote: RemoteFolder, newest: int) -> Path:
    if (archive := remote.get(_name(newest))) is None:
        raise DimspotError(
            f"The DVC remote names snapshot {newest} as its newest, but has no {FOLDER}/{_name(newest)}. "
            f"Try again. If you deleted it, write the number of the one before into {FOLDER}/{_NEWEST}."
        )
    return archive


def _pack(file: Path) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in _SPLITS.glob("[!.]*"):
            archive.write(path)
        if holds_store(layout.STORE):
            copy_database(layout.STORE, copy := file.with_name(layout.STORE.name))
            archive.write(copy, layout.STORE)
            for path in layout.ARTIFACTS.glob("[!.]*/**/*"):
                archive.write(path)


def _set_aside() -> None:
    # With its journal, which SQLite would otherwise play back into the database that takes its place.
    parts = (layout.STORE, journal(layout.STORE), layout.ARTIFACTS)
    if own := [path for path in parts if path.exists()]:
        aside = tempfile.mkdtemp(prefix="earlier-store-", dir=SCRATCH)
        for path in own:
            shutil.move(path, aside)
        console.print(f"This folder's own store is now in {os.path.relpath(aside)}.")


def _set_base(number: int, archive: Path) -> None:
    """With the hash, since of two uploads at one moment, the later takes the number of the earlier."""
    write_text(layout.SNAPSHOT, f"{number} {file_hash(archive)}")


def _is_base(number: int, archive: Path) -> bool:
    """Whether this folder last pulled or pushed that snapshot. The first release recorded only the number."""
    base = layout.SNAPSHOT.read_text().split() if layout.SNAPSHOT.is_file() else []
    return base in ([str(number)], [str(number), file_hash(archive)])
