"""The split of every group: as recorded, as given, beside its copies, or else chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dimspot.datasets.balance import Unit, balance
from dimspot.datasets.copies import Bundles, identical, join_near_copies
from dimspot.datasets.groups import SCORED, SPLITS, UNUSED, Group, most_used
from dimspot.datasets.history import Past, known_splits, superseded
from dimspot.datasets.settings import SplitSettings
from dimspot.errors import DimspotError, raise_together


@dataclass(frozen=True)
class Assignment:
    splits: dict[str, str]
    """Of each group."""
    divided: list[list[str]]
    """The groups of each scene that is too much of the data set to stay in one split."""


def assign(
    groups: Mapping[str, Group],
    recorded: Mapping[str, str],
    history: Sequence[Past],
    settings: SplitSettings,
    seed: int,
    path: Path,
) -> Assignment:
    """Give every group a split. Footage that has had one keeps it.

    Args:
        groups: Those of the data set, by name.
        recorded: The rows of the splits file.
        history: What those groups held.
        settings: The shares of the splits.
        seed: Decides among equally good choices.
        path: The splits file, for messages.
    """
    given = {split for group in groups.values() for split in group.given}
    # A val or test split that the user gave is complete; one that they did not give comes out of train.
    weights = {split: getattr(settings, split) for split in SPLITS if split == "train" or split not in given}
    splits = known_splits(groups, recorded, history)
    raise_together(f"The splits for {path} conflict", list(_conflicts(groups, splits, weights, path)))
    gone = superseded(history, groups)
    splits |= _still_unused(groups, splits, gone)
    gone = [past for past in gone if past.split != UNUSED]
    # Footage that is gone follows the groups in these lists, and draws its copies to its own split.
    names = [name for name in groups if splits.get(name) != UNUSED]
    members = [groups[name] for name in names] + [Group(content=past.content) for past in gone]
    homes = _settle_twins(members, [splits.get(name) for name in names] + [p.split for p in gone], weights)
    bundles = Bundles(
        frozenset([home] if home else _allowed(group, weights))
        for group, home in zip(members, homes, strict=True)
    )
    bundles.join(identical(members))
    divided = join_near_copies(bundles, members)

    units: list[Unit] = []
    unit_of: dict[str, str] = {}
    for bundle in bundles.sets():
        home, present = most_used(homes[at] for at in bundle), [names[at] for at in bundle if at < len(names)]
        if home == UNUSED:
            splits |= dict.fromkeys(present, UNUSED)
        elif present:
            units.append(_unit({name: groups[name] for name in present}, home))
            unit_of |= dict.fromkeys(present, units[-1].name)
    chosen = balance(units, weights, settings.least, seed)
    splits = {name: splits.get(name) or chosen[unit_of[name]] for name in groups}
    _need_targets(groups, splits, units, path)
    return Assignment(splits, [[names[at] for at in scene if at < len(names)] for scene in divided])


def _allowed(group: Group, weights: Mapping[str, float]) -> set[str]:
    return set(weights) if group.given == {"train"} else group.given or set(SPLITS)


def _conflicts(
    groups: Mapping[str, Group], known: Mapping[str, str], weights: Mapping[str, float], path: Path
) -> Iterator[str]:
    for name, group in groups.items():
        given = " and ".join(sorted(group.given))
        if len(group.given) > 1:
            yield f"the clips of group '{name}' are given as {given}. Give them one split, or two groups."
        elif known.get(name, UNUSED) not in (UNUSED, *_allowed(group, weights)):
            yield (
                f"'{name}' is given as {given}, but recorded as {known[name]}. Give it as {known[name]}, or "
                f"correct {path} or delete it, and then train every model again."
            )


def _still_unused(
    groups: Mapping[str, Group], known: Mapping[str, str], gone: Sequence[Past]
) -> dict[str, str]:
    """New groups that are unused footage under another name. An unused twin says nothing of its double."""
    unused = {digest for past in gone if past.split == UNUSED for digest in past.content.digests}
    unused -= {digest for past in gone if past.split != UNUSED for digest in past.content.digests}
    return {name: UNUSED for name, g in groups.items() if name not in known and g.content.digests & unused}


def _settle_twins(
    groups: Sequence[Group], known: Sequence[str | None], weights: Mapping[str, float]
) -> list[str | None]:
    """The split that each group is bound to, if any. One that cannot follow an identical frame is unused."""
    twins = Bundles([frozenset(SPLITS)] * len(groups))
    twins.join(identical(groups))
    homes = list(known)
    for members in twins.sets():
        asked = {split for at in members for split in groups[at].given}
        # What a model may have been trained on cannot be scored; otherwise the scored splits stay whole.
        if home := most_used(known[at] for at in members) or next((s for s in SCORED if s in asked), None):
            for at in members:
                homes[at] = known[at] or (home if home in _allowed(groups[at], weights) else UNUSED)
    return homes


def _unit(members: Mapping[str, Group], home: str | None) -> Unit:
    stratum = min(group.stratum for group in members.values())
    return Unit(
        name=min(members),
        classes=frozenset(name for group in members.values() for name in group.classes),
        mistakes=frozenset(kind for group in members.values() for kind in group.mistakes),
        stratum=stratum,
        size=sum(group.stratum == stratum for group in members.values()),
        split=home,
        prefers_train=any("train" in group.given for group in members.values()),
    )


def _need_targets(
    groups: Mapping[str, Group], splits: Mapping[str, str], units: Sequence[Unit], path: Path
) -> None:
    filled = {splits[name] for name, group in groups.items() if group.classes}
    if not (empty := " and ".join(split for split in SPLITS if split not in filled)):
        return
    count = sum(bool(unit.classes) for unit in units)
    if count >= len(SPLITS):
        fix = f"Move a group with targets to {empty}, in that file or in the split that you gave."
    elif count < sum(bool(group.classes) for group in groups.values()):
        fix = (
            "Train, val and test need one each. Groups that share a frame count as one, and so do copies of "
            "one clip and the stills of one video. Add other labelled footage, or give each file its split "
            "in a table with the columns clip and split."
        )
    elif count:
        fix = "Train, val and test need one each. Add labelled clips, or cut the frames with `tile`."
    else:
        fix = "Label the footage, or plant targets in it with an entry under `inject`."
    raise DimspotError(f"{path}: {empty} would hold no targets; groups with targets: {count}. {fix}")
