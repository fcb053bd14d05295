"""The output folder: each run replaces the last one's files, and touches no others."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from dimspot.errors import DimspotError, raise_together, some
from dimspot.io.files import file_hash, write_text

RECORD = ".dimspot-detect.json"
FORMAT = 1


def recorded(folder: Path) -> dict[Path, str]:
    """The files that `detect` last wrote in `folder`, with their hashes."""
    files = {Path(name): digest for name, digest in _read(folder, "files").items()}
    return {folder / name: digest for name, digest in files.items() if _stays_inside(name)}


def detected_sources(folder: Path) -> dict[str, str]:
    """Each file that the last run read in full, as its table spells it, and its mask or folder of masks."""
    return {source: name for source, name in _read(folder, "sources").items() if _stays_inside(Path(name))}


def _stays_inside(name: Path) -> bool:
    return not name.anchor and ".." not in name.parts


def _read(folder: Path, key: str) -> dict[str, str]:
    path = folder / RECORD
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise DimspotError(
                f"{path} has format {record['format']}, from a newer dimspot. Upgrade dimspot."
            )
        return {name: str(value) for name, value in record[key].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise DimspotError(f"{path}, the list of an earlier run's outputs, is damaged. Delete it.") from error


@contextmanager
def replacing(out: Path, planned: Iterable[Path], sources: Mapping[Path, str]) -> Iterator[Path]:
    """Yield an empty folder whose files, on success, take the place of the last run's in `out`.

    `planned` names the files, and the folders of numbered frames, to be made: a clash is refused at once.
    `sources`, as it stands at the end, is kept for `detected_sources`.
    """
    if out.exists() and not out.is_dir():
        raise DimspotError(f"{out} is a file. Give a folder for the outputs.")
    earlier = _unchanged(out)
    doomed = {path.resolve() for path in earlier}
    raise_together(
        f"These sources are outputs in {out}, which this run would replace. Choose another output folder",
        [str(path) for path in sources if doomed and path.resolve() in doomed],
    )
    _refuse_clashes(out, (file for name in planned for file in _present(out / name)), earlier)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as scratch:
        yield Path(scratch)
        _publish(Path(scratch), out, sources)


def _publish(draft: Path, out: Path, sources: Mapping[Path, str]) -> None:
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
    read = {str(path).encode(errors="backslashreplace").decode(): name for path, name in sources.items()}
    # As ASCII, since a file's name on disk need not be valid text.
    write_text(out / RECORD, json.dumps({"format": FORMAT, "files": hashes, "sources": read}, indent=2))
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
        raise DimspotError(
            f"Files that detect did not write, or that have been changed since, would be overwritten: "
            f"{some(others)}. Move them out of {out}, or choose another output folder."
        )
