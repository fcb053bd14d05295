"""Writing and deleting files in an output folder, and never one that is a user's.

A file is ours only while the record lists it with its present content. Each content is recorded before it
is written, so a kill at any moment leaves no file of ours that looks like someone else's.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from dimspot.errors import DimspotError, some
from dimspot.inference.record import FOLDER_ITSELF, WORK, Record
from dimspot.io.files import file_hash


class Outputs:
    """The files in `folder`, each named by its path from there."""

    def __init__(self, folder: Path, record: Record) -> None:
        self._folder, self._record = folder, record
        self._written: dict[str, tuple[hashlib._Hash, tuple[int, int]]] = {}

    def _is_ours(self, name: str, orphan: bool = False) -> bool:
        path, digests = self._folder / name, self._record.digests(name, orphan)
        return bool(digests) and path.is_file() and file_hash(path) in digests

    def refuse_clashes(self, planned: Iterable[str]) -> None:
        """Raise if any of these files, or a numbered file in any of these folders, is someone else's."""
        present = []
        for name in planned:
            if (path := self._folder / name).is_dir():
                present += [f"{name}/{file.name}" for file in path.iterdir() if file.stem.isdigit()]
            elif path.exists():
                present.append(name)
        if others := [name for name in present if not self._is_ours(name)]:
            # A file system may ignore letter case.
            spellings = {name.casefold(): name for name in self._record.all_files()}
            others = [name for name in others if not self._is_ours_as(name, spellings.get(name.casefold()))]
        if others:
            raise DimspotError(
                "Files that detect did not write, or that have been changed since, would be overwritten: "
                f"{some([self._folder / name for name in others])}. Move them out of {self._folder}, "
                "or choose another output folder."
            )

    def _is_ours_as(self, name: str, spelling: str | None) -> bool:
        return bool(
            spelling and self._is_ours(spelling) and (self._folder / name).samefile(self._folder / spelling)
        )

    def place(self, sources: Iterable[int], staging: Path) -> None:
        """Move these sources' waiting files from `staging` to their places."""
        with self._record.step():
            for source in sources:
                names = [
                    name for name in self._record.files(source, placed=False) if (staging / name).exists()
                ]
                self.refuse_clashes(names)
                for name in names:
                    (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (staging / name).replace(self._folder / name)
                self._record.mark_placed(source)

    def remove_orphans(self) -> None:
        """Delete the files of the results that have been replaced."""
        for name in self._record.files(None):
            if self._is_ours(name, orphan=True):
                self._delete(name)
        with self._record.step():
            self._record.forget_orphans()

    def keep_only(self, names: Iterable[str]) -> None:
        """Of the files that cover all sources, delete any but these."""
        for name in set(self._record.files(FOLDER_ITSELF)).difference(names):
            self._withdraw(name)

    def _withdraw(self, name: str) -> None:
        if self._is_ours(name):
            self._delete(name)
        with self._record.step():
            self._record.claim(name, ())

    def _delete(self, name: str) -> None:
        (self._folder / name).unlink()
        with suppress(OSError):  # The folder still holds other files.
            for parent in Path(name).parents[:-1]:
                (self._folder / parent).rmdir()

    def write(self, name: str, make: Callable[[Path], object]) -> None:
        """Replace a file that covers all sources by what `make` writes, if anything, at a given path."""
        path, draft = self._folder / name, self._folder / WORK / f"draft-{name}"
        try:
            draft.unlink(missing_ok=True)
            make(draft)
            if not draft.exists():
                self._withdraw(name)
                return
            with draft.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
            self.refuse_clashes([name])
            with self._record.step():
                self._record.claim(name, [digest.hexdigest(), *([file_hash(path)] if path.exists() else [])])
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._written[name] = digest, _stamp(path)

    def append(self, name: str, data: bytes) -> bool:
        """Add to a file that `write` made. False, with nothing done, if it has been touched since."""
        path = self._folder / name
        if name not in self._written or not path.exists() or _stamp(path) != self._written[name][1]:
            return False
        digest, (size, _) = self._written.pop(name)
        before = digest.hexdigest()
        digest.update(data)
        with self._record.step():
            self._record.claim(name, [before, digest.hexdigest()])
        with path.open("ab", buffering=0) as file:
            try:
                rest = memoryview(data)
                while rest:
                    rest = rest[file.write(rest) :]
            except BaseException:  # A full disk must not leave half a row.
                file.truncate(size)
                raise
        self._written[name] = digest, _stamp(path)
        return True


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
