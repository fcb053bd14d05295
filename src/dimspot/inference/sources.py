"""Turning the files, folders and globs that a user gives into clips."""

import glob
import os
from collections.abc import Callable, Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path

from dimspot.errors import DimspotError
from dimspot.inference.folder import recorded
from dimspot.io.clips import VIDEO_SUFFIXES, Clip, find_clips, natural_key
from dimspot.io.images import IMAGE_SUFFIXES, has_suffix

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def find_sources(sources: Sources, sequences: bool, out: Path | None = None) -> tuple[list[Clip], list[str]]:
    """The clips in the order given, each file once, and a message for each source that holds none.

    With `sequences`, the single images that share a folder are one clip. Searches of folders and globs
    pass over `out` and over what earlier runs wrote.
    """
    clips: dict[Path, Clip] = {}
    problems = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        try:
            for clip in _search(os.fspath(source), out):
                clips.setdefault(clip.files[0].resolve(), clip)
        except DimspotError as error:
            problems.append(str(error))
        except OSError as error:
            problems.append(f"{error.filename or source}: {error.strerror}.")
    return _join(clips.values()) if sequences else list(clips.values()), problems


def _search(source: str, out: Path | None) -> list[Clip]:
    if not source:  # An unset shell variable must not mean the current folder.
        raise DimspotError("A source is empty. Give a file, a folder or a glob.")
    path = Path(source) if Path(source).exists() else Path(source).expanduser()
    if path.is_dir():
        root, clips = path, find_clips(path)
    elif path.exists() or not glob.has_magic(source):
        return find_clips(path)
    else:
        root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        clips = [clip for match in _expand(str(path)) for clip in find_clips(match)]
    is_output = _output_test(root, out)
    if not (clips := [clip for clip in clips if not is_output(clip.files[0])]):
        raise DimspotError(f"{source}: no image or video was found. Check the path.")
    return clips


def _expand(pattern: str) -> list[Path]:
    # Brackets are more often part of a folder's name than a set of characters.
    for spelling in (pattern.replace("[", "[[]"), pattern):
        if matches := [Path(name) for name in glob.glob(spelling, recursive=True)]:  # noqa: PTH207
            break
    footage = (path for path in matches if path.is_dir() or has_suffix(path, IMAGE_SUFFIXES + VIDEO_SUFFIXES))
    return sorted(footage, key=natural_key)


def _output_test(root: Path, out: Path | None) -> Callable[[Path], bool]:
    """A test of whether a file below `root` lies in `out`, itself below `root`, or is an earlier output."""
    inside = out.resolve() if out and root.resolve() in out.resolve().parents else None
    written = cache(recorded)

    def is_output(file: Path) -> bool:
        if inside and inside in file.resolve().parents:
            return True
        return any(file in written(folder) for folder in file.parents[: len(file.parts) - len(root.parts)])

    return is_output


def _join(clips: Iterable[Clip]) -> list[Clip]:
    groups: dict[Path, list[Clip]] = {}
    for clip in clips:
        file = clip.files[0]
        groups.setdefault(file.parent.resolve() if clip.kind == "still" else file, []).append(clip)
    joined = []
    for folder, group in groups.items():
        files = sorted((clip.files[0] for clip in group), key=lambda file: natural_key(file.name))
        joined.append(Clip(folder.name, tuple(files), "sequence") if files[1:] else group[0])
    return joined
