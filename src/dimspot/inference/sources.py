"""Turning the files, folders, globs and addresses that a user gives into clips."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from dimspot.errors import DimspotError, Failure, FootageError, raise_together
from dimspot.inference.job import Job
from dimspot.inference.record import recorded
from dimspot.io.addresses import LiveClip, live_clip, without_secrets
from dimspot.io.clips import Clip, clips_of, find_clips, find_files, is_footage, natural_key, passed_over

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Found:
    clips: list[Clip] = field(default_factory=list)
    """In the order given, each file once."""
    failures: list[Failure] = field(default_factory=list)
    """One for each source that holds no footage."""
    passed_over: list[Failure] = field(default_factory=list)
    """The files that a search met which could be footage, but are of a kind that is not read."""


def listed(sources: Sources) -> list[str]:
    return [os.fspath(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]


def find_sources(sources: Sources, sequences: bool, out: Path | None = None) -> Found:
    """Find the footage in `sources`.

    Args:
        sources: Files, folders, globs and the addresses of live sources.
        sequences: Whether the single images that share a folder are one clip.
        out: The output folder. Searches pass over it, and over what earlier runs wrote anywhere.
    """
    clips: dict[tuple[Path | str, str | None], Clip] = {}
    failures: list[Failure] = []
    skipped: list[Failure] = []
    for source in listed(sources):
        try:
            for clip in _clips(source, out, skipped):
                place = clip.address if isinstance(clip, LiveClip) else clip.files[0].resolve()
                clips.setdefault((place, clip.chip), clip)
        except FootageError as error:
            failures += error.failures
        except OSError as error:
            failures.append(Failure(error.filename or source, f"{error.strerror}."))
    found = _told_apart(_join(clips.values()) if sequences else clips.values())
    return Found(found, failures, list(dict.fromkeys(skipped)))


def _clips(source: str, out: Path | None, skipped: list[Failure]) -> list[Clip]:
    if live := live_clip(source):
        return [live]
    if (files := search(source, out)) is None:
        return find_clips(_path(source))
    skipped += passed_over(files)
    if not (clips := [clip for file in files if is_footage(file) for clip in clips_of(file.name, file)]):
        raise FootageError(Failure(_shown(source), "no image or video was found. Check the path."))
    return clips


def search(source: str, out: Path | None) -> list[Path] | None:
    """All files in a folder or glob, less the outputs of `detect`. None if `source` is one file.

    Raises:
        FootageError: There is no such file or folder.
    """
    if not source:  # An unset shell variable must not mean the current folder.
        raise FootageError(Failure('""', "this source is empty. Give a file, a folder or a glob."))
    path = _path(source)
    if path.is_dir():
        root, files = path, find_files(path)
    elif path.exists():
        return None
    elif glob.has_magic(source):
        root = Path(*takewhile(lambda part: not glob.has_magic(part), path.parts))
        files = [
            file
            for match in _expand(str(path))
            for file in (find_files(match) if match.is_dir() else [match])
        ]
    else:
        raise FootageError(Failure(_shown(source), "there is no such file or folder."))
    is_output = _output_test(root, out)
    return [file for file in files if not is_output(file)]


def _path(source: str) -> Path:
    return Path(source) if Path(source).exists() else Path(source).expanduser()


def _shown(source: str) -> str:
    """What is no path may be a mistyped address."""
    return without_secrets(source) if ":" in source else source


def _expand(pattern: str) -> list[Path]:
    # Brackets are more often part of a folder's name than a set of characters.
    for spelling in (pattern.replace("[", "[[]"), pattern):
        if matches := [Path(name) for name in glob.glob(spelling, recursive=True)]:  # noqa: PTH207
            break
    return sorted(matches, key=natural_key)


def _output_test(root: Path, out: Path | None) -> Callable[[Path], bool]:
    """A test of whether a file below `root` lies in `out`, itself below `root`, or is an earlier output."""
    inside = out.resolve() if out and root.resolve() in out.resolve().parents else None
    written = cache(recorded)

    def is_output(file: Path) -> bool:
        if inside and inside in file.resolve().parents:
            return True
        return any(file in written(folder) for folder in file.parents[: len(file.parts) - len(root.parts)])

    return is_output


def _told_apart(clips: Iterable[Clip]) -> list[Clip]:
    """Addresses that differ only in their secrets get a number after their names."""
    seen: Counter[str] = Counter()
    named = []
    for clip in clips:
        seen[clip.name] += isinstance(clip, LiveClip)
        named.append(replace(clip, name=f"{clip.name} ({seen[clip.name]})") if seen[clip.name] > 1 else clip)
    return named


def _join(clips: Iterable[Clip]) -> list[Clip]:
    groups: dict[object, list[Clip]] = {}
    for clip in clips:
        key = (clip.files[0].parent.resolve(), clip.chip) if clip.kind == "still" else clip
        groups.setdefault(key, []).append(clip)
    joined = []
    for first, *others in groups.values():
        if others:
            files = sorted((clip.files[0] for clip in (first, *others)), key=lambda f: natural_key(f.name))
            first = Clip(files[0].parent.resolve().name, tuple(files), "sequence", first.chip)
        joined.append(first)
    return joined


def check_sources(found: Found, job: Job) -> None:
    """Refuse a run that makes no sense as a whole."""
    if not found.clips:
        problems: Sequence[str | Failure] = [*found.failures, *found.passed_over]
        raise_together("There is nothing to detect in", problems or ["no source was given."])
    moving = [clip for clip in found.clips if clip.kind != "still"]
    if job.min_track > 1 and not moving:
        raise DimspotError(
            "Still images have no tracks for --min-track to judge. "
            "If they are frames of one scene, add --sequence."
        )
    if job.start and (len({clip.files for clip in moving}) != 1 or isinstance(moving[0], LiveClip)):
        raise DimspotError(
            "--start is the time of one video's first frame, so give one video file. "
            "Others can be added to the same output folder, each with a command of its own."
        )
