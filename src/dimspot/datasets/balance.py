"""Choosing splits for new groups, so that every class reaches every split and the shares hold."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dimspot.datasets.groups import SCORED, SPLITS

ATTEMPTS = 30
"""How many greedy orders are tried."""
SMALL_DATA_SHARE = 0.25
"""The share of the groups that val or test may take to reach its least number."""


@dataclass(frozen=True)
class Unit:
    """Groups that must go to one split together."""

    name: str
    classes: frozenset[str]
    stratum: int
    """0 with real targets, 1 otherwise labelled, 2 unlabelled. The shares hold within each."""
    size: int = 1
    """How many groups of that stratum it has."""
    split: str | None = None
    """Where it already is."""
    prefers_train: bool = False
    mistakes: frozenset[str] = frozenset()
    """See `Group.mistakes`."""


def balance(units: Sequence[Unit], weights: Mapping[str, float], least: int, seed: int) -> dict[str, str]:
    """The split of every unit, by its name.

    Args:
        units: Those that have no split yet go to "train" or another split named in `weights`.
        weights: The splits' shares of the groups, on any scale.
        least: The number of groups that val and test should each have, where there are few.
        seed: Decides among equally good choices.
    """
    splits = [split for split in ("train", *SCORED) if split in weights]
    counts = Counter(name for unit in units for name in unit.classes)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    wanted = _wanted(sum(unit.size for unit in units if unit.classes), weights, least)
    room = min(wanted.values(), default=0)
    # Covering all classes is a hard problem once groups mix them, so several greedy orders are tried.
    attempts = []
    for attempt in range(ATTEMPTS):
        pending = sorted((unit for unit in units if not unit.split), key=lambda unit: unit.name)
        random.Random(f"{seed} {attempt}").shuffle(pending)
        pending.sort(key=lambda unit: (unit.prefers_train, max(unit.size, room)))
        placed = {unit.name: unit.split for unit in units if unit.split}
        seen = _cover(units, pending, placed, splits, rarest_first)
        reached = (len(seen["train"]), sum(len(seen[split]) for split in splits))
        attempts.append((reached, pending, placed))
        if not pending or reached[1] >= sum(min(count, len(splits)) for count in counts.values()):
            break
    _, pending, placed = max(attempts, key=lambda attempt: attempt[0])
    _share_mistakes(units, pending, placed, [split for split in SPLITS if split in weights])
    _fill(units, pending, placed, weights, least)
    return placed


def _wanted(count: int, weights: Mapping[str, float], least: int) -> dict[str, int]:
    """How many of `count` groups val and test should have."""
    floor = min(least, int(count * SMALL_DATA_SHARE))
    shares = {split: weights[split] / sum(weights.values()) for split in SCORED if split in weights}
    return {split: max(int(count * share + 0.5), floor) for split, share in shares.items()}


def _cover(
    units: Sequence[Unit], pending: list[Unit], placed: dict[str, str], splits: list[str], classes: list[str]
) -> dict[str, set[str]]:
    """Place a unit of each class in each split that lacks it. Returns each split's classes."""
    seen = {split: {name for u in units if u.split == split for name in u.classes} for split in splits}
    spare = [unit for unit in pending if unit.classes]

    def place(name: str | None, split: str) -> None:
        holders = [at for at, unit in enumerate(spare) if name is None or name in unit.classes]
        # A split with no target at all is worse than one that lacks a class.
        waiting = sum(not seen[other] for other in splits if other != split)
        if holders and (len(spare) > waiting or not seen[split]):
            unit = spare.pop(max(holders, key=lambda at: spare[at].size) if split == "train" else holders[0])
            placed[unit.name] = split
            seen[split] |= unit.classes

    for name in classes:
        for split in splits:
            if name not in seen[split]:
                place(name, split)
    for split in splits:
        if not seen[split]:
            place(None, split)
    return seen


def _share_mistakes(
    units: Sequence[Unit], pending: list[Unit], placed: dict[str, str], splits: list[str]
) -> None:
    """Give each kind to each split in turn. A model can only beat its start where that one went wrong."""
    for kind in sorted({kind for unit in units for kind in unit.mistakes}):
        for split in splits:
            spare = [unit for unit in pending if kind in unit.mistakes and unit.name not in placed]
            if spare and not any(kind in unit.mistakes and placed.get(unit.name) == split for unit in units):
                placed[spare[0].name] = split


def _fill(
    units: Sequence[Unit],
    pending: list[Unit],
    placed: dict[str, str],
    weights: Mapping[str, float],
    least: int,
) -> None:
    """Bring val and test up to their shares, and give the rest to train."""
    for stratum in sorted({unit.stratum for unit in units}):
        # With the strata before it, so that rounding errors do not add up.
        counted = [unit for unit in units if unit.stratum <= stratum and (unit.split or "train") in weights]
        short = _wanted(sum(unit.size for unit in counted), weights, least)
        for unit in counted:
            if placed.get(unit.name) in short:
                short[placed[unit.name]] -= unit.size
        for unit in pending:
            if unit.stratum == stratum and unit.name not in placed:
                # A unit goes to val or test unless that takes the split further from its share.
                fitting = [split for split in short if unit.size <= 2 * short[split]]
                placed[unit.name] = max(fitting, key=short.__getitem__, default="train")
                if fitting:
                    short[placed[unit.name]] -= unit.size
