"""Names for outputs, such that no two sources share one."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dimspot.io.clips import Clip


@dataclass(frozen=True)
class Names:
    images: dict[Path, str]
    """For each file that holds one image, whether still or part of a sequence."""
    moving: dict[Path, str]
    """For each video or sequence, by its first file."""

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "Names":
        images = [file for clip in clips if clip.kind == "still" or clip.files[1:] for file in clip.files]
        moving = {
            c.files[0]: c.files[0].parent if c.files[1:] else c.files[0] for c in clips if c.kind != "still"
        }
        return cls(_unique({file: file for file in images}), _unique(moving))


def _unique(places: Mapping[Path, Path]) -> dict[Path, str]:
    """A name for each file or folder: its stem, with folders, suffix and a number added as far as needed."""
    groups: dict[str, dict[Path, Path]] = {}
    for key, place in places.items():
        place = Path(os.path.abspath(place))  # noqa: PTH100  A link goes by its own name.
        groups.setdefault(_folded(_stem(place)), {})[key] = place
    names = {
        key: _stem(place) for group in groups.values() if len(group) == 1 for key, place in group.items()
    }
    taken = {_folded(name) for name in names.values()}
    for group in (group for group in groups.values() if len(group) > 1):
        longer = _longer_names(list(group.values()))
        for key, place in group.items():
            names[key], number = longer(place), 1
            while _folded(names[key]) in taken:
                number += 1
                names[key] = f"{longer(place)}_{number}"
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
