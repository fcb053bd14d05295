"""What each group held when it was last split, so that a split follows the footage and not its name."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dimspot.datasets.content import Content, distances
from dimspot.datasets.groups import SCORED, SPLITS, UNUSED, Group, most_used
from dimspot.errors import DimspotError
from dimspot.io.files import write_text
from dimspot.io.labels.names import fold


@dataclass(frozen=True, slots=True)
class Past:
    """One line of the history."""

    group: str | None
    """Its row in the splits file. None for footage whose name now belongs to other footage."""
    split: str
    content: Content


def history_file(splits: Path) -> Path:
    """The history that lies beside the splits file `splits`."""
    return splits.with_suffix(".content.jsonl")


def read_history(path: Path, recorded: Mapping[str, str]) -> list[Past]:
    """The lines of `path`, if it is there. `recorded`, the splits file, has the last word on each split."""
    history = []
    for number, line in enumerate(path.read_bytes().splitlines() if recorded and path.exists() else [], 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            group = fields["group"]
            if group is None or group in recorded:
                split = SPLITS[SPLITS.index(fields["split"])] if group is None else recorded[group]
                history.append(Past(group, split, Content.from_record(fields)))
        except (DimspotError, KeyError, TypeError, ValueError) as error:
            raise DimspotError(
                f"{path}, line {number}: cannot be read ({error}). Restore the file from git, or delete that "
                "line. After a merge, keep the lines of both sides."
            ) from error
    return history


def write_history(path: Path, history: Iterable[Past]) -> None:
    lines = ({"group": past.group, "split": past.split, **past.content.record()} for past in history)
    write_text(path, "".join(dict.fromkeys(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)))


def superseded(history: Iterable[Past], groups: Mapping[str, Group]) -> list[Past]:
    """The lines whose footage has been removed, renamed or changed since."""
    return [p for p in history if not p.group or p.group not in groups or groups[p.group].sample != p.content]


def carried_on(history: Iterable[Past], groups: Mapping[str, Group], splits: Mapping[str, str]) -> list[Past]:
    """The new history: a line for each group, and the lines of footage that is gone and may come back."""
    present = Content.join(group.content for name, group in groups.items() if splits[name] != UNUSED).digests
    gone = [past for past in superseded(history, groups) if not past.content.digests <= present]
    kept = [past for past in gone if past.group not in groups]
    kept += [replace(past, group=None) for past in gone if past.group in groups and past.split != UNUSED]
    return [Past(name, splits[name], group.sample) for name, group in groups.items()] + kept


def known_splits(
    groups: Mapping[str, Group], recorded: Mapping[str, str], history: Sequence[Past]
) -> dict[str, str]:
    """The split of each group that the splits file knows, under its own name or an earlier one.

    It differs from the group's row where the group has taken in footage from another split.
    """
    parts = defaultdict(list)
    for past in history:
        parts[past.group].append(past.content)
    before = {name: Content.join(parts[name]) for name in groups if name in parts}
    splits = _by_name(groups, recorded, before, upgrading=not history)
    changed = [name for name in splits if before.get(name) != groups[name].sample and splits[name] != UNUSED]
    homes: dict[bytes, set[str]] = defaultdict(set)
    for past in history:
        for digest in past.content.digests if past.split != UNUSED else ():
            homes[digest].add(past.split)
    for name in changed:
        digests, own = groups[name].content.digests, before.get(name, Content()).digests
        taken_in = [split for digest in digests - own for split in homes.get(digest, ())]
        # A group that holds none of its earlier frames is other footage under an old name.
        splits[name] = most_used([*taken_in, splits[name] if digests & own else None]) or splits[name]
    scored = [
        name for name in changed if splits[name] in SCORED and name in before and not groups[name].given
    ]
    trained = Content.join(past.content for past in history if past.split == "train")
    was_alike = np.isfinite(distances([before[name] for name in scored], trained))
    is_alike = np.isfinite(distances([groups[name].content for name in scored], trained))
    return splits | {scored[at]: "train" for at in np.flatnonzero(is_alike & ~was_alike)}


def _by_name(
    groups: Mapping[str, Group], recorded: Mapping[str, str], before: Mapping[str, Content], upgrading: bool
) -> dict[str, str]:
    """From the groups' own rows and, for those that the history lacks, from rows that name no group now."""
    spellings: dict[str, set[str]] = defaultdict(set)
    file_names: dict[str, set[str]] = defaultdict(set)
    for name, split in recorded.items():
        if name not in groups:
            spellings[_spelling(name)].add(split)
            file_names[_file_name(name)].add(split)
    splits = {}
    for name, group in groups.items():
        found = {recorded.get(name)}
        if name not in before and UNUSED not in found:
            found |= spellings[_spelling(name)]
            # With a history, the clips' content says more than their names.
            for clip in {frame.clip for frame in group.frames} if upgrading else ():
                found |= spellings[_spelling(clip)]
                if name not in recorded and not group.given:
                    found |= file_names[_file_name(clip)]
        if known := most_used(found):
            splits[name] = known
    return splits


def _spelling(name: str) -> str:
    """Letter case does not tell groups apart, and a spreadsheet saves 007 as 7."""
    return name.lstrip("0") if name.isdecimal() else fold(name)


def _file_name(name: str) -> str:
    return fold(name.rstrip("/").rpartition("/")[2])
