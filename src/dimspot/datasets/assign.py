"""The split of every group: as recorded, as given, beside its twins, or else chosen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dimspot.datasets.balance import SCORED, Unit, balance
from dimspot.datasets.store import Frame
from dimspot.errors import DimspotError, raise_together

SPLITS = ("train", "val", "test")
UNUSED = "unused"
"""For a group that is neither trained on nor scored."""


@dataclass
class _Group:
    clips: set[str] = field(default_factory=set)
    given: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)
    stratum: int = 2


def assign(
    frames: Sequence[Frame], recorded: Mapping[str, str], weights: Mapping[str, float], seed: int, path: Path
) -> dict[str, str]:
    """The split of each group of `frames`. Those `recorded`, in the file `path`, stay where they are."""
    groups = _groups(frames)
    given = {split for group in groups.values() for split in group.given}
    # A val or test split that the user gave is complete; one that they did not give comes out of train.
    weights = {split: weights[split] for split in SPLITS if split == "train" or split not in given}
    splits = dict(_past(groups, recorded))
    raise_together(f"The splits for {path} conflict", list(_conflicts(groups, splits, weights, path)))
    units, members = [], {}
    for names in _twins(frames, [name for name in groups if splits.get(name) != UNUSED]):
        past = {splits[name] for name in names if name in splits}
        asked = {split for name in names for split in groups[name].given}
        # What a model may have been trained on cannot be scored; otherwise the scored splits stay whole.
        home = min(past, key=SPLITS.index, default=None) or next((s for s in SCORED if s in asked), None)
        for name in names:
            if home and name not in splits and not _allows(groups[name], home, weights):
                splits[name] = UNUSED
        used = [groups[name] for name in names if splits.get(name) != UNUSED]
        classes = frozenset(name for group in used for name in group.classes)
        stratum = min(group.stratum for group in used)
        units.append(Unit(min(names), classes, stratum, home, prefers_train="train" in asked))
        members[min(names)] = names
    for unit, split in balance(units, weights, seed).items():
        for name in members[unit]:
            splits.setdefault(name, split)
    _need_targets(groups, splits, units, path)
    return {name: splits[name] for name in groups}


def _groups(frames: Iterable[Frame]) -> dict[str, _Group]:
    groups: dict[str, _Group] = defaultdict(_Group)
    for frame in frames:
        group = groups[frame.group]
        group.clips.add(frame.clip)
        if frame.split:
            group.given.add(frame.split)
        if frame.sampled and frame.labelled:
            # Planted targets are no stand-in for real ones, so they count as classes of their own.
            group.classes.update(f"{frame.planted:d}{name}" for name in frame.classes)
            group.stratum = min(group.stratum, 0 if frame.classes and not frame.planted else 1)
    return groups


def _past(groups: Mapping[str, _Group], recorded: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Where groups are recorded, be it under the name of a clip that has been given a group since."""
    for name, group in groups.items():
        # A spreadsheet saves 007 as 7.
        aliases = group.clips | {name.lstrip("0") or "0"} if name.isdecimal() else group.clips
        earlier = {recorded.get(alias) for alias in aliases if alias not in groups}
        if split := recorded.get(name) or next((split for split in SPLITS if split in earlier), None):
            yield name, split


def _allows(group: _Group, split: str, weights: Mapping[str, float]) -> bool:
    return not group.given or split in group.given or (group.given == {"train"} and split in weights)


def _conflicts(
    groups: Mapping[str, _Group], past: Mapping[str, str], weights: Mapping[str, float], path: Path
) -> Iterator[str]:
    for name, group in groups.items():
        given = " and ".join(sorted(group.given))
        if len(group.given) > 1:
            yield f"the clips of group '{name}' are given as {given}. Give them one split, or two groups."
        elif past.get(name, UNUSED) != UNUSED and not _allows(group, past[name], weights):
            yield (
                f"'{name}' is given as {given}, but recorded as {past[name]}. Give it as {past[name]}, or "
                f"correct {path} or delete it, and then train every model again."
            )


def _twins(frames: Iterable[Frame], names: Sequence[str]) -> list[list[str]]:
    """`names`, joined into sets wherever two groups hold the same frame."""
    sets = {name: [name] for name in names}
    holders: dict[str, str] = {}
    for frame in frames:
        if frame.twin_key and frame.group in sets:
            first = holders.setdefault(frame.twin_key, frame.group)
            small, large = sorted((sets[first], sets[frame.group]), key=len)
            if small is not large:
                large += small
                sets.update(dict.fromkeys(small, large))
    return [members for name, members in sets.items() if members[0] == name]


def _need_targets(
    groups: Mapping[str, _Group], splits: Mapping[str, str], units: Sequence[Unit], path: Path
) -> None:
    filled = {splits[name] for name, group in groups.items() if group.classes}
    if not (empty := " and ".join(split for split in SPLITS if split not in filled)):
        return
    count = sum(bool(unit.classes) for unit in units)
    if count >= len(SPLITS):
        fix = f"Move a group with targets to {empty}, in that file or in the split that you gave."
    elif count:
        fix = (
            "Train, val and test need one each, and groups that share a frame count as one. "
            "Add labelled clips, or cut the frames into groups with `tile`."
        )
    else:
        fix = "Label the footage, or plant targets in it with an entry under `inject`."
    raise DimspotError(f"{path}: {empty} would hold no targets; groups with targets: {count}. {fix}")
