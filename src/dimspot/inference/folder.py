"""The output folder: each run replaces the last one's files, and touches no others."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dimspot.errors import DimspotError, raise_together
from dimspot.files import file_hash, write_json

RECORD = ".dimspot-detect.json"
FORMAT = 1


def recorded(folder: Path) -> dict[Path, str]:
    """The files that `detect` last wrote in `folder`, with their hashes."""
    path = folder / RECORD
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise DimspotError(
                f"{path} has format {record['format']}, from a newer dimspot. Upgrade dimspot."
            )
        files = {Path(name): digest for name, digest in record["files"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DimspotError(f"{path}, the list of an earlier run's outputs, is damaged. Delete it.") from error
    return {
        folder / name: digest for name, digest in files.items() if not name.anchor and ".." not in name.parts
    }


@contextmanager
def replacing(out: Path, planned: Iterable[Path], inputs: Iterable[Path]) -> Iterator[Path]:
    """Yield an empty folder whose files, on success, take the place of the last run's in `out`.

    `planned` names the files, and the folders of numbered frames, to be made: a clash is refused at once.
    """
    if out.exists() and not out.is_dir():
        raise DimspotError(f"{out} is a file. Give a folder for the outputs.")
    earlier = _unchanged(out)
    doomed = {path.resolve() for path in earlier}
    raise_together(
        f"These sources are outputs in {out}, which this run would replace. Choose another output folder",
        [str(path) for path in inputs if doomed and path.resolve() in doomed],
    )
    _refuse_clashes(out, (file for name in planned for file in _present(out / name)), earlier)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        yield Path(scratch)
        _publish(Path(scratch), out)


def _publish(draft: Path, out: Path) -> None:
    # The table goes first and comes last: while it is there, the folder holds one whole run.
    names = [file.relative_to(draft) for file in draft.rglob("*") if file.is_file()]
    names.sort(key=lambda name: (name.suffix == ".csv", name))
    hashes = {name.as_posix(): file_hash(draft / name) for name in names}
    earlier = _unchanged(out)
    _refuse_clashes(out, (out / name for name in names if (out / name).exists()), earlier)
    for path in sorted(earlier, key=lambda path: path.suffix != ".csv"):
        path.unlink()
    for folder in sorted(
        {out / up for path in earlier for up in path.relative_to(out).parents[:-1]}, reverse=True
    ):
        with suppress(OSError):  # It still holds someone's files.
            folder.rmdir()
    write_json(out / RECORD, {"format": FORMAT, "files": hashes})
    for name in names:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)


def _unchanged(out: Path) -> set[Path]:
    """The last run's files. One that has been edited since is the user's."""
    return {path for path, digest in recorded(out).items() if path.is_file() and file_hash(path) == digest}


def _present(planned: Path) -> list[Path]:
    if planned.is_dir():
        return [file for file in planned.iterdir() if file.stem.isdigit()]
    return [planned] if planned.exists() else []


def _refuse_clashes(out: Path, present: Iterable[Path], earlier: set[Path]) -> None:
    def identity(path: Path) -> tuple[int, str]:  # A file system may ignore letter case.
        return path.stat().st_ino, path.name.casefold()

    ours = set(map(identity, earlier))
    if others := [path for path in present if identity(path) not in ours]:
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        raise DimspotError(
            f"{others[0]}{more} would be overwritten, but detect did not write it or it has been changed "
            f"since. Move it out of {out}, or choose another output folder."
        )
