"""The record of each group's split: a CSV file that users may edit."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from dimspot.datasets.assign import assign
from dimspot.datasets.groups import SCORED, SPLITS, UNUSED, collect_groups
from dimspot.datasets.history import carried_on, history_file, read_history, write_history
from dimspot.datasets.settings import SplitSettings
from dimspot.datasets.store import Dataset
from dimspot.errors import DimspotError, raise_together, some, suggest
from dimspot.io.cells import spreadsheet_text
from dimspot.io.files import write_text
from dimspot.io.labels.names import split_named
from dimspot.io.progress import console
from dimspot.io.table import Table, read_table

COLUMNS: dict[str, tuple[str, ...]] = {"group": (), "split": ()}


def read_splits(path: Path) -> dict[str, str]:
    """Each group's split: "train", "val", "test" or "unused"."""
    if not path.is_file():
        raise DimspotError(f"{path}: there is no such file. Run `dvc repro split`.")
    splits: dict[str, str] = {}
    problems: list[str] = []
    for line, row in read_table(path, COLUMNS).rows(problems):
        group, split = row["group"], split_named(row["split"]) or row["split"].lower()
        if split not in (*SPLITS, UNUSED):
            problems.append(f"line {line}: '{split}' is no split. {suggest(split, (*SPLITS, UNUSED))}")
        elif splits.setdefault(group, split) != split:
            problems.append(f"line {line}: '{group}' is in both {splits[group]} and {split}. Keep one row.")
    raise_together(f"{path} needs correcting", problems)
    return splits


def update_splits(dataset: Dataset, path: Path, settings: SplitSettings, seed: int) -> None:
    """Give the splits file `path` a row for each group of `dataset`, and bring its history up to date."""
    recorded = read_splits(path) if path.exists() else {}
    history = read_history(history_file(path), recorded)
    groups = collect_groups(dataset.frames, dataset.contents)
    assignment = assign(groups, recorded, history, settings, seed, path)
    splits = assignment.splits
    new = {group: split for group, split in splits.items() if group not in recorded}
    moved = {group: split for group, split in splits.items() if recorded.get(group, split) != split}
    if new or moved:
        _write_rows(path, new, moved)
    write_history(history_file(path), carried_on(history, groups, splits))
    counts = Counter(splits.values())
    shares = ", ".join(f"{counts[split]} {split}" for split in SPLITS)
    console.print(f"{path}: {shares} groups; {len(new)} new.")
    if moved:
        moves = [f"{group} from {recorded[group]} to {split}" for group, split in moved.items()]
        console.print(f"Moved, to follow footage that was in another split: {some(moves)}")
    if unused := [group for group, split in new.items() if split == UNUSED]:
        console.print(
            f"Marked {UNUSED}, for holding a frame of another split or of unused footage: {some(unused)}"
        )
    if divided := [each for each in assignment.divided if len({splits[g] for g in each} - {UNUSED}) > 1]:
        others = f" The same goes for {len(divided) - 1:,} more." * (len(divided) > 1)
        console.print(
            f"{some(divided[0])} show one scene, as from a fixed camera. There is too little else to score, "
            "so they are split clip by clip. The scores will hold for that scene, and not for new ones."
            + others
        )


def adopt_splits(theirs: Path, path: Path) -> None:
    """Add to the splits file `path`, and to its history, the groups that only another copy of it records."""
    recorded, others = read_splits(path) if path.exists() else {}, read_splits(theirs)
    if new := {group: split for group, split in others.items() if group not in recorded}:
        _write_rows(path, new, {})
    if adopted := [past for past in read_history(history_file(theirs), others) if past.group not in recorded]:
        write_history(history_file(path), read_history(history_file(path), recorded) + adopted)
    if seen := [
        group for group, split in others.items() if split == "train" and recorded.get(group) in SCORED
    ]:
        console.print(
            f"Warning: {path} scores {some(seen)}, which the pulled store's models trained on. That flatters "
            "its champions: move those groups to train."
        )


def _write_rows(path: Path, new: Mapping[str, str], moved: Mapping[str, str]) -> None:
    """In the file's own separator and order of columns, so that whatever a user added stays."""
    empty = Table(path, {"group": 0, "split": 1}, list(COLUMNS), "group,split", ",", 1)
    table = read_table(path, COLUMNS) if path.exists() else empty

    def line(cells: Iterable[str]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=table.separator, lineterminator="\n").writerow(cells)
        return text.getvalue()

    lines = list(io.StringIO(table.text.rstrip("\r\n") + "\n"))
    for number, row in table.rows():
        if row["group"] in moved:
            # A quoted cell may span lines.
            reader = csv.reader(lines[number - 1 :], delimiter=table.separator, skipinitialspace=True)
            cells = next(reader)
            cells[table.columns["split"]] = moved[row["group"]]
            lines[number - 1 : number - 1 + reader.line_num] = [line(cells)] + [""] * (reader.line_num - 1)
    for group, split in new.items():
        known = {table.columns["group"]: spreadsheet_text(group), table.columns["split"]: split}
        lines.append(line(known.get(at, "") for at in range(len(table.header))))
    write_text(path, "".join(lines))
