"""The record of each group's split: a CSV file that only ever grows."""

import csv
import io
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from dimspot.datasets.assign import SPLITS, UNUSED, assign
from dimspot.datasets.balance import SCORED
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
    """Append a row to `path` for each group of `dataset` that it lacks."""
    recorded = read_splits(path) if path.exists() else {}
    splits = assign(dataset.frames, recorded, settings.model_dump(), seed, path)
    if new := {group: split for group, split in splits.items() if group not in recorded}:
        _append(path, new)
    counts = Counter(splits.values())
    shares = ", ".join(f"{counts[split]} {split}" for split in SPLITS)
    console.print(f"{path}: {shares} groups; {len(new)} new.")
    if unused := [group for group, split in new.items() if split == UNUSED]:
        console.print(f"Marked {UNUSED}, for holding a frame that another split has too: {', '.join(unused)}")


def adopt_splits(theirs: Path, path: Path) -> None:
    """Append to `path` the groups that only another copy of it records."""
    recorded, others = read_splits(path) if path.exists() else {}, read_splits(theirs)
    if new := {group: split for group, split in others.items() if group not in recorded}:
        _append(path, new)
    if seen := [
        group for group, split in others.items() if split == "train" and recorded.get(group) in SCORED
    ]:
        console.print(
            f"Warning: {path} scores {some(seen)}, which the pulled store's models trained on. That flatters "
            "its champions: move those groups to train."
        )


def _append(path: Path, splits: Mapping[str, str]) -> None:
    """In the file's own separator and order of columns, so that whatever a user added stays."""
    empty = Table(path, {"group": 0, "split": 1}, list(COLUMNS), "group,split", ",", 1)
    table, text = read_table(path, COLUMNS) if path.exists() else empty, io.StringIO()
    writer = csv.writer(text, delimiter=table.separator, lineterminator="\n")
    for group, split in splits.items():
        cells = {table.columns["group"]: spreadsheet_text(group), table.columns["split"]: split}
        writer.writerow(cells.get(at, "") for at in range(len(table.header)))
    write_text(table.path, table.text.rstrip("\r\n") + "\n" + text.getvalue())
