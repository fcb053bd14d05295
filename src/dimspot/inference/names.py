"""Names for outputs, such that no two sources share one."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dimspot.io.clips import Clip, chip_name

K = TypeVar("K")


@dataclass(frozen=True)
class Names:
    """The stems of one clip's outputs."""

    clip: str | None
    """Of a video, sequence or live source as a whole."""
    images: dict[str, str]
    """Of each file that holds one image, whether still or part of a sequence, by its `source` cell."""


def source_name(clip: Clip) -> str:
    """How users see a clip: by its file, a sequence's folder, or an address without its secrets."""
    return chip_name(_place(clip), clip.chip) if clip.files else clip.name


def output_names(
    clips: Sequence[Clip], kept: Mapping[int, Names], others: Iterable[Names] = ()
) -> list[Names]:
    """The names for each clip.

    Args:
        clips: All that a command names.
        kept: The names that some of them already have, by their index. Outputs are never renamed.
        others: The names of the other sources in the output folder.
    """
    taken = [*kept.values(), *others]
    moving = {
        at: _as_text(_with_chip(_place(clip), clip)) for at, clip in enumerate(clips) if clip.kind != "still"
    }
    files = [clip.files if clip.kind == "still" or clip.files[1:] else () for clip in clips]
    images = [
        {chip_name(file, c.chip): _with_chip(file, c) for file in own}
        for c, own in zip(clips, files, strict=True)
    ]
    clip_stems = _unique(
        moving,
        {at: names.clip for at, names in kept.items() if names.clip},
        (names.clip for names in taken if names.clip),
    )
    image_stems = _unique(
        {source: place for own in images for source, place in own.items()},
        {source: stem for names in kept.values() for source, stem in names.images.items()},
        (stem for names in taken for stem in names.images.values()),
    )
    return [
        Names(clip_stems.get(at), {key: image_stems[key] for key in own}) for at, own in enumerate(images)
    ]


def _place(clip: Clip) -> Path:
    if not clip.files:
        return Path(re.sub(r"[^\w-]+", "_", clip.name.rpartition("://")[2]).strip("_")[:100])
    return clip.files[0].parent if clip.files[1:] else clip.files[0]


def _with_chip(place: Path, clip: Clip) -> Path:
    place = Path(os.path.abspath(place))  # noqa: PTH100  A link goes by its own name.
    return place.with_name(f"{_stem(place)}_{clip.chip}.fits") if clip.chip else place


def _as_text(place: Path) -> Path:
    """Tables and the page name an event's pictures, so bytes that are no valid text cannot be kept."""
    return Path(re.sub("[\ud800-\udfff]", "_", str(place)))


def _unique(places: Mapping[K, Path], kept: Mapping[K, str], reserved: Iterable[str]) -> dict[K, str]:
    """A name for each file or folder: its stem, with folders, suffix and a number added as far as needed."""
    groups: dict[str, dict[K, Path]] = {}
    for key, place in places.items():
        groups.setdefault(_folded(_stem(place)), {})[key] = place
    names, taken = dict(kept), set(map(_folded, reserved))
    for group in sorted(groups.values(), key=lambda group: len(group) > 1):  # Plain stems choose first.
        name = _longer_names(list(group.values())) if len(group) > 1 else _stem
        for key in (key for key in group if key not in kept):
            names[key], number = name(group[key]), 1
            while _folded(names[key]) in taken:
                number += 1
                names[key] = f"{name(group[key])}_{number}"
            taken.add(_folded(names[key]))
    return names


def _longer_names(places: Sequence[Path]) -> Callable[[Path], str]:
    columns = zip(*(place.parent.parts for place in places), strict=False)
    shared = next((at for at, parts in enumerate(columns) if len(set(parts)) > 1), None)
    shared = min(len(place.parent.parts) for place in places) if shared is None else max(shared, 1)
    siblings = Counter(place.parent for place in places)

    def name(place: Path) -> str:
        last = place.name.replace(".", "_") if siblings[place.parent] > 1 else _stem(place)
        # File systems allow 255 bytes.
        return os.fsencode("_".join([*place.parent.parts[shared:], last]))[-200:].decode(errors="ignore")

    return name


def _stem(place: Path) -> str:
    return place.name if place.is_dir() else place.stem


def _folded(name: str) -> str:
    """As the file systems of macOS and Windows compare names."""
    return unicodedata.normalize("NFC", name).casefold()
