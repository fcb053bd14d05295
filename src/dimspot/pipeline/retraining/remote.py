"""dimspot's own folder in the project's DVC remote.

Remotes differ. One over HTTP can neither list nor delete, and others may list a new file late. All of them
can read a file by its name, so nothing here trusts a listing or an upload without doing that.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dimspot.errors import DimspotError
from dimspot.io import layout
from dimspot.io.files import file_hash
from dimspot.runs.location import without_secrets
from dimspot.runs.retry import retried

FOLDER = "dimspot-store-1"
"""Its number is the format's version."""
SCRATCH = layout.SNAPSHOT.parent


@dataclass(frozen=True)
class RemoteFolder:
    """The folder, and a local one for the files on their way."""

    fs: Any
    path: str
    scratch: Path

    @property
    def can_list(self) -> bool:
        """A remote that cannot list cannot delete either."""
        return self.fs.protocol not in ("http", "https")

    def names(self) -> list[str]:
        """The files that the remote lists, which may not be all."""
        return list(map(self.fs.name, self.fs.find(self.path))) if self.fs.exists(self.path) else []

    def get(self, name: str) -> Path | None:
        """A local copy of the file `name`, or None if the remote answers that it has none."""
        (copy := self.scratch / "fetched" / name).parent.mkdir(exist_ok=True)
        self.fs.fs.invalidate_cache()
        try:
            # Over HTTP, `exists` gives False for a refusal or a server's error too.
            if self.can_list and not self.fs.exists(self.fs.join(self.path, name)):
                return None
            self.fs.get_file(self.fs.join(self.path, name), str(copy))
        except FileNotFoundError:
            return None
        return copy

    def unpack(self, name: str) -> Path | None:
        """A local folder with the contents of the zip file `name`, or None if there is no such file."""
        copy = self.get(name)
        return copy and self.unpacked(copy)

    def unpacked(self, copy: Path) -> Path:
        """A local folder with the contents of a zip file from `get`."""
        shutil.rmtree(folder := self.scratch / "unpacked", ignore_errors=True)
        folder.mkdir()
        try:
            with zipfile.ZipFile(copy) as archive:
                archive.extractall(folder)
        except (zipfile.BadZipFile, zlib.error):
            raise DimspotError(
                f"The DVC remote gives something other than a whole zip file for {FOLDER}/{copy.name}. Check "
                "the remote's address and login. If an upload was cut short, delete that one file there."
            ) from None
        return folder

    def put(self, file: Path, new: bool = False) -> None:
        """Upload `file` under its own name, and see that the remote gives it back.

        Args:
            file: In `scratch`.
            new: Whether it is a zip file that must not take the place of another machine's.
        """
        retried(lambda: self._put(file, new))

    def remove(self, name: str) -> None:
        self.fs.remove(self.fs.join(self.path, name))

    def _put(self, file: Path, new: bool) -> None:
        there = self.get(file.name) if new else None
        if there and zipfile.is_zipfile(there) and file_hash(there) != file_hash(file):
            raise DimspotError(
                f"Another machine has just put {FOLDER}/{file.name} in the DVC remote, so pushing would lose "
                "its champions. Run `dimspot store pull`, and try again."
            )
        self.fs.makedirs(self.path, exist_ok=True)
        self.fs.put_file(str(file), self.fs.join(self.path, file.name))
        if (copy := self.get(file.name)) is None or file_hash(copy) != file_hash(file):
            raise DimspotError(
                f"The DVC remote accepted {FOLDER}/{file.name}, but does not give it back. Check that it "
                "stores uploads. An HTTP server may need `dvc remote modify NAME method PUT`."
            )


@contextmanager
def remote_folder() -> Iterator[RemoteFolder]:
    """Open the folder in the default remote of the project in the working directory."""
    from dvc.config import NoRemoteError
    from dvc.repo import Repo

    if not layout.PARAMS.is_file():
        raise DimspotError(f"There is no {layout.PARAMS} here. Run this in a project's folder.")
    SCRATCH.mkdir(exist_ok=True)
    try:
        with Repo() as repo, tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
            remote = repo.cloud.get_remote()
            yield RemoteFolder(remote.fs, remote.fs.join(remote.path, FOLDER), Path(scratch))
    except NoRemoteError:
        raise DimspotError("The project has no DVC remote. Add one: dvc remote add -d NAME URL") from None
    except DimspotError:
        raise
    except Exception as error:  # Each kind of remote raises its own library's errors.
        raise DimspotError(
            without_secrets(f"Cannot use {FOLDER} in the DVC remote: {error}. Check `dvc remote list`.")
        ) from None
