"""Choosing splits for new groups, so that every class reaches every split and the shares hold."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

ATTEMPTS = 30
SCORED = ("test", "val")


@dataclass(frozen=True)
class Unit:
    """Groups that must go to one split together."""

    name: str
    classes: frozenset[str]
    stratum: int
    """0 with real targets, 1 otherwise labelled, 2 unlabelled. The shares hold within each."""
    split: str | None = None
    """Where it already is."""
    prefers_train: bool = False


def balance(units: Sequence[Unit], weights: Mapping[str, float], seed: int) -> dict[str, str]:
    """The split of every unit. Those that have none go to "train" or another split named in `weights`."""
    splits = [split for split in ("train", *SCORED) if split in weights]
    counts = Counter(name for unit in units for name in unit.classes)
    rarest_first = sorted(counts, key=lambda name: (counts[name], name))
    # Covering all classes is a hard problem once groups mix them, so several greedy orders are tried.
    attempts = []
    for attempt in range(ATTEMPTS):
        pending = sorted((unit for unit in units if not unit.split), key=lambda unit: unit.name)
        random.Random(f"{seed} {attempt}").shuffle(pending)
        pending.sort(key=lambda unit: unit.prefers_train)
        placed = {unit.name: unit.split for unit in units if unit.split}
        seen = _cover(units, pending, placed, splits, rarest_first)
        reached = (len(seen["train"]), sum(len(seen[split]) for split in splits))
        attempts.append((reached, pending, placed))
        if not pending or reached[1] >= sum(min(count, len(splits)) for count in counts.values()):
            break
    _, pending, placed = max(attempts, key=lambda attempt: attempt[0])
    _fill(units, pending, placed, weights)
    return placed


def _cover(
    units: Sequence[Unit], pending: list[Unit], placed: dict[str, str], splits: list[str], classes: list[str]
) -> dict[str, set[str]]:
    """Place a unit of each class in each split that lacks it. Returns each split's classes."""
    seen = {split: {name for u in units if u.split == split for name in u.classes} for split in splits}
    spare = [unit for unit in pending if unit.classes]

    def place(name: str | None, split: str) -> None:
        holders = (at for at, unit in enumerate(spare) if name is None or name in unit.classes)
        # A split with no target at all is worse than one that lacks a class.
        waiting = sum(not seen[other] for other in splits if other != split)
        if (len(spare) > waiting or not seen[split]) and (at := next(holders, None)) is not None:
            unit = spare.pop(at)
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


def _fill(
    units: Sequence[Unit], pending: list[Unit], placed: dict[str, str], weights: Mapping[str, float]
) -> None:
    """Bring val and test up to their shares, and give the rest to train."""
    for stratum in sorted({unit.stratum for unit in units}):
        # With the strata before it, so that rounding errors do not add up.
        counted = [unit for unit in units if unit.stratum <= stratum and (unit.split or "train") in weights]
        have = Counter(placed.get(unit.name) for unit in counted)
        short = {
            split: int(len(counted) * weights[split] / sum(weights.values()) + 0.5) - have[split]
            for split in SCORED
            if split in weights
        }
        for unit in pending:
            if unit.stratum == stratum and unit.name not in placed:
                split = max(short, key=short.__getitem__) if any(n > 0 for n in short.values()) else "train"
                placed[unit.name] = split
                if split in short:
                    short[split] -= 1
